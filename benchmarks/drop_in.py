"""What `override_auto_tokenizer()` gains from end to end, in sentence-transformers.

Usage: python -m benchmarks.drop_in [TEXTS]
"""

import sys
from statistics import median
from time import perf_counter

import numpy as np
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding
from transformers import AutoTokenizer

import hf_ext
from benchmarks.workload import texts

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ROUNDS = 5
LONGEST = 300  # characters of a passage
STATIC_SHARE = 20  # a static model is given this many times the texts


def static_model():
    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    weights = np.random.default_rng(0).random((len(tokenizer), 256), np.float32)
    return SentenceTransformer(modules=[StaticEmbedding(tokenizer, weights)], device="cpu")


def rerank(model, passages):
    return model.predict([("what does it say about the river?", passage) for passage in passages])


def tokenize(model, passages):
    batches = (model.preprocess(passages[at : at + 32]) for at in range(0, len(passages), 32))
    return np.concatenate([batch["input_ids"].flatten() for batch in batches])


def minilm():
    return SentenceTransformer(MINILM, device="cpu")


TASKS = {
    "all-MiniLM-L6-v2, `encode`": (minilm, SentenceTransformer.encode, 1),
    "all-MiniLM-L6-v2, its tokenizing alone": (minilm, tokenize, STATIC_SHARE),
    "ms-marco-MiniLM-L6-v2, `predict`": (
        lambda: CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2", device="cpu"),
        rerank,
        1,
    ),
    "a static embedding, `encode`": (static_model, SentenceTransformer.encode, STATIC_SHARE),
}


def compare(load, work, rounds):
    """The seconds of stock and of ours in each round but the first, which warms up. They go first in turn."""
    models = []
    for enable in (False, True):
        hf_ext.override_auto_tokenizer(enable)
        models.append(load())
    times = np.zeros((len(rounds), 2))
    for number, passages in enumerate(rounds):
        outputs = []
        for side in (0, 1) if number % 2 else (1, 0):
            start = perf_counter()
            outputs.append(work(models[side], passages))
            times[number, side] = perf_counter() - start
        if not np.array_equal(*outputs):
            sys.exit("the outputs differ")
    return times[1:]


def main(count=128):
    documents = (text for name in ("warm-up", "timed") for text in texts("en", name))
    passages = [text[at : at + LONGEST] for text in documents for at in range(0, len(text), LONGEST)]
    print("| Work | Stock, texts a second | hf-ext | Gain, median (least to most) |\n|---|---|---|---|")
    for name, (load, work, share) in TASKS.items():
        size = min(count * share, len(passages) // (ROUNDS + 1))
        times = compare(load, work, [passages[n * size : (n + 1) * size] for n in range(ROUNDS + 1)])
        stock, ours = size / np.median(times, axis=0)
        gains = times[:, 0] / times[:, 1]
        gain = f"{median(gains):.2f}× ({min(gains):.2f} to {max(gains):.2f})"
        print(f"| {name} | {stock:,.0f} | {ours:,.0f} | {gain} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
