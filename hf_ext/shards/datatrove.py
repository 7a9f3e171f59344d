"""Steps for datatrove, whose local, Slurm and Ray executors spread counting and encoding over machines.

Each task writes its own part into a folder that all the machines share. A task that is run again replaces it.
"""

import gzip
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from datatrove.data import Document
from datatrove.pipeline.base import PipelineStep

from hf_ext.core.text.patterns import Pattern
from hf_ext.core.text.pretokenizer import Pretokenizer
from hf_ext.core.train.counting import count_words
from hf_ext.corpus.documents import check_text
from hf_ext.engine.lost_text import check_policy
from hf_ext.engine.options import EncodeOptions
from hf_ext.shards import writing
from hf_ext.shards.encoding import DocumentEncoder
from hf_ext.spec.added import added_token
from hf_ext.storage import settings
from hf_ext.storage.staging import staged
from hf_ext.training import from_scratch

_COUNTS = "counts.json.gz"


class PartWriter(PipelineStep):
    """Ends a pipeline: it takes every document, and passes none on."""

    type = "hf-ext"

    def __init__(self, output_folder: str | os.PathLike[str]) -> None:
        super().__init__()
        if "://" in os.fspath(output_folder):
            raise ValueError(
                f"{output_folder}: the output is a path that every machine has mounted, not a URL"
            )
        self.output_folder = Path(output_folder).absolute()

    def run(self, data: Iterable[Document], rank: int = 0, world_size: int = 1) -> None:
        part = self.output_folder / _part_name(rank, world_size)
        unfinished = part.with_suffix(".unfinished")
        for folder in filter(Path.exists, (unfinished, part)):
            shutil.rmtree(folder)
        unfinished.mkdir(parents=True)
        with self.track_time():
            self._write(self._checked(data), unfinished)
        unfinished.rename(part)

    def _checked(self, documents: Iterable[Document]) -> Iterator[Document]:
        for document in documents:
            self.stat_update("documents")
            check_text(document.text, f"document {document.id}")
            yield document

    def _write(self, documents: Iterator[Document], folder: Path) -> None:
        raise NotImplementedError


class CountWords(PartWriter):
    """`CountWords("counts")`, then `ByteBPETokenizer.train(merge_counts("counts"), 32000)`.

    `kind` is "byte-bpe" or "bpe". Give it the `pattern`, `special_tokens` and roles (`eos_token` and so on)
    that `train` will get. For `train_more`, name that byte-level `tokenizer` in place of them all.
    """

    name = "Count words"

    def __init__(
        self,
        output_folder: str | os.PathLike[str],
        kind: str = "byte-bpe",
        *,
        pattern: str | None = None,
        special_tokens: Iterable[str] = (),
        tokenizer: str | os.PathLike[str] | None = None,
        **roles: Any,
    ) -> None:
        super().__init__(output_folder)
        if kind not in ("byte-bpe", "bpe"):
            raise ValueError(f'kind is {kind!r}, but only "byte-bpe" and "bpe" train from counts of words')
        if pattern is not None and (kind == "bpe" or pattern not in from_scratch.PATTERNS):
            raise ValueError(
                f"pattern is {pattern!r}; byte-bpe alone takes one: {', '.join(from_scratch.PATTERNS)}"
            )
        if isinstance(special_tokens, str):
            raise TypeError("special_tokens is a list of str; for one, pass [token]")
        if tokenizer is not None and (kind == "bpe" or pattern or special_tokens or roles):
            raise ValueError("a tokenizer brings its own pattern and special tokens, so pass it alone")
        roles = ({"unk_token": from_scratch.UNK} if kind == "bpe" else {}) | roles
        self.special_tokens = from_scratch.Request(extra_tokens=tuple(special_tokens), **roles).special
        self.pattern = Pattern.WHITESPACE if kind == "bpe" else from_scratch.PATTERNS[pattern or "gpt2"]
        self.tokenizer = tokenizer

    def _write(self, documents: Iterator[Document], folder: Path) -> None:
        counts = count_words((document.text for document in documents), self._pretokenizer()).as_dict()
        with gzip.open(folder / _COUNTS, "wt", 1, "utf-8") as file:
            file.write(
                json.dumps({word.decode(): count for word, count in counts.items()}, ensure_ascii=False)
            )

    def _pretokenizer(self) -> Pretokenizer:
        if self.tokenizer is None:
            added = [added_token(token, True) | {"id": id_} for id_, token in enumerate(self.special_tokens)]
            return Pretokenizer(self.pattern, added_tokens=added)
        engine, _ = settings.load(self.tokenizer)
        if engine.byte_level_splitter is None:
            raise ValueError(f"{self.tokenizer}: the C core cannot count its words: {engine.reason}")
        return engine.byte_level_splitter


