"""Checking all of a tokenizer.json but its vocabulary, field by field, so that an error names the field."""

import json

from hf_ext.adapters.tokenizers import build_part
from hf_ext.spec import limits
from hf_ext.spec.stages import STAGES, Spec
from hf_ext.spec.vocabulary import Vocabulary


def check_version(spec: Spec) -> None:
    """Before all else, since another version may lay out any field otherwise."""
    if (version := spec.get("version", "1.0")) != "1.0":
        raise ValueError(
            f"the file has version {version!r:.20}, and hf-ext reads version '1.0', as tokenizers 0.x does. "
            "Use the tokenizer.json that it was converted from, or save it with tokenizers below 1.0"
        )


def checked(spec: Spec, vocabulary: Vocabulary) -> Spec:
    """With each stage as the library writes it: it reads several spellings, and we then need only one."""
    model = {key: value for key, value in vocabulary.model.items() if key not in ("vocab", "merges")}
    limits.check_nesting(model, "model")
    if vocabulary.kind == "BPE":
        build_part(model=model | {"vocab": {}, "merges": []})
    stages = {}
    for field in sorted(spec.keys() - {"model"}):
        limits.check_nesting(spec[field], field)
        if field == "added_tokens":
            _check_added_tokens(spec[field])
        part = build_part(**{field: spec[field]})
        if field in STAGES:
            stages[field] = json.loads(part.to_str())[field]
    return spec | stages


def _check_added_tokens(tokens: object) -> None:
    """What has to hold before the library builds its matcher for them. It checks the rest."""
    if not isinstance(tokens, list) or not all(isinstance(token, dict) for token in tokens):
        raise ValueError("added_tokens must be a list of objects")
    contents = (str(token.get("content")) for token in tokens)
    limits.check_token_length(max(contents, key=len, default=""), "added_tokens")
