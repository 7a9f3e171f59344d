"""Chunking beside its peers: speed, growth with the text's size, and what retrieval finds in the chunks.

Usage: python -m benchmarks.chunking [speed] [growth] [retrieval]

Speed is MB of text for a second of CPU time on one thread, at 256 tokens a chunk. Each contender chunks up to
six parts of a corpus, each once, and stops after 0.8 s. The figure is the median of those after the first.
The peers get the stock tokenizer. They come with `pip install "hf-ext[test]"`.
"""

import argparse
import csv
import gc
import json
import lzma
import os
import warnings
from pathlib import Path
from statistics import median
from time import process_time

import numpy as np

import hf_ext

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MODELS = (MINILM, "openai-community/gpt2")
LANGUAGES = ("en", "code", "zh", "he")
LIMIT, PART_BYTES, PARTS = 256, 300_000, 5
OURS = "hf-ext"
RETRIEVED = (OURS, "chonkie, recursive", "semchunk", "semantic-text-splitter")  # two minutes each


def read(*parts):
    return lzma.decompress(DATA.joinpath(*parts).read_bytes()).decode()


def contenders(model):
    """By name, a function from a text to its chunks, and one from a chunk to its text and its start."""
    import chonkie
    import semchunk
    from langchain_text_splitters import RecursiveCharacterTextSplitter
    from semantic_text_splitter import TextSplitter
    from tokenizers import Tokenizer
    from transformers import AutoTokenizer

    ours, stock = hf_ext.load_tokenizer(model), AutoTokenizer.from_pretrained(model, model_max_length=10**9)
    backend = Tokenizer.from_str(stock.backend_tokenizer.to_str())
    backend.no_truncation()
    backend.no_padding()
    by_words = semchunk.chunkerify(stock, LIMIT)
    langchain = RecursiveCharacterTextSplitter.from_huggingface_tokenizer(
        stock, chunk_size=LIMIT, chunk_overlap=0
    )

    def of_chonkie(chunk):
        return chunk.text, chunk.start_index

    return {
        OURS: (lambda text: hf_ext.chunk(ours, text, LIMIT), lambda chunk: chunk[:2]),
        "chonkie, recursive": (chonkie.RecursiveChunker(backend, LIMIT).chunk, of_chonkie),
        "chonkie, by tokens": (chonkie.TokenChunker(backend, LIMIT).chunk, of_chonkie),
        "chonkie, sentences": (chonkie.SentenceChunker(backend, LIMIT).chunk, of_chonkie),
        "semchunk": (
            lambda text: list(zip(*by_words(text, offsets=True), strict=True)),
            lambda chunk: (chunk[0], chunk[1][0]),
        ),
        "semantic-text-splitter": (
            TextSplitter.from_huggingface_tokenizer(backend, LIMIT).chunk_indices,
            lambda chunk: chunk[::-1],
        ),
        "LangChain": (langchain.split_text, None),
    }


def rate(work, text):
    gc.collect()
    start = process_time()
    work(text)
    return len(text.encode()) / 1e6 / (process_time() - start)


def typical_rate(work, parts):
    deadline, rates = process_time() + 0.8, []
    while len(rates) < len(parts) and process_time() < deadline:
        rates.append(rate(work, parts[len(rates)]))
    return median(rates[1:] or rates)


