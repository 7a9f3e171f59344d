"""How well distilled models retrieve, beside model2vec and the teacher.

Usage: python -m benchmarks.distilling [own] [other] [translation] [--cpu-minutes N] [--models NAME...]

own: distilled on the five corpora of Chroma's chunking evaluation, without its 472 questions. A hit is a
chunk among the first five that overlaps a reference. A chunk ends with the sentence or line that holds its
500th character.
other: distilled on books and PEPs. Each question of English XQuAD must find its paragraph, of 240.
translation: distilled on Hebrew and English. A Hebrew news line must find its translation, of 500, and back.
There model2vec, which runs every token, gets the teacher trimmed to 32,768 tokens on the same corpora.
It needs `pip install --no-deps skeletoken`, whose own pins would downgrade transformers.
"""

import argparse
import csv
import io
import json
import lzma
import re
import tempfile
from contextlib import nullcontext
from time import process_time
from unittest.mock import patch

import numpy as np
import torch

import hf_ext
from benchmarks.workload import DATA, WORK, unpacked
from hf_ext.model.reading import read_model
from hf_ext.storage.downloading import find
from hf_ext.vectors.sentence_model import SentenceModel

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CORPORA = ("chatlogs", "finance", "pubmed", "state_of_the_union", "wikitexts")
CHUNK = re.compile(r".{500}.*?(?:[.!?](?=\s)|\n|\Z)|.+", re.DOTALL)


def retrieval_file(name):
    return lzma.decompress((DATA / "retrieval" / f"{name}.xz").read_bytes()).decode()


def ranked(encode, queries, documents):
    queries, documents = (encode(texts) for texts in (queries, documents))
    return np.argsort(-queries @ (documents / np.linalg.norm(documents, axis=1, keepdims=True).clip(1e-9)).T)


def own():
    texts = {name: retrieval_file(f"{name}.md") for name in CORPORA}
    chunks = [(name, *found.span()) for name, text in texts.items() for found in CHUNK.finditer(text)]
    questions = list(csv.DictReader(io.StringIO(retrieval_file("questions.csv"))))

    def is_hit(question, name, start, end):
        spans = json.loads(question["references"]) if name == question["corpus_id"] else ()
        return any(span["start_index"] < end and start < span["end_index"] for span in spans)

    def score(encode):
        documents = [texts[name][start:end] for name, start, end in chunks]
        best = ranked(encode, [row["question"] for row in questions], documents)[:, :5]
        hits = [
            any(is_hit(row, *chunks[at]) for at in five) for row, five in zip(questions, best, strict=True)
        ]
        return f"{100 * np.mean(hits):.1f} over {len(chunks):,} chunks"

    WORK.mkdir(parents=True, exist_ok=True)
    for name, text in texts.items():
        (WORK / f"{name}.md").write_bytes(text.encode())
    return ENGLISH, [WORK / f"{name}.md" for name in texts], score


def other():
    paragraphs = [
        part
        for article in json.loads(retrieval_file("xquad.en.json"))["data"]
        for part in article["paragraphs"]
    ]
    questions, answers = zip(
        *((qa["question"], at) for at, part in enumerate(paragraphs) for qa in part["qas"]), strict=True
    )

    def score(encode):
        best = ranked(encode, list(questions), [part["context"] for part in paragraphs])[:, 0]
        return f"{100 * np.mean(best == answers):.1f}"

    return ENGLISH, [unpacked("en")], score


def translation():
    lines = [
        (DATA / "heldout" / f"{name}.txt").read_text("utf-8").splitlines()[:500] for name in ("he", "en")
    ]

    def score(encode):
        vectors = [encode(texts) for texts in lines]
        found = (ranked(np.asarray, *pair)[:, 0] == np.arange(500) for pair in (vectors, vectors[::-1]))
        return " and back ".join(f"{100 * hits.mean():.1f}" for hits in found)

    return MULTILINGUAL, [unpacked("he"), unpacked("en")], score


def ours(teacher, files, cpu_minutes):
    """With `cpu_minutes`, the job's clock is one thread's CPU time, which other programs do not disturb."""
    with patch("hf_ext.vectors.distill.monotonic", process_time) if cpu_minutes else nullcontext():
        model, report = hf_ext.distill(teacher, files, minutes=cpu_minutes or 5, trim=teacher == MULTILINGUAL)
    print(report, flush=True)
    return model.encode


def by_model2vec(teacher, files, _):
    from model2vec.distill import distill

    with tempfile.TemporaryDirectory() as folder:
        if teacher == MULTILINGUAL:
            hf_ext.trim(
                read_model(find(teacher)), hf_ext.load_tokenizer(teacher), files, 32768, output=folder
            )
        return distill(folder if teacher == MULTILINGUAL else teacher).encode


def by_teacher(teacher, *_):
    model = SentenceModel(teacher)
    return lambda texts: model.encode(
        texts, list(map(len, model.model.tokenizer(texts).input_ids)), "document"
    )


TASKS = {"own": own, "other": other, "translation": translation}
MODELS = {"hf-ext": ours, "model2vec": by_model2vec, "teacher": by_teacher}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--cpu-minutes", type=float, help="the default job has 10: five minutes of two cores")
    arguments = parser.parse_args()
    if arguments.cpu_minutes:
        torch.set_num_threads(1)
    for task in arguments.tasks:
        teacher, files, score = TASKS[task]()
        for name in arguments.models:
            print(f"{task}, {name}: {score(MODELS[name](teacher, files, arguments.cpu_minutes))}", flush=True)


if __name__ == "__main__":
    main()
