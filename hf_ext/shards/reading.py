"""A folder of shards as one long run of ids, through memory maps."""

import json
import os
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hf_ext.shards.writing import FORMAT, MANIFEST

_OPEN_SHARDS = 32  # each map holds a file descriptor, and a process may have as few as 256


class Run(NamedTuple):
    ids: NDArray[np.int64]
    starts: NDArray[np.bool_]  # whether a document starts at this id
    mask: NDArray[np.bool_]  # whether it is to be learned: all of a text, and the replies of a chat


class Shards:
    """`Shards("shards").read(0, 1024)`. It refuses a folder that is not whole."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        manifest = _read_manifest(Path(folder))
        try:
            self._listed = manifest["shards"]
            self._firsts = [0, *accumulate(shard["tokens"] for shard in self._listed)]
            self.tokens: int = manifest["tokens"]
            if self.tokens != self._firsts[-1]:
                raise self._not_whole(f"{MANIFEST} counts {self.tokens} tokens, and lists {self._firsts[-1]}")
            for index in range(len(self._listed)):
                self._open(index)
        except (KeyError, TypeError) as error:
            raise self._not_whole(f"{MANIFEST} is malformed ({error!r})") from None
        self._opened = lru_cache(_OPEN_SHARDS)(self._open)

    def __getstate__(self) -> dict[str, Any]:
        """Without the maps, which would be pickled as all that they hold."""
        return vars(self) | {"_opened": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _opened=lru_cache(_OPEN_SHARDS)(self._open))

    def read(self, start: int, length: int) -> Run:
        run = Run(np.empty(length, np.int64), np.zeros(length, np.bool_), np.ones(length, np.bool_))
        done = 0
        while done < length:
            index = bisect_right(self._firsts, start + done) - 1
            arrays, first = self._opened(index), start + done - self._firsts[index]
            last = min(first + length - done, len(arrays["ids"]))
            part = slice(done, done + last - first)
            run.ids[part] = arrays["ids"][first:last]
            if "mask" in arrays:
                run.mask[part] = arrays["mask"][first:last]
            low, high = np.searchsorted(arrays["bounds"], (first, last))
            run.starts[part][arrays["bounds"][low:high] - first] = True
            done = part.stop
        return run

    def _open(self, index: int) -> dict[str, NDArray[Any]]:
        shard, arrays = self._listed[index], {}
        sizes = {"ids": shard["tokens"], "bounds": shard["documents"] + 1}
        for kind, size in (sizes | ({"mask": shard["tokens"]} if "mask" in shard else {})).items():
            try:
                arrays[kind] = np.asarray(np.lib.format.open_memmap(self.folder / shard[kind], "r"))
            except FileNotFoundError:
                raise self._not_whole(f"{shard[kind]} is missing", FileNotFoundError) from None
            except ValueError as error:
                raise self._not_whole(f"{shard[kind]} is cut short or damaged ({error})") from None
            if arrays[kind].shape != (size,) or arrays[kind].dtype.kind not in "bui":
                found = f"{arrays[kind].size} values of {arrays[kind].dtype}"
                raise self._not_whole(f"{shard[kind]} holds {found}, but {MANIFEST} lists {size} integers")
        if (arrays["bounds"][0], arrays["bounds"][-1]) != (0, shard["tokens"]):
            raise self._not_whole(f"{shard['bounds']} does not belong to {shard['ids']}")
        return arrays

    def _not_whole(self, reason: str, kind: type[Exception] = ValueError) -> Exception:
        return kind(f"{self.folder}: the shards are not whole: {reason}; copy or encode them again")


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder}: no such folder; `hf-ext encode -o` writes one")
    if not path.exists():
        spread = any(folder.glob("[0-9]*-of-[0-9]*"))
        advice = "call hf_ext.datatrove.merge_shards first" if spread else "`hf-ext encode -o` writes it last"
        raise FileNotFoundError(
            f"{folder}: it has no {MANIFEST}, so it is not a whole set of shards; {advice}"
        )
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        version = manifest["version"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path}: not a manifest of shards ({error}); copy or encode them again") from None
    if version != FORMAT:
        raise ValueError(
            f"{path}: it has version {version!r}, and this hf-ext reads {FORMAT}; upgrade hf-ext"
        )
    return manifest
