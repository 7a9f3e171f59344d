"""What a causal model is worth on the held-out news, in figures that do not depend on its vocabulary."""

import math
import re

import torch

from benchmarks.workload import DATA
from hf_ext.corpus.documents import read_documents
from hf_ext.refit.tasks.scoring import score
from hf_ext.refit.texts import chunked, encode
from hf_ext.refit.train.body import start_id

SCORED_BYTES = 16_000
TECHNICAL_LINES = 20_000
PAIRS, STRIDE, ENGLISH_LENGTHS = 24, 37, range(81, 200)


def news(language):
    return (DATA / "heldout" / f"{language}.txt").read_text("utf-8").removesuffix("\n").split("\n")


def technical():
    """Lines of the English corpus's PEP paragraphs, told from its novels by their markup and subject."""
    texts = (
        text
        for text in read_documents(DATA / "corpus" / "en.txt.xz")
        if re.search(r"``|\bPEP\b|Python", text)
    )
    return [line for text in texts for line in text.split("\n")][:TECHNICAL_LINES]


def opening(lines, size=SCORED_BYTES):
    """The whole lines among the first `size` bytes, in chunks."""
    text = "\n".join(lines).encode()[:size]
    return chunked([text[: text.rindex(b"\n")].decode()])


@torch.no_grad()
def cost(model, tokenizer, cases):
    """Bits per byte of each text after its context."""
    nats = 0
    for context, text in cases:
        before, ids = encode(tokenizer, [context, text])
        logits = model(
            torch.tensor([[start_id(tokenizer), *before, *ids[:-1]]]), logits_to_keep=len(ids)
        ).logits
        nats += torch.nn.functional.cross_entropy(logits[0], torch.tensor(ids), reduction="sum").item()
    return nats / math.log(2) / sum(len(text.encode()) for _, text in cases)


def figures(model, tokenizer, language, skip=0):
    """`skip` lines are left out, so that settings can be chosen on text that is not reported."""
    lines, english, manuals = news(language)[skip:], news("en")[skip:], technical()[skip:]
    pairs = zip(lines[::STRIDE], english[::STRIDE], strict=True)
    own, translated = zip(*[pair for pair in pairs if len(pair[1]) in ENGLISH_LENGTHS][:PAIRS], strict=True)
    others = [*own[1:], own[0]]
    ids = encode(tokenizer, lines)

    def english_after(contexts):
        return cost(
            model, tokenizer, [(f"{a}\nIn English:\n", b) for a, b in zip(contexts, translated, strict=True)]
        )

    return {
        "tokens": sum(map(len, ids)),
        "corrupted": sum(tokenizer.decode(row) != line for row, line in zip(ids, lines, strict=True)),
        "news ids": encode(tokenizer, english),
        "technical ids": encode(tokenizer, manuals),
        "bits": score(model, tokenizer, opening(lines)).bits_per_byte,
        "news": score(model, tokenizer, opening(english)).bits_per_byte,
        "technical": score(model, tokenizer, opening(manuals)).bits_per_byte,
        "copying": cost(model, tokenizer, [(f"{a}\n{b}\n", a) for a, b in zip(own, others, strict=True)]),
        "reading": english_after(others) - english_after(own),
        "parameters": model.num_parameters(),
    }
