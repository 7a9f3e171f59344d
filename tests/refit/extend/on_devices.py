"""Runs `generate` and `extend` in a folder, on fake devices, and prints what came of each case as JSON."""

import json
import os
import sys
import traceback
from pathlib import Path
from unittest.mock import patch

import torch
from accelerate import dispatch_model
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import hf_ext
from hf_ext.refit import texts
from hf_ext.refit.recipe import constants, learner, matching
from hf_ext.refit.tasks import causal, scoring
from tests import fake_device
from tests.chats import user
from tests.tiny_model import invented_text, save_tiny_model

FIRST = dict.fromkeys(("model.embed_tokens", "model.rotary_emb", "model.layers.0"), "fake:0")
SECOND = dict.fromkeys(("model.layers.1", "model.norm", "lm_head"), "fake:1")
CASES = {
    "cpu": {"placement": "cpu"},
    "unplaced": {
        "placement": None,
        "train_body": False,
        "tied": True,
        "dtype": torch.float16,
        "batch_size": None,
    },
    "one device": {"placement": "fake:0"},
    "two devices": {"placement": "both"},
    "cpu, by LoRA": {"placement": "cpu", "train_body": False},
    "two devices, by LoRA": {"placement": "both", "train_body": False},
}


class WorkOnCpu(TorchDispatchMode):
    """Notes the size of each float tensor that the CPU computes."""

    def __init__(self, sizes):
        super().__init__()
        self.sizes = sizes

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        made = (leaf for leaf in tree_leaves(result) if torch.is_tensor(leaf) and leaf.is_floating_point())
        self.sizes.update(leaf.numel() for leaf in made if leaf.device.type == "cpu")
        return result


def outcome(folder, placement, train_body=True, batch_size=2, **saving):
    source = save_tiny_model(folder / "source", **{"tied": False} | saving)
    model, tokenizer = hf_ext.load(source, device_map="cpu" if placement == "cpu" else None)
    if placement == "fake:0":
        model.to(placement)
    elif placement == "both":
        dispatch_model(model, FIRST | SECOND)
    seen = set()
    for layer in model.model.layers:
        layer.mlp.register_forward_hook(lambda _, __, states: seen.add(str(states.device)))
    replies = hf_ext.generate(model, tokenizer, ["The", [user("Why is that so?")]], max_new_tokens=4)
    seen.clear()
    sizes, learn = {0}, learner.CausalLearner._learn_from_loss

    def watched(*arguments):
        with WorkOnCpu(sizes):
            learn(*arguments)

    options = {"steps": 4, "batch_size": batch_size, "train_body": train_body, "show_progress": False}
    with patch.object(learner.CausalLearner, "_learn_from_loss", watched):
        report = hf_ext.extend(
            model, tokenizer, [invented_text(120)], 30, output=folder / "extended", **options
        )
    return {
        "replies": [reply.ids for reply in replies],
        "ran on": sorted(seen),
        "left on": sorted({str(value.device) for value in model.parameters()}),
        "tokens": report.tokens_seen,
        "largest on the cpu": max(sizes),
        "bits": report.after.corpus.bits_per_byte,
    }


if __name__ == "__main__":
    os.environ["ACCELERATE_TORCH_DEVICE"] = "fake:0"
    # Every operation passes through Python, so the samples are small.
    constants.SAMPLE_TOKENS, constants.WINDOW, constants.FIT_PASSES = 64, 16, 1
    scoring._GENERATED_TOKENS = causal._REPLY_TOKENS = 2
    texts.english = lambda: ["The city council met on Monday."]
    matching.EARLY_DEPTHS = matching.DEPTHS = [0.5, 2]  # one on each device
    fake_device.install()
    outcomes = {}
    for name, case in CASES.items():
        try:
            outcomes[name] = outcome(Path(sys.argv[1], name), **case)
        except Exception:
            outcomes[name] = traceback.format_exc()
    print(json.dumps(outcomes))
