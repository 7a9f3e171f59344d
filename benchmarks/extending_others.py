"""Extends other models to Hebrew, untrained and briefly trained: `python -m benchmarks.extending_others`."""

import argparse
import math

import torch
import transformers

import hf_ext
from benchmarks.extending import without_the_report
from benchmarks.heldout import news, opening
from benchmarks.workload import DATA
from hf_ext.refit.tasks.scoring import score
from hf_ext.refit.texts import encode
from hf_ext.refit.train.body import start_id

MODELS = ("openai-community/gpt2", "EleutherAI/pythia-160m", "HuggingFaceTB/SmolLM2-360M-Instruct")
NEW_TOKENS, SCORED_BYTES = 512, 4000


@torch.no_grad()
def new_token_bits(model, tokenizer, first_new_id, chunks):
    costs = []
    for ids in map(torch.tensor, encode(tokenizer, chunks)):
        logits = model(torch.cat([torch.tensor([start_id(tokenizer)]), ids[:-1]])[None]).logits[0]
        costs.append(torch.nn.functional.cross_entropy(logits, ids, reduction="none")[ids >= first_new_id])
    return torch.cat(costs).mean().item() / math.log(2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--keep-tied", action="store_true")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    hebrew, english = (opening(news(language), SCORED_BYTES) for language in ("he", "en"))
    for name in options.models:
        for steps in (None, 0, options.steps):
            model, tokenizer = hf_ext.load(name, dtype=torch.float32)
            line = f"{name}, as it is:"
            if steps is not None:
                with without_the_report():
                    report = hf_ext.extend(
                        model,
                        tokenizer,
                        DATA / "corpus" / "he.txt.xz",
                        NEW_TOKENS,
                        steps=steps,
                        keep_tied=options.keep_tied,
                    )
                bits = new_token_bits(model, tokenizer, report.first_new_id, hebrew)
                line = f"{name}, {report.tokens_seen:,} tokens: a new token costs {bits:.1f} bits"
                line += f" (a guess {math.log2(len(tokenizer)):.1f});"
            scores = (score(model, tokenizer, chunks).bits_per_byte for chunks in (hebrew, english))
            print(line, "Hebrew {:.3f}, English {:.3f} bits per byte".format(*scores), flush=True)


if __name__ == "__main__":
    main()
