"""`backend_tokenizer`: lending a `tokenizers.Tokenizer`, and noticing what the borrower changes in it.

That class cannot be subclassed and reports no edit. So once it is lent, each use of the engine first compares
its stages and its model with what they were, which takes a few microseconds. The vocabulary and the added
tokens are too large for that, so the methods that change them are wrapped on the lent object, and counted.
"""

import ctypes
import json
from dataclasses import dataclass, field
from typing import Any

import tokenizers
from tokenizers import normalizers

from hf_ext.adapters.tokenizers import as_value_error, build, set_scores
from hf_ext.engine.engine import Engine
from hf_ext.forks import Lock
from hf_ext.spec.added import added_token
from hf_ext.spec.stages import STAGES

# A change reads the engine and then replaces it, so two at once would lose one.
CHANGES = Lock()

_MODEL_SETTINGS = (
    "byte_fallback",
    "continuing_subword_prefix",
    "dropout",
    "end_of_word_suffix",
    "fuse_unk",
    "ignore_merges",
    "max_input_chars_per_word",
    "unk_token",
)
_ADDING, _TRAINING = ("add_special_tokens", "add_tokens"), ("train", "train_from_iterator")
_UNWRITABLE = "backend_tokenizer holds a step that a tokenizer.json cannot, so hf-ext cannot run it: "


class EngineSlot:
    """A tokenizer's engine, with every edit to its backend applied."""

    def __get__(self, tokenizer: Any, owner: Any = None) -> Engine:
        held = self if tokenizer is None else tokenizer.__dict__["_engine"]
        return held.current() if type(held) is _Loan else held  # type: ignore[return-value]

    def __set__(self, tokenizer: Any, engine: Engine) -> None:
        if type(held := vars(tokenizer).get("_engine")) is _Loan:
            held.engine = engine
        else:
            vars(tokenizer)["_engine"] = engine


def lend(tokenizer: Any) -> tokenizers.Tokenizer:
    """The tokenizer's own backend: always the same object, and now up to date."""
    with CHANGES.held:
        if type(held := vars(tokenizer)["_engine"]) is not _Loan:
            backend = build(held.spec, held.vocabulary.exact_scores)
            if tokenizer._file_truncation:
                _overwrite(backend, held)
            held = vars(tokenizer)["_engine"] = _Loan(held, backend)
        return held.backend()


