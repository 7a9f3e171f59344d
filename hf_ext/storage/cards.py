"""Model cards: writing them from templates/cards, and telling ours from a user's own."""

import hashlib
import re
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from hf_ext.corpus.documents import Source, batches, read_documents

CARD_FILE = "README.md"
TOKENIZER, TABLE, MODEL = 1, 2, 3
_SUBJECTS = {"tokenizer": TOKENIZER, "embeddings": TABLE}
_SAMPLE_CHARACTERS = 1 << 20
_SEAL = "\n<!-- hf-ext replaces this card on the next upload, unless it has been edited. {} -->\n"


def write_card(
    folder: Path, template: str, repo_id: str | None, metadata: dict[str, Any], **facts: Any
) -> None:
    """Writes README.md, unless one that must stay is there. `metadata`, with a first tag, is its header."""
    from huggingface_hub import ModelCardData

    path = folder / CARD_FILE
    if path.exists() and not may_replace(path, _SUBJECTS.get(metadata["tags"][0], MODEL)):
        return
    environment = jinja2.Environment(
        finalize=_as_text, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = lambda value, digits=0: _Verbatim(f"{value:,.{digits}f}")
    source = (files("hf_ext.templates") / "cards" / template).read_text("utf-8")
    # The Hub's own check of the name has left nothing in it that could end a code block.
    repo = _Verbatim(repo_id if repo_id and "/" in repo_id else "NAME_OF_THIS_REPOSITORY")
    body = environment.from_string(source).render(facts, repo=repo)
    metadata = (
        {"library_name": "transformers"} | metadata | {"tags": ["hf-ext", *(metadata.get("tags") or ())]}
    )
    card = f"---\n{ModelCardData(**metadata).to_yaml()}\n---\n\n{body}\n"
    path.write_bytes(_sealed(card.encode()))


def subject_of(path: Path) -> int:
    """What a card of ours is about, by its tags. 0 if a person wrote or edited it."""
    card = path.read_bytes().replace(b"\r\n", b"\n")
    if card != _sealed(card[: -len(_sealed(b""))]):
        return 0
    own_tag = re.search(r"^- hf-ext\n- (.+)", card.decode(), re.MULTILINE)
    return _SUBJECTS.get(own_tag[1] if own_tag else "", MODEL)


def may_replace(path: Path, subject: int) -> bool:
    """A card of ours gives way only to one that covers as much: a model's says more than its tokenizer's."""
    return 0 < subject_of(path) <= subject


def write_tokenizer_card(
    folder: Path,
    tokenizer: Any,
    repo_id: str,
    sample: Iterable[str] = (),
    tags: list[str] | None = None,
) -> None:
    """The card says how well the tokenizer packs the texts of `sample`, if there are any."""
    texts = list(sample)
    write_card(
        folder,
        "tokenizer.md",
        repo_id,
        {"tags": ["tokenizer", *(tags or ())]},
        kind=type(tokenizer).__name__,
        tokenizer=tokenizer,
        sample_bytes=sum(len(text.encode()) for text in texts),
        sample_tokens=len(tokenizer.encode_flat(texts, add_special_tokens=False).ids) if texts else 0,
    )


def sample_of(source: Source, field: str | None = None) -> tuple[str, ...]:
    """The first documents of a corpus, about a million characters."""
    return next(batches(read_documents(source, field), _SAMPLE_CHARACTERS), ())


class _Verbatim(str):
    """Goes into the page as it is."""


def _as_text(value: object) -> str:
    """Spelled so that Markdown shows it, and obeys none of it."""
    if isinstance(value, _Verbatim):
        return value
    visible = "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(value))
    return re.sub(r"[!#$&*<>@\[\\\]_`|~]|:(?! )", r"\\\g<0>", visible)


def _sealed(card: bytes) -> bytes:
    return card + _SEAL.format(hashlib.sha256(card).hexdigest()[:16]).encode()
