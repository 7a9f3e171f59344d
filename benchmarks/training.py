"""Training 32,000 tokens on all the corpora but `multi`: seconds and peak memory, each in a fresh process.

Usage: python -m benchmarks.training TRAINER
"""

import io
import json
import resource
import statistics
import subprocess
import sys
from time import perf_counter

from benchmarks.contenders import OURS, STOCK, Tiktoken
from benchmarks.workload import WORK, unpacked

VOCAB_SIZE = 32_000
CORPUS = WORK / "training.txt"


def documents():
    with CORPUS.open(encoding="utf-8") as file:
        rest = ""
        while block := file.read(1 << 20):
            *whole, rest = (rest + block).split("\n\n")
            yield from whole
        yield rest


def ours():
    from hf_ext import ByteBPETokenizer

    yield
    yield len(ByteBPETokenizer.train(CORPUS, VOCAB_SIZE))


def stock():
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    yield
    tok = Tokenizer(models.BPE())
    tok.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=VOCAB_SIZE, initial_alphabet=alphabet, show_progress=False)
    tok.train_from_iterator(documents(), trainer)
    yield tok.get_vocab_size()


def rustbpe():
    import rustbpe

    yield
    tok = rustbpe.Tokenizer()
    tok.train_from_iterator(documents(), VOCAB_SIZE, pattern=Tiktoken.GPT2)
    yield len(tok.get_mergeable_ranks())


def gigatoken():
    import gigatoken

    yield
    yield len(gigatoken.train_bpe(CORPUS.read_bytes(), VOCAB_SIZE, [], separator=b"\n\n")[0])


def sentencepiece():
    """BPE over characters, its nearest kind."""
    import sentencepiece

    yield
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        input=str(CORPUS), model_writer=model, model_type="bpe", vocab_size=VOCAB_SIZE, minloglevel=2
    )
    yield sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).vocab_size()


# Each yields once its library is imported, and then the size of what it trained.
TRAINERS = {
    OURS: ours,
    STOCK: stock,
    "rustbpe": rustbpe,
    "gigatoken": gigatoken,
    "sentencepiece": sentencepiece,
}


def run(rounds, peer_python):
    """By trainer: the median seconds, and the peak in MB with the interpreter and its imports."""
    CORPUS.write_bytes(b"\n".join(unpacked(name).read_bytes() for name in ("en", "code", "pt", "zh", "he")))
    runs = {name: [] for name in TRAINERS}
    for name in list(TRAINERS) * rounds:
        print(f"training: {name}", file=sys.stderr)
        python = sys.executable if name in (OURS, STOCK) else peer_python
        printed = subprocess.check_output([python, "-m", "benchmarks.training", name])
        runs[name].append(json.loads(printed.splitlines()[-1]))
    return {name: tuple(map(statistics.median, zip(*figures, strict=True))) for name, figures in runs.items()}


def peak_megabytes():
    """ru_maxrss starts from the parent's peak on Linux, so the process's own is read where there is one."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


if __name__ == "__main__":
    steps = TRAINERS[sys.argv[1]]()
    next(steps)
    start = perf_counter()
    size = next(steps)
    seconds = perf_counter() - start
    if size != VOCAB_SIZE:
        raise AssertionError(f"trained {size} tokens")
    print(json.dumps([seconds, peak_megabytes()]))