class FileTruncation(list[bool]):
    """Not empty while the backend cuts as tokenizer.json says, which stock does until the first call.

    Pickles and hashes see it empty, so that the first call changes no fingerprint.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return FileTruncation, ()


def drop_file_truncation(tokenizer: Any) -> None:
    with CHANGES.held:
        tokenizer._file_truncation.clear()
        if type(held := vars(tokenizer)["_engine"]) is _Loan:
            held.backend().no_truncation()
            held.backend().no_padding()


def state_of(backend: tokenizers.Tokenizer) -> object:
    """Equal to an earlier state unless a stage, the model or an added token has changed. It wraps nothing."""
    return _parts(backend), backend.get_added_tokens_decoder()


class Counted:
    """A method of a lent backend, which counts its calls."""

    def __init__(self, method: Any) -> None:
        self._method, self.calls = method, 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._method(*args, **kwargs)
        finally:
            self.calls += 1


def adopt(tokenizer: Any, backend: tokenizers.Tokenizer) -> None:
    with as_value_error(_UNWRITABLE):
        spec = json.loads(backend.to_str())
    with CHANGES.held:
        vars(tokenizer)["_engine"] = _Loan(Engine(spec, exact_scores=True), backend)


class _Loan:
    """Stands in the engine's place, and pickles as the engine, so that lending changes no fingerprint."""

    _shown: Engine  # the engine that the backend is equal to
    _parts: dict[str, Any]  # these three are the backend's state when it was last looked at
    _additions: int
    _added: dict[int, tokenizers.AddedToken]

    def __init__(self, engine: Engine, backend: tokenizers.Tokenizer) -> None:
        self.engine, self._backend = engine, backend
        for name in (*_ADDING, *_TRAINING):
            if not isinstance(method := getattr(backend, name), Counted):
                setattr(backend, name, Counted(method))
        self._note(engine)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.current().__reduce__()

    def backend(self) -> tokenizers.Tokenizer:
        backend = self._backend
        try:
            engine = self.current()
        except ValueError:  # a bad edit, which the borrower may want to undo
            return backend
        if engine is not self._shown:
            padding, truncation = backend.padding, backend.truncation
            _overwrite(backend, engine)
            backend.enable_padding(**padding) if padding else backend.no_padding()
            backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
            self._note(engine)
        return backend

    def current(self) -> Engine:
        with CHANGES.held:
            parts, additions = _parts(self._backend), _calls(self._backend, _ADDING)
            if parts != self._parts or additions != self._additions:
                was_shown, added = self.engine is self._shown, self._backend.get_added_tokens_decoder()
                self.engine = self._edited(parts, added)
                self._parts, self._additions, self._added = parts, additions, added
                self._shown = self.engine if was_shown else self._shown
            return self.engine

    def _note(self, shown: Engine) -> None:
        self._shown, self._additions = shown, _calls(self._backend, _ADDING)
        self._parts, self._added = _parts(self._backend), self._backend.get_added_tokens_decoder()

    def _edited(self, parts: dict[str, Any], added: dict[int, tokenizers.AddedToken]) -> Engine:
        """Takes only what was edited, since the engine may have changed too."""
        engine = self.engine
        edits = {
            name: None if (part := getattr(self._backend, name)) is None else json.loads(part.__getstate__())
            for name in parts
            if parts[name] != self._parts[name]
        }
        if edits:
            vocabulary = None if "model" in edits else engine.vocabulary
            engine = Engine(engine.spec | edits, vocabulary, exact_scores=True)
        new = [
            added_token(**added[id_].__getstate__())
            for id_ in sorted(added)
            if added[id_] != self._added.get(id_)
        ]
        return engine.with_tokens(new, refuse_clashes=False) if new else engine


def _overwrite(backend: tokenizers.Tokenizer, engine: Engine) -> None:
    backend.__setstate__(json.dumps(engine.spec).encode())
    if engine.vocabulary.exact_scores:
        set_scores(backend, engine.spec["model"])


@dataclass(frozen=True)
class _Identity:
    """`backend.model` gives a new handle each time. Its bytes hold the address of the shared model."""

    handle: Any = field(compare=False)  # keeps that address from being used again
    contents: bytes

    @classmethod
    def of(cls, handle: Any) -> "_Identity":
        header = object.__basicsize__
        return cls(handle, ctypes.string_at(id(handle) + header, type(handle).__basicsize__ - header))


def _calls(backend: tokenizers.Tokenizer, names: tuple[str, ...]) -> int:
    return sum(getattr(vars(backend).get(name), "calls", 0) for name in names)


def _parts(backend: tokenizers.Tokenizer) -> dict[str, Any]:
    """What changes when a stage or the model does. Training changes a model in place."""
    model = backend.model
    settings = [getattr(model, name, None) for name in _MODEL_SETTINGS]
    parts = {
        "model": (_Identity.of(model), backend.get_vocab_size(False), _calls(backend, _TRAINING), settings)
    }
    try:
        return parts | {stage: _state(getattr(backend, stage)) for stage in STAGES}
    except Exception as error:  # the library raises no narrower kind
        raise ValueError(f"{_UNWRITABLE}{error}") from None


def _state(step: Any) -> Any:
    if isinstance(step, normalizers.Sequence):
        return [_state(step[at]) for at in range(len(step))]
    if isinstance(step, normalizers.Precompiled):  # it cannot be edited, and its state is 300 kB
        return step.normalize_str("Aﬁ\u00a0\t")
    return None if step is None else step.__getstate__()
