"""How much peak memory 1 GB of varied text adds to a process that has already encoded some."""

import numpy as np

import hf_ext
from benchmarks.training import peak_megabytes

BATCHES, BATCH_BYTES, DOCUMENT_BYTES = 500, 2_000_000, 2_000
# Random words, short and long, almost all of them new: the worst case for a cache.
CHARACTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyz    ", np.uint8)


def main():
    tok = hf_ext.load_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")
    tok("Hello")
    rng = np.random.default_rng(0)
    before = peak_megabytes()
    for _ in range(BATCHES):
        text = CHARACTERS[rng.integers(len(CHARACTERS), size=BATCH_BYTES, dtype=np.uint8)].tobytes().decode()
        tok.encode_flat([text[at : at + DOCUMENT_BYTES] for at in range(0, BATCH_BYTES, DOCUMENT_BYTES)])
    print(peak_megabytes() - before)


if __name__ == "__main__":
    main()
