"""How often a model finishes a cut word, with and without token healing: `python -m benchmarks.healing`.

Lines of held-out news are cut at a random place inside a word, and continued greedily. Chinese has no spaces,
so it is cut between two characters, and the next character counts.
"""

import argparse
import random
import re

import torch

import hf_ext
from benchmarks.heldout import news

NEW_TOKENS, BATCH = 5, 50
WORD = {"en": r"[^\W\d_]+", "pt": r"[^\W\d_]+", "zh": r"[\u4e00-\u9fff]"}
PROMPT_LENGTHS = {"en": range(40, 90), "pt": range(30, 60), "zh": range(6, 14)}  # in characters


def cuts(language, count):
    """Prompts, each with the text that should follow."""
    rng, word, found = random.Random(0), re.compile(WORD[language]), []
    for line in rng.sample(lines := list(news(language)), len(lines)):
        places = [at for at in PROMPT_LENGTHS[language] if word.match(line, at - 1) and word.match(line, at)]
        if places:
            at = rng.choice(places)
            found.append((line[:at], word.match(line, at)[0]))
    return found[:count]


def right(model, tokenizer, language, cases, healing):
    cases, count = sorted(cases, key=lambda case: len(tokenizer.encode(case[0]))), 0
    for start in range(0, len(cases), BATCH):
        prompts, rests = zip(*cases[start : start + BATCH], strict=True)
        options = {"max_new_tokens": NEW_TOKENS, "do_sample": False, "token_healing": healing}
        for reply, rest in zip(hf_ext.generate(model, tokenizer, prompts, **options), rests, strict=True):
            count += bool((written := re.match(WORD[language], reply.text)) and written[0] == rest)
    return count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--cuts", type=int, default=150, help="in each language")
    arguments = parser.parse_args()
    model, tokenizer = hf_ext.load(arguments.model, dtype=torch.float32)
    for language in WORD:
        cases = cuts(language, arguments.cuts)
        plain, healed = (right(model, tokenizer, language, cases, healing) for healing in (False, True))
        print(
            f"{language}: of {len(cases)} cuts, {plain} right without healing, and {healed} with it",
            flush=True,
        )
