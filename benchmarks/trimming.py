"""What trimming costs and gains, for Hebrew and English.

    python -m benchmarks.trimming quality    # size against quality, on held-out news
    python -m benchmarks.trimming gains      # time to trim, time to load, memory and generation speed

The corpus is 10 MB: all of the Hebrew one, and the opening of the English one.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

import hf_ext
from benchmarks.workload import DATA, WORK
from hf_ext.corpus.documents import batches, read_documents

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CAUSAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CORPUS_BYTES = 10_000_000
ROUNDS = 3
GENERATED_TOKENS = 32

# Weights are mapped from the file, so one sum over them brings them into memory, as a server's traffic would.
LOADING = """
import json, re, sys, time
from transformers import AutoModel, AutoTokenizer, BertModel, TokenizersBackend
def resident():
    return int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
empty, began = resident(), time.perf_counter()
tokenizer, model = AutoTokenizer.from_pretrained(sys.argv[1]), AutoModel.from_pretrained(sys.argv[1])
sum(weight.sum().item() for weight in model.parameters())
print(json.dumps([time.perf_counter() - began, resident() - empty]))
"""


def write_corpus(data, folder, size):
    files = []
    for language, share in (("he", 0.44), ("en", 0.56)):
        text = "\n\n".join(next(batches(read_documents(data / "corpus" / f"{language}.txt.xz"), size)))
        files.append(folder / f"{language}.txt")
        files[-1].write_text(text.encode()[: int(size * share)].decode(errors="ignore"), "utf-8")
    return files


def heldout(data, language, count):
    return (data / "heldout" / f"{language}.txt").read_text("utf-8").removesuffix("\n").split("\n")[:count]


@torch.no_grad()
def vectors(model, tokenizer, lines, longest=128):
    """Mean states, as the model's own pooling has it."""
    found = torch.zeros(len(lines), model.config.hidden_size)
    for rows in torch.tensor([len(line) for line in lines]).argsort().split(32) if lines else ():
        inputs = tokenizer([lines[row] for row in rows], padding=True, truncation=True, max_length=longest)
        inputs = inputs.convert_to_tensors("pt")
        found[rows] = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1)
    return torch.nn.functional.normalize(found)


def original_vectors(lines):
    """Of the encoder, by language. They are kept between runs, as they take minutes."""
    path = WORK / f"vectors-{len(lines['he'])}.pt"
    if not path.exists():
        model, tokenizer = AutoModel.from_pretrained(ENCODER), AutoTokenizer.from_pretrained(ENCODER)
        WORK.mkdir(parents=True, exist_ok=True)
        torch.save({language: vectors(model, tokenizer, texts) for language, texts in lines.items()}, path)
    return torch.load(path)


def finds_translation(found):
    nearest = (found["he"] @ found["en"].T).argmax(1)
    return (nearest == torch.arange(len(nearest))).float().mean().item()


def quality(arguments, files, folder):
    lines = {language: heldout(arguments.data, language, arguments.lines) for language in ("he", "en")}
    model, tokenizer = AutoModel.from_pretrained(ENCODER), AutoTokenizer.from_pretrained(ENCODER)
    old = original_vectors(lines)
    print("| Tokens | Parameters | Cut as before | Mean cosine | Lowest cosine | Finds its translation |")
    print(
        f"| {len(tokenizer):,} | {model.num_parameters() / 1e6:.1f}M | | | | {finds_translation(old):.2%} |"
    )
    for size in arguments.sizes:
        model, output = AutoModel.from_pretrained(ENCODER), folder / str(size)
        hf_ext.trim(model, hf_ext.load_tokenizer(ENCODER), files, size or None, output=output)
        model, trimmed = AutoModel.from_pretrained(output), AutoTokenizer.from_pretrained(output)
        new, same = {}, []
        for language, texts in lines.items():
            changed = [
                at for at, text in enumerate(texts) if trimmed.tokenize(text) != tokenizer.tokenize(text)
            ]
            # The tests show that the others keep their vectors.
            new[language] = old[language].clone()
            new[language][changed] = vectors(model, trimmed, [texts[at] for at in changed])
            same.append(1 - len(changed) / len(texts))
        cosines = [(old[language] * new[language]).sum(1) for language in lines]
        cells = [
            f"{len(trimmed):,}",
            f"{model.num_parameters() / 1e6:.1f}M",
            " / ".join(f"{share:.1%}" for share in same),
            " / ".join(f"{values.mean():.3f}" for values in cosines),
            " / ".join(f"{values.min():.2f}" for values in cosines),
            f"{finds_translation(new):.2%}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def command(model, files, output, size):
    began = time.perf_counter()
    words = ["trim", model, *map(str, files), "--vocab-size", str(size), "-o", str(output)]
    subprocess.run([sys.executable, "-m", "hf_ext", *words], check=True, capture_output=True)
    return time.perf_counter() - began


def loading(folder):
    runs = [
        json.loads(subprocess.check_output([sys.executable, "-c", LOADING, folder])) for _ in range(ROUNDS)
    ]
    return [statistics.median(values) for values in zip(*runs, strict=True)]


def bytes_per_second(model, tokenizer, text):
    """The two models write different words, so a token counts for its mean size on one text."""
    inputs = tokenizer("The history of the printing press begins", return_tensors="pt")
    began = time.perf_counter()
    model.generate(**inputs, min_new_tokens=GENERATED_TOKENS, max_new_tokens=GENERATED_TOKENS)
    rate = GENERATED_TOKENS / (time.perf_counter() - began)
    return rate * len(text.encode()) / len(tokenizer.encode(text))


def gains(arguments, files, folder):
    source = Path(transformers.utils.cached_file(ENCODER, "model.safetensors")).parent
    print(
        f"Trimming the encoder to 32,768 tokens: {command(ENCODER, files, folder / 'encoder', 32768):.1f} s"
    )
    for name, path in (("before", source), ("after", folder / "encoder")):
        print("Loading it, {}: {:.2f} s and {:.0f} MB".format(name, *loading(path)))

    command(CAUSAL, files[1:], folder / "causal", 24576)
    pairs = [
        (AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), AutoTokenizer.from_pretrained(name))
        for name in (CAUSAL, folder / "causal")
    ]
    # In turns, and the first round only warms up.
    news = "\n".join(heldout(arguments.data, "en", 200))
    speeds = [[bytes_per_second(*pair, news) for pair in pairs] for _ in range(2 * ROUNDS)][1:]
    gains = sorted(after / before for before, after in speeds)
    print(f"Generating at 24,576 tokens: {statistics.median(gains):.2f}× ({gains[0]:.2f} to {gains[-1]:.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["quality", "gains"])
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--bytes", type=int, default=CORPUS_BYTES, help="of the corpus")
    parser.add_argument("--lines", type=int, help="of the held-out text; all by default")
    parser.add_argument("--sizes", type=int, nargs="+", default=[0, 32768, 16384])
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        files = write_corpus(arguments.data, Path(scratch), arguments.bytes)
        {"quality": quality, "gains": gains}[arguments.part](arguments, files, Path(scratch))


if __name__ == "__main__":
    main()
