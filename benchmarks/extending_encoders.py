"""What extending gains and costs an encoder: `python -m benchmarks.extending_encoders hebrew pubmed`.

hebrew: the multilingual MiniLM, scored on held-out news by whether a line finds its English translation.
pubmed: all-MiniLM-L6-v2, extended on nine tenths of the PubMed corpus. Tokens are counted on the last tenth,
and a question is a hit if one of its first five chunks overlaps a reference.
"""

import argparse
import csv
import json
import lzma
import time

import transformers

import hf_ext
from benchmarks.heldout import news
from benchmarks.trimming import ENCODER, finds_translation, original_vectors, vectors
from benchmarks.workload import DATA

CHUNK_TOKENS, FIRST = 128, 5


def extended(name, corpus, new_tokens, steps):
    model, tokenizer = hf_ext.load(name)
    began = time.process_time()
    report = hf_ext.extend(model, tokenizer, corpus, new_tokens, steps=steps)
    print(f"{report.summary} CPU minutes: {(time.process_time() - began) / 60:.1f}")
    return model, tokenizer


def show(old_tokenizer, tokenizer, texts, old, new):
    before, after = (
        len(each.encode_flat(texts, add_special_tokens=False).ids) for each in (old_tokenizer, tokenizer)
    )
    print(
        f"Tokens: {after / before - 1:+.1%}. Mean cosine to the old vectors: {(old * new).sum(1).mean():.4f}"
    )


def hebrew(steps):
    lines = {language: news(language) for language in ("he", "en")}
    old, old_tokenizer = original_vectors(lines), hf_ext.load_tokenizer(ENCODER)
    model, tokenizer = extended(ENCODER, DATA / "corpus" / "he.txt.xz", 4096, steps)
    assert tokenizer(lines["en"]).input_ids == old_tokenizer(lines["en"]).input_ids
    new = old | {"he": vectors(model, tokenizer, lines["he"])}
    show(old_tokenizer, tokenizer, lines["he"], old["he"], new["he"])
    print(f"Finds its translation: {finds_translation(new):.2%}, from {finds_translation(old):.2%}")


def pubmed(steps):
    name, folder = "sentence-transformers/all-MiniLM-L6-v2", DATA / "retrieval"
    text = lzma.decompress((folder / "pubmed.md.xz").read_bytes()).decode()
    with lzma.open(folder / "questions.csv.xz", "rt", encoding="utf-8", newline="") as file:
        questions = [row for row in csv.DictReader(file) if row["corpus_id"] == "pubmed"]
    original, learned = hf_ext.load(name), len(text) * 9 // 10
    chunks, found = hf_ext.chunk(original[1], text, CHUNK_TOKENS), []
    pair = extended(name, iter([text[:learned]]), 2048, steps)
    for model, tokenizer in (original, pair):
        found.append(vectors(model, tokenizer, [chunk.text for chunk in chunks], CHUNK_TOKENS))
        asked = vectors(model, tokenizer, [row["question"] for row in questions])
        hits = sum(
            any(
                chunks[at].start < reference["end_index"] and reference["start_index"] < chunks[at].end
                for at in nearest
                for reference in json.loads(row["references"])
            )
            for row, nearest in zip(
                questions, (asked @ found[-1].T).topk(FIRST).indices.tolist(), strict=True
            )
        )
        print(f"Hits in the first {FIRST}: {hits} of {len(questions)}")
    unseen = [chunk.start >= learned for chunk in chunks]
    show(original[1], pair[1], [text[learned:]], found[0][unseen], found[1][unseen])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=["hebrew", "pubmed"])
    parser.add_argument("--steps", type=int, help="in place of the default ten minutes")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    for part in options.parts:
        {"hebrew": hebrew, "pubmed": pubmed}[part](options.steps)
