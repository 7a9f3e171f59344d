"""Extends a model to each language in several ways, and scores each on held-out news.

    python -m benchmarks.extending he zh pt --ways default plain stock

default, frozen and tied are `hf_ext.extend`: as it is, with `freeze_body`, and with `keep_tied`.
plain starts the same tokens' rows at the mean of their pieces, and trains them with AdamW for as long.
stock is `add_tokens` with the same tokens, then `resize_token_embeddings`, with no training.
"""

import argparse
import json
import tempfile
import time
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest.mock import patch

import torch
import transformers

import hf_ext
from benchmarks.heldout import figures, news, opening
from benchmarks.workload import DATA, WORK
from hf_ext.corpus.documents import read_documents
from hf_ext.embedding.placement import untie_head
from hf_ext.refit import texts
from hf_ext.refit.choose.adding import merge_guard
from hf_ext.refit.extend_report import Measures
from hf_ext.refit.recipe.learner import Learner
from hf_ext.refit.recipe.windows import Windows
from hf_ext.refit.tasks.causal import Bench
from hf_ext.refit.tasks.scoring import Score, score
from hf_ext.refit.train.body import context_length, start_id
from hf_ext.refit.train.loop import Budget, Effort

PLAIN_RATE = 3e-3
TUNING_LINE = 1000  # the model is scored on other lines from here on


@contextmanager
def without_the_report():
    """Its measuring takes minutes on a CPU, and has no part in training."""
    blank = Measures(Score(1, 1), Score(1, 1), 1, 1)

    def measure(bench):
        return replace(blank, answers=bench._answers() if bench.tokenizer.chat_template else ())

    with patch.multiple(Bench, measure=measure, timed_in_turns=lambda _, __, *measures: measures):
        yield


def extended(options, corpus, **choices):
    budget = {"minutes": options.minutes} if options.steps is None else {"steps": options.steps}
    with tempfile.TemporaryDirectory() as temporary, without_the_report():
        folder = options.output or temporary
        source = hf_ext.load(options.model)
        report = hf_ext.extend(*source, corpus, options.new_tokens, output=folder, **budget, **choices)
        return *hf_ext.load(folder, dtype=torch.float32), {"Tokens seen": f"{report.tokens_seen:,}"}


def scored_on_the_way(every, language, skip):
    """Prints bits per byte every so many steps. A run planned to end there would do better."""
    step, taken = Learner.step, count(1)

    def scored(learner, progress):
        step(learner, progress)
        if next(taken) % every == 0 and learner.calibrated:
            head, model = learner.outputs.head, learner.model
            before = head.weight.detach().clone()
            learner.outputs.write()
            head.new_rows.data.copy_(head.weight[head.first_new_id :])
            bits = score(
                model, model.get_input_embeddings().tokenizer, opening(news(language)[skip:])
            ).bits_per_byte
            head.weight.data.copy_(before)
            print(f"{learner.windows.tokens_seen:,} tokens: {bits:.3f} bits per byte", flush=True)

    return patch.object(Learner, "step", scored) if every else nullcontext()


def same_tokens(options, corpus):
    model, old = hf_ext.load(options.model, dtype=torch.float32)
    chunks = texts.set_aside(texts.chunked(read_documents(corpus)))[0]
    return (
        model,
        old,
        old.train_more(iter(chunks), options.new_tokens, allow=merge_guard(old, chunks, ())),
        chunks,
    )


def plain(options, corpus):
    model, old, tokenizer, chunks = same_tokens(options, corpus)
    hf_ext.grow_embeddings(model, tokenizer, len(old))
    untie_head(model)
    windows = Windows(texts.token_stream(tokenizer, chunks), start_id(tokenizer), context_length(model))
    budget, effort, began = Budget(options.minutes, options.steps), Effort(), time.monotonic()
    with hf_ext.train_new_rows(model, len(old)):
        optimizer = torch.optim.AdamW([value for value in model.parameters() if value.requires_grad])
        while (share := budget.share(effort)) < 1:
            optimizer.param_groups[0]["lr"] = PLAIN_RATE * min(2 * (1 - share), 1)
            ids = windows.take(4, 128)
            model(ids, labels=ids, use_cache=False).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            effort = Effort(effort.steps + 1, time.monotonic() - began)
    return model, tokenizer, {"Tokens seen": f"{windows.tokens_seen:,}"}


def stock(options, corpus):
    model, old, ours, _ = same_tokens(options, corpus)
    # The file's own pipeline, so that only the added tokens can change how a line is cut.
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=old.backend_tokenizer, bos_token=old.bos_token
    )
    tokenizer.add_tokens(
        [text for at in range(len(old), len(ours)) if "\ufffd" not in (text := ours.decode([at]))]
    )
    model.resize_token_embeddings(len(tokenizer))
    return model, tokenizer, {}


WAYS = {
    "default": extended,
    "frozen": lambda *arguments: extended(*arguments, freeze_body=True),
    "tied": lambda *arguments: extended(*arguments, keep_tied=True),
    "plain": plain,
    "stock": stock,
}


def original(name, language, skip):
    """Kept between runs, as it takes minutes."""
    path = WORK / f"original-{name.replace('/', '--')}-{language}-{skip}.json"
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(figures(*hf_ext.load(name, dtype=torch.float32), language, skip)))
    return json.loads(path.read_text())


def compared(new, old):
    def change(name, form="+.1%", less=1):
        return f"{new[name]:.3f} from {old[name]:.3f} ({new[name] / old[name] - less:{form}})"

    def cut_differently(name):
        return f"{sum(a != b for a, b in zip(new[name], old[name], strict=True)) / len(old[name]):.2%}"

    return {
        "Compression": f"{old['tokens'] / new['tokens']:.2f}",
        "Bits per byte": change("bits"),
        "Copying": change("copying", ".2f", 0),
        "Reading": change("reading", ".0%", 0),
        "English news": change("news", "+.2%"),
        "Technical English": change("technical", "+.2%"),
        "English lines cut differently": " / ".join(map(cut_differently, ("news ids", "technical ids"))),
        "Lines that no longer decode": new["corrupted"],
        "Parameters": f"{new['parameters'] / 1e6:.1f}M from {old['parameters'] / 1e6:.1f}M",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("languages", nargs="*", default=["he", "zh", "pt"])
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=["default"])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--steps", type=int, help="in place of minutes")
    parser.add_argument("--curve", type=int, metavar="STEPS", help="with --steps, also score this often")
    parser.add_argument("--output", type=Path, help="keep the extended model in this new folder")
    parser.add_argument("--new-tokens", type=int, default=4096)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument(
        "--tuning", action="store_true", help="score other lines than those that are reported"
    )
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    skip = TUNING_LINE * options.tuning
    for language in options.languages:
        old = original(options.model, language, skip)
        for way in options.ways:
            torch.manual_seed(0)
            with scored_on_the_way(options.curve, language, skip):
                model, tokenizer, facts = WAYS[way](options, DATA / "corpus" / f"{language}.txt.xz")
            found = compared(figures(model, tokenizer, language, skip), old) | facts
            print(
                f"{language}, {way}",
                *(f"  {name}: {value}" for name, value in found.items()),
                sep="\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