class EncodeShards(PartWriter):
    """`EncodeShards("shards", "my-tokenizer")`, then `merge_shards("shards")`.

    Each task loads the tokenizer, a folder or a Hub name, so an earlier job may still have to train it.
    """

    name = "Encode shards"

    def __init__(
        self,
        output_folder: str | os.PathLike[str],
        tokenizer: str | os.PathLike[str],
        *,
        add_special_tokens: bool = True,
        append_eos: bool | None = None,
        shard_tokens: int = writing.SHARD_TOKENS,
        split_special_tokens: bool = True,
        missing_bytes: str = "raise",
    ) -> None:
        super().__init__(output_folder)
        if not isinstance(shard_tokens, int) or shard_tokens < 1:
            raise ValueError(f"shard_tokens must be a whole number, 1 or more, not {shard_tokens!r}")
        self.tokenizer, self.shard_tokens = os.fspath(tokenizer), shard_tokens
        self.add_special_tokens, self.append_eos = add_special_tokens, append_eos
        self.split_special_tokens, self.missing_bytes = split_special_tokens, check_policy(missing_bytes)

    def _write(self, documents: Iterator[Document], folder: Path) -> None:
        options = EncodeOptions(
            (), self.add_special_tokens, self.split_special_tokens, missing_bytes=self.missing_bytes
        )
        encoder = DocumentEncoder.load(self.tokenizer, options, self.append_eos)
        texts = (document.text for document in documents)
        # With more tasks than files, some get no document, and their parts stay empty.
        if (first := next(texts, None)) is not None:
            writing.write_shards(encoder, chain([first], texts), folder, self.shard_tokens)


def merge_counts(folder: str | os.PathLike[str]) -> dict[str, int]:
    """The sum of what the tasks of `CountWords` counted, for `train` or `train_more`."""
    counts: Counter[str] = Counter()
    for part in finished_parts(Path(folder)):
        counts.update(json.loads(gzip.decompress((part / _COUNTS).read_bytes())))
    return dict(counts)


def merge_shards(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """Writes and returns one manifest of all that `EncodeShards` wrote, like that of `hf-ext encode -o`."""
    paths = (part / writing.MANIFEST for part in finished_parts(Path(folder)))
    manifests = {path.parent.name: json.loads(path.read_bytes()) for path in paths if path.exists()}
    if not manifests:
        raise ValueError(f"{folder}: no task encoded any document")
    listed = [
        shard | {kind: f"{part}/{shard[kind]}" for kind in ("ids", "bounds")}
        for part, manifest in manifests.items()
        for shard in manifest["shards"]
    ]
    with staged(Path(folder)) as stage:
        return writing.publish_manifest(stage, next(iter(manifests.values()))["dtype"], listed)


def _part_name(rank: int, tasks: int) -> str:
    return f"{rank:05}-of-{tasks:05}"


def finished_parts(folder: Path) -> list[Path]:
    """Every task's part. One that is missing, or left by another run, would change the result unseen."""
    sizes = {
        int(match[1]) for path in folder.iterdir() if (match := re.fullmatch(r"\d+-of-(\d+)", path.name))
    }
    if not sizes:
        raise FileNotFoundError(f"{folder}: no task has finished")
    if len(sizes) > 1:
        raise ValueError(
            f"{folder}: it mixes runs of {sorted(sizes)} tasks; give each run a folder of its own"
        )
    (tasks,) = sizes
    parts = [folder / _part_name(rank, tasks) for rank in range(tasks)]
    if missing := [rank for rank, part in enumerate(parts) if not part.exists()]:
        raise FileNotFoundError(
            f"{folder}: {len(missing)} of {tasks} tasks have not finished, first task {missing[0]}; "
            "run the executor again, which skips the others"
        )
    return parts
