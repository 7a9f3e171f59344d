"""Finds the scripts that a trimmed vocabulary has lost, and shows what their text now turns into."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Mapping

from hf_ext.engine.engine import Engine
from hf_ext.refit.choose.scripts import Writing, scripts_in
from hf_ext.refit.choose.usage import BARE
from hf_ext.refit.trim_report import DroppedScript
from hf_ext.reports.wording import token_labels

_EXAMPLE_LETTERS = 4


def dropped_scripts(
    texts: Mapping[int, bytes], kept: Container[int], writing: Writing, trimmed: Engine
) -> list[DroppedScript]:
    """Those that lost most tokens first. `texts` and `kept` are by old id."""
    by_script: dict[str, dict[int, str]] = defaultdict(dict)
    for id_, data in texts.items():
        text = data.decode(errors="ignore").strip()
        for script in scripts_in(text).difference(writing.scripts):
            by_script[script][id_] = text

    found = []
    for script, tokens in by_script.items():
        if lost := [text for id_, text in tokens.items() if id_ not in kept]:
            example = max(lost, key=_clearness)
            becomes = token_labels(trimmed, trimmed.encode_flat((example,), BARE).ids.tolist())
            share = writing.shares.get(script, 0.0)
            found.append(DroppedScript(script, len(lost), len(tokens) - len(lost), share, example, becomes))
    return sorted(found, key=lambda script: (-script.tokens_dropped, script.name))


def _clearness(text: str) -> tuple[int, bool, int]:
    return -len(scripts_in(text)), text.isalpha(), min(len(text), _EXAMPLE_LETTERS)
