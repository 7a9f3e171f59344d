"""Run as a script: what AutoTokenizer makes of a folder or a repository, without hf_ext and then with it.

Importing hf_ext changes AutoTokenizer for good, so only a new process can show what others will get.
"""

import json
import sys
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from typing import Any


def observe(name: str, revision: str | None, texts: list[str], with_plugin: bool) -> dict[str, Any]:
    from transformers import AutoTokenizer

    load = partial(AutoTokenizer.from_pretrained, name, revision=revision, trust_remote_code=False)
    try:
        stock = load()
        seen: dict[str, Any] = {"class": type(stock).__name__, "ids": [_ids(stock, text) for text in texts]}
        if hasattr(stock, "backend_tokenizer"):
            spec = json.loads(stock.backend_tokenizer.to_str())
            seen["stages"] = {key: spec[key] for key in ("normalizer", "pre_tokenizer", "post_processor")}
        if with_plugin:
            import_module("hf_ext")
            seen["plugin_class"] = type(load()).__name__
    except Exception as error:  # whatever goes wrong in there is the finding
        return {"error": f"{type(error).__name__}: {error}"}
    return seen


def _ids(tokenizer: Any, text: str) -> list[int] | None:
    try:
        return tokenizer(text)["input_ids"]
    except Exception:  # a vocabulary without an unknown token refuses some texts
        return None


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        answer = observe(**json.load(sys.stdin))
    json.dump(answer, sys.stdout)
