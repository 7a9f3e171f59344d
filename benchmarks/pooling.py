"""Texts to static vectors: `TextEmbedding.encode` beside model2vec and sentence-transformers.

Usage: python -m benchmarks.pooling [--threads 1] [--rounds 3]

The tables are random, 256 columns of float32, and model2vec saves them with real tokenizers. Each round times
a new third of the text, after a warm-up, and the contenders take turns. The median round is shown. A row
appears only if the vectors agree with model2vec's. sentence-transformers is timed on a tenth of each round.
"""

import argparse
import os
import tempfile
from functools import partial
from statistics import median
from time import perf_counter, process_time

import numpy as np

from benchmarks.workload import LANGUAGES, megabytes, texts

TOKENIZERS = {
    "WordPiece": "sentence-transformers/all-MiniLM-L6-v2",
    "Unigram": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def contenders(name, folder):
    """Each one's `encode`, and the step at which it takes the texts."""
    from model2vec import StaticModel
    from sentence_transformers import SentenceTransformer
    from tokenizers import Tokenizer

    from hf_ext import TextEmbedding

    tokenizer = Tokenizer.from_pretrained(name)
    tokenizer.no_padding()
    rows = np.random.default_rng(0).standard_normal((tokenizer.get_vocab_size(), 256), np.float32)
    (theirs := StaticModel(rows, tokenizer, normalize=True)).save_pretrained(folder)
    load = partial(SentenceTransformer, folder, device="cpu")
    return {
        "hf-ext": (TextEmbedding.from_pretrained(folder).encode, 1),
        "model2vec": (theirs.encode, 1),
        "sentence-transformers": (load().encode, 10),
        "the same, accelerated": (TextEmbedding.accelerate(load()).encode, 10),
    }


def speeds(models, language, rounds, clock):
    found = {name: [] for name in models}
    for encode, step in models.values():
        encode(texts(language, "warm-up")[::step])
    for turn in range(rounds):
        vectors = {}
        for name, (encode, step) in models.items():
            documents = texts(language, "timed")[turn::rounds][::step]
            start = clock()
            vectors[name] = encode(documents)
            seconds = clock() - start
            found[name].append(megabytes(documents) / seconds)
        np.testing.assert_allclose(vectors["hf-ext"], vectors["model2vec"], atol=1e-5)
    return {name: median(values) for name, values in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", choices=["1", "all"], default="1", help="one is timed by its CPU time")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if alone := arguments.threads == "1":
        os.environ.update(TOKENIZERS_PARALLELISM="false", RAYON_NUM_THREADS="1", OMP_NUM_THREADS="1")
    for kind, name in TOKENIZERS.items():
        with tempfile.TemporaryDirectory() as folder:
            models = contenders(name, folder)
            for language in LANGUAGES:
                found = speeds(models, language, arguments.rounds, process_time if alone else perf_counter)
                cells = (
                    f"{who} {speed:.1f} ({found['hf-ext'] / speed:.1f}x)" for who, speed in found.items()
                )
                print(f"{kind}, {language}, MB/s:", ", ".join(cells), flush=True)


if __name__ == "__main__":
    main()
