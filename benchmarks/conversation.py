"""The time of one chat turn, beside stock's `apply_chat_template`: `python -m benchmarks.conversation`.

A turn adds one reply and one question. The history has 10 or 500 messages of about 120 characters each.
"""

import argparse
from itertools import cycle, islice
from statistics import median
from time import perf_counter

from transformers import AutoTokenizer

import hf_ext
from benchmarks.heldout import news

ROUNDS, REPEATS = 15, 20


def timed(work, inputs):
    start = perf_counter()
    for given in inputs:
        work(given)
    return (perf_counter() - start) / len(inputs) * 1e6


def measure(ours, stock, turns):
    """Microseconds for each way, in rounds that take turns. Each repeat ends in a question of its own."""
    texts = cycle(news("en"))
    roles = cycle(("user", "assistant"))
    history = [
        {"role": role, "content": text} for role, text in islice(zip(roles, texts, strict=False), turns)
    ]
    sampled = [
        ours.encode(reply["content"] + ours.eos_token, add_special_tokens=False) for reply in history[1::2]
    ]
    talk = hf_ext.Conversation(ours, history[:1], max_length=10**9)
    for ids, question in zip(sampled, history[2::2], strict=False):
        talk.add_reply(ids)
        talk.add([question])

    def append(given):
        branch, question = given
        branch.add_reply(sampled[-1])
        branch.add([question])
        return branch.ids

    def render(tokenizer):
        return lambda given: tokenizer.apply_chat_template([*history, given[1]], add_generation_prompt=True)[
            "input_ids"
        ]

    ways = {"stock": render(stock), "apply_chat_template": render(ours), "Conversation": append}
    first = (talk.copy(), history[0])
    assert ways["stock"](first) == ways["apply_chat_template"](first) == append(first)
    times = {name: [] for name in ways}
    for _ in range(ROUNDS):
        inputs = [(talk.copy(), {"role": "user", "content": next(texts)}) for _ in range(REPEATS)]
        for name, work in ways.items():
            times[name].append(timed(work, inputs))
    return len(talk), times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    name = parser.parse_args().model
    both = [
        load(name, model_max_length=10**9) for load in (hf_ext.load_tokenizer, AutoTokenizer.from_pretrained)
    ]
    for turns in (10, 500):
        tokens, times = measure(*both, turns)
        print(f"{turns} turns, {tokens:,} tokens")
        for way, own in times.items():
            ratios = [stock / ours for stock, ours in zip(times["stock"], own, strict=True)]
            print(f"  {way}: {median(own):,.0f} µs, {median(ratios):.1f}x stock (worst {min(ratios):.1f}x)")