def speed(names):
    data = {language: read("corpus", f"{language}.txt.xz").encode() for language in LANGUAGES}
    print("| Model | Chunker | " + " | ".join(LANGUAGES) + " |\n|---|---|" + "--:|" * len(LANGUAGES))
    for model in MODELS:
        chunkers, rates = contenders(model), {}
        gc.freeze()
        for whole in data.values():
            starts = range(0, len(whole), len(whole) // (PARTS + 1))[: PARTS + 1]
            parts = [whole[at : at + PART_BYTES].decode(errors="ignore") for at in starts]
            for name in names or chunkers:
                rates.setdefault(name, []).append(typical_rate(chunkers[name][0], parts))
        for name, row in rates.items():
            print(f"| {model.split('/')[1]} | {name} | " + " | ".join(f"{mb:.3g}" for mb in row) + " |")
        ratios = np.array(rates.pop(OURS)) / np.max(list(rates.values()), 0)
        print("| | ratio to the fastest peer | " + " | ".join(f"{x:.0f}x" for x in ratios) + " |", flush=True)


def growth():
    """The corpus is repeated to reach the size."""
    english, chinese = read("corpus", "en.txt.xz"), read("corpus", "zh.txt.xz")
    texts = {
        "English": english,
        "English letters, with no spaces": "".join(filter(str.isalpha, english[:2_000_000])),
        "Chinese, with no spaces or punctuation": "".join(filter(str.isalpha, chinese)),
    }
    sizes = (1, 10, 100)
    print("| Text, with gpt2 | " + " | ".join(f"{size} MB" for size in sizes) + " |\n|---|" + "--:|" * 3)
    tokenizer = hf_ext.load_tokenizer(MODELS[1])
    hf_ext.chunk(tokenizer, english[-100_000:], LIMIT)
    for name, text in texts.items():
        data = text.encode() * (sizes[-1] * 10**6 // len(text.encode()) + 1)
        parts = (data[: size * 10**6].decode(errors="ignore") for size in sizes)
        rates = [rate(lambda part: hf_ext.chunk(tokenizer, part, LIMIT), part) for part in parts]
        print(f"| {name} | " + " | ".join(f"{mb:.3g}" for mb in rates) + " |", flush=True)


def retrieval(names):
    """Recall is the share of a question's reference characters that lie in its five nearest chunks."""
    from sentence_transformers import SentenceTransformer

    questions = list(csv.DictReader(read("retrieval", "questions.csv.xz").splitlines(keepends=True)))
    corpora = {
        name: read("retrieval", f"{name}.md.xz") for name in sorted({q["corpus_id"] for q in questions})
    }
    model, chunkers = SentenceTransformer(MINILM, device="cpu"), contenders(MINILM)
    asked = model.encode([question["question"] for question in questions], normalize_embeddings=True)
    print("| Chunker | Chunks | Over the limit | Recall | Any hit |\n|---|--:|--:|--:|--:|")
    for name in names or RETRIEVED:
        work, parts_of = chunkers[name]
        chunks = [(corpus, *parts_of(chunk)) for corpus, text in corpora.items() for chunk in work(text)]
        texts = [text for _, text, _ in chunks]
        nearest = np.argsort(-asked @ model.encode(texts, batch_size=8, normalize_embeddings=True).T)[:, :5]
        recalls = []
        for question, found in zip(questions, nearest, strict=True):
            references = json.loads(question["references"])
            wanted = {at for part in references for at in range(part["start_index"], part["end_index"])}
            held = {
                at
                for corpus, text, start in map(chunks.__getitem__, found)
                if corpus == question["corpus_id"]
                for at in range(start, start + len(text))
            }
            recalls.append(len(wanted & held) / len(wanted))
        over = np.mean([len(ids) > LIMIT for ids in model.tokenizer(texts, verbose=False)["input_ids"]])
        figures = f"{over:.0%} | {np.mean(recalls):.1%} | {np.mean(np.array(recalls) > 0):.1%}"
        print(f"| {name} | {len(chunks):,} | {figures} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["speed", "growth", "retrieval"])
    parser.add_argument(
        "--chunkers",
        nargs="+",
        help=f"by their names in the tables; {OURS} must be one for speed",
    )
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    warnings.simplefilter("ignore")
    parts = {"speed": speed, "growth": lambda names: growth(), "retrieval": retrieval}
    for part in arguments.parts:
        parts[part](arguments.chunkers)
        print()


if __name__ == "__main__":
    main()
