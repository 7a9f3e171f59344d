"""What each part of the recipe earns: the same short run, with one part left out each time.

    python -m benchmarks.extending_parts zh --without nothing LoRA "the last fit"

Every run reads the same windows, and is scored on the lines that are kept for choosing settings.
"""

import argparse
import copy
from contextlib import nullcontext
from unittest.mock import patch

import torch
import transformers
from accelerate import Accelerator

import hf_ext
from benchmarks.extending import TUNING_LINE, compared, original, same_tokens
from benchmarks.heldout import figures
from benchmarks.workload import DATA
from hf_ext.embedding.extended import train_new_rows
from hf_ext.embedding.placement import untie_head
from hf_ext.refit import texts
from hf_ext.refit.recipe import (
    input_rows,
    learner,
    low_rank,
    low_rank_steps,
    output_rows,
    sharing,
)
from hf_ext.refit.recipe.replay import Rehearsal
from hf_ext.refit.recipe.windows import Windows
from hf_ext.refit.train.body import context_length, start_id
from hf_ext.refit.train.device import quick_products

SHOWN = "Bits per byte", "Copying", "Reading", "English news", "Technical English"
PARTS = {
    "nothing": nullcontext(),
    "LoRA": patch.object(low_rank, "adaptable_layers", lambda model: {}),
    "the last fit": patch.object(learner.Learner, "finish", lambda self: ()),
    "the teacher in steps": patch.object(learner, "_SOFTNESS", 0.0),
    "matching in the loss": patch.object(learner, "_MISMATCH_WEIGHT", 0),
    "mentions in steps": patch.object(learner.Learner, "_practise_names", lambda self: None),
    "first pieces": patch.object(input_rows, "_FIRST_PIECE", 0),
    "following": patch.object(output_rows, "_INPUT_SHARE", 0),
    "whitening": patch.object(low_rank_steps, "_whitening", lambda new, old: torch.eye(len(new))),
    "context vectors": patch.object(output_rows, "_CONTEXT_WEIGHT", 0),
}
# Without one of these, a run cannot start from the others' first stage.
EARLY_PARTS = {
    "states as features": patch.object(input_rows.InputRows, "_read", lambda self, start: torch.empty(0)),
    "shared updates": patch.object(sharing, "orthogonalized", torch.zeros_like),
}
PARTS |= EARLY_PARTS


class Trials:
    """What all the runs share is made once."""

    def __init__(self, options):
        self.model, old, self.tokenizer, chunks = same_tokens(
            options, DATA / "corpus" / f"{options.language}.txt.xz"
        )
        self.first, self.stream = len(old), texts.token_stream(self.tokenizer, chunks)
        self.pieces = texts.spellings(self.tokenizer, self.first)
        torch.manual_seed(0)
        self.rehearsal = Rehearsal(self.model, old, self.first, self.stream, [], bool(old.chat_template))
        hf_ext.grow_embeddings(self.model, self.tokenizer, self.first)
        untie_head(self.model)
        self.first_stages = {}

    def trained(self, early_part, input_steps, loss_steps):
        model, rehearsal = copy.deepcopy((self.model, self.rehearsal))
        windows = Windows(self.stream, start_id(self.tokenizer), context_length(model))
        layers = low_rank.adaptable_layers(model)
        torch.manual_seed(0)
        with train_new_rows(model, self.first) as table, low_rank.low_rank(layers) as factors:
            torch.manual_seed(0)
            run = learner.Learner(model, table, factors, self.pieces, windows, rehearsal, None, Accelerator())
            if early_part not in self.first_stages:
                for step in range(input_steps):
                    run.step(learner._INPUT_END * step / input_steps)
                self.first_stages[early_part] = run.rows.detach().clone(), windows.tokens_seen
            run.rows.data[:], windows.tokens_seen = self.first_stages[early_part]
            for step, progress in enumerate(torch.linspace(learner._INPUT_END, 1, loss_steps + 2)[:-1]):
                torch.manual_seed(step)
                run.step(progress.item())
            torch.manual_seed(0)
            list(run.finish())
        run.outputs.write()
        return model


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("language")
    parser.add_argument("--without", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--steps", type=int, nargs=2, default=(100, 48), metavar=("INPUTS", "LOSS"))
    parser.add_argument("--new-tokens", type=int, default=4096)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    trials = Trials(options)
    before = original(options.model, options.language, TUNING_LINE)
    for part in options.without:
        with PARTS[part], quick_products():
            model = trials.trained(part if part in EARLY_PARTS else None, *options.steps)
        found = compared(figures(model, trials.tokenizer, options.language, TUNING_LINE), before)
        print(f"without {part}", *(f"  {what}: {found[what]}" for what in SHOWN), sep="\n", flush=True)


if __name__ == "__main__":
    main()
