"""Compares the ids that the installed llama.cpp gives for an exported file with the tokenizer's own."""

import json
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from hf_ext.corpus.documents import batches
from hf_ext.engine.engine import Engine
from hf_ext.export.planning import Plan
from hf_ext.tokenizer.engines import engine_of

TOKENIZE = "llama-tokenize"
_BATCH = 1 << 18  # characters for one run of the program
_EXAMPLES, _EXAMPLE_TOKENS = 5, 8

AWKWARD_TEXTS = (
    "Hello, world! It's 3.14159, isn't it? WE'LL see: 1234567 + 89 = 1,234,656.",
    " A leading space, and a trailing one ",
    "Runs   of    spaces,\ttabs\t\tand\n\n\nblank lines\r\n  \n",
    "def f(x):\n    if x['k'] >= 0:  # camelCase, snake_case\n        return f\"{x}\\n\"\n",
    "<p><s>old</s> <b>new</b></p> https://example.com/a?b=c&d=%20",
    "Ação, coração, naïve, Ærø, Straße, İstanbul, Việt Nam, ÉCOLE",
    "Decomposed: cafe\u0301, n\u0303, a\u0323\u0302",
    "שלום עולם, מה נשמע? مرحبا بالعالم ٣٤٥",
    "בְּרֵאשִׁית בָּרָא, مُحَمَّد",
    "你好，世界！今天是2024年。こんにちは、カタカナ。",
    "안녕하세요, 세계",
    "Привет, МИР! Γειά σου Κόσμε",
    "नमस्ते दुनिया, สวัสดีชาวโลก",
    "😀 👨\u200d👩\u200d👧 🇧🇷 ✔\ufe0f ½ ² № “quotes” — … ﬁ Ａ",
    "No-break\xa0space, zero\u200bwidth, ideographic\u3000space",
)


@dataclass(frozen=True)
class Difference:
    """The tokens of one text, from the first one that differs."""

    ours: list[str]
    theirs: list[str]


@dataclass(frozen=True)
class Comparison:
    texts: int
    differing: int
    examples: list[Difference]  # of the first few texts that differ


def awkward_texts(plan: Plan) -> list[str]:
    """With one text that holds the first and last added tokens."""
    engine, rows = engine_of(plan.tokenizer), plan.config.vocab_size
    added = [text for text, token in engine.added.items() if token["id"] < rows]
    chosen = list(dict.fromkeys(added[1:4] + added[-3:]))
    return [*AWKWARD_TEXTS, *["".join(f"{token}word {token} " for token in chosen) + "end"] * bool(chosen)]


def compare(file: Path, plan: Plan, texts: Iterable[str]) -> Comparison:
    engine = engine_of(plan.tokenizer)
    count = differing = 0
    examples: list[Difference] = []
    for batch in batches(texts, _BATCH):
        expected = engine.backend.encode_batch_fast(list(batch), add_special_tokens=False)
        for ours, theirs in zip((row.ids for row in expected), _llama_ids(file, plan, batch), strict=True):
            count += 1
            differing += ours != theirs
            if ours != theirs and len(examples) < _EXAMPLES:
                start = next(at for at, (a, b) in enumerate(zip_longest(ours, theirs)) if a != b)
                shown = (ids[start : start + _EXAMPLE_TOKENS] for ids in (ours, theirs))
                examples.append(Difference(*([_readable(engine, id_) for id_ in ids] for ids in shown)))
    return Comparison(count, differing, examples)


def _llama_ids(file: Path, plan: Plan, texts: Sequence[str]) -> Iterator[list[int]]:
    """llama.cpp's ids of each text, without the special tokens around it.

    The program takes one text a run. It tokenizes the parts between special tokens independently, so the
    texts are joined by one that none of them holds.
    """
    engine, rows = engine_of(plan.tokenizer), plan.config.vocab_size
    candidates = (id_ for id_ in sorted(engine.special_ids - {engine.vocabulary.unknown_id}) if id_ < rows)
    whole = "\n".join(texts)
    separator = next((id_ for id_ in candidates if str(engine.id_to_token(id_)) not in whole), None)
    if len(texts) == 1:
        yield _run(file, plan, texts[0])
    elif separator is None:
        for half in (texts[: len(texts) // 2], texts[len(texts) // 2 :]):
            yield from _llama_ids(file, plan, half)
    else:
        ids = _run(file, plan, str(engine.id_to_token(separator)).join(texts))
        cuts = [at for at, id_ in enumerate(ids) if id_ == separator]
        if len(cuts) != len(texts) - 1:
            raise ChildProcessError(f"{TOKENIZE} does not treat special tokens as the tokenizer does")
        yield from (ids[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(ids)], strict=True))


def _run(file: Path, plan: Plan, text: str) -> list[int]:
    command = [TOKENIZE, "--model", str(file), "--stdin", "--no-escape", "--ids"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    if done.returncode:
        log = done.stderr.decode(errors="replace").strip().splitlines()
        reason = next((line for line in log if "error" in line.lower()), "".join(log[-1:]))
        raise ChildProcessError(f"{TOKENIZE} ended with status {done.returncode}: {reason}")
    ids: list[int] = json.loads(done.stdout.splitlines()[-1])
    fields = plan.header.fields
    if not fields["add_bos_token"]:  # the program then leaves out the closing token too
        return ids
    after = [fields["eos_token_id"]] * (fields["add_eos_token"] or fields["tokenizer_model"] == "bert")
    if ids[:1] + ids[len(ids) - len(after) :] != [fields["bos_token_id"], *after]:
        raise ChildProcessError(f"{TOKENIZE} puts other special tokens around a text than the tokenizer does")
    return ids[1 : len(ids) - len(after)]


def _readable(engine: Engine, id_: int) -> str:
    token = engine.id_to_token(id_) or f"[PAD{id_}]"
    if token in engine.added or not engine.spelling.byte_level:
        return token
    return engine.spelling.text_bytes(token).decode(errors="backslashreplace")
