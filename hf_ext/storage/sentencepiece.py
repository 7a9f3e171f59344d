"""Checking a pipeline that a stock class built from a SentencePiece model against that model itself.

A class knows the settings of its own family's files, and applies them to any file that it is given.
"""

import unicodedata
from pathlib import Path
from typing import Any

from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions
from hf_ext.spec.wrapping import adds_prefix_space
from hf_ext.storage import files

_SAMPLED_PIECES = 2000
_RARE = "⛵"  # in few vocabularies, so it shows whether bytes or the unknown token stand in


def is_model(data: bytes) -> bool:
    """SentencePiece's format opens with this byte. tiktoken's, which has the same suffix, is text."""
    return data.startswith(b"\n")


def load(path: Path) -> Any:
    """transformers takes whatever it cannot read for tiktoken's format, and would ask for that package."""
    from transformers.utils import is_protobuf_available, is_sentencepiece_available

    if not (is_sentencepiece_available() and is_protobuf_available()):
        raise ImportError(f"{path}: reading a SentencePiece model needs `pip install sentencepiece protobuf`")
    from sentencepiece import SentencePieceProcessor

    try:
        return SentencePieceProcessor(model_proto=files.read_bytes(path))
    except RuntimeError:
        raise ValueError(f"{path}: not a whole SentencePiece model; download or copy it again") from None


def check_agreement(path: Path, engine: Engine, class_name: str, prefix_is_chosen: bool) -> None:
    """Compares tokens, as some classes shift the ids, on text that no class's own normalizing changes."""
    if path.suffix != ".model" or not is_model(files.read_bytes(path)):
        return
    model = load(path)
    if prefix_is_chosen:
        model.override_normalizer_spec(add_dummy_prefix=adds_prefix_space(engine.spec))
    step = len(model) // _SAMPLED_PIECES + 1
    pieces = (model.id_to_piece(id_).strip("▁") for id_ in range(0, len(model), step))
    words = [w for w in pieces if w.isalpha() and w == unicodedata.normalize("NFKD", w.lower())]
    # Longer words, made of two pieces, tell BPE from Unigram.
    texts = [f"{a} {b}{a} {b}" for a, b in zip(words, reversed(words), strict=True)] + [
        f"{w} {_RARE}" for w in words[:1]
    ]
    rows = engine.encode(tuple(texts), EncodeOptions(add_special_tokens=False, missing_bytes="ignore"))[0]
    for text, ids in zip(texts, rows["input_ids"], strict=True):
        expected, found = model.id_to_piece(model.encode(text)), list(map(engine.id_to_token, ids))
        # The same pieces in another order are a tie, which rounding decides.
        if sorted(found, key=str) != sorted(expected, key=str):
            raise ValueError(
                f"{path}: {class_name} does not follow this model's settings: it cuts {text!r} into {found}, "
                f"and sentencepiece into {expected}. Name another tokenizer_class, or convert it to a "
                "tokenizer.json"
            )
