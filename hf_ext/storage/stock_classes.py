"""transformers' own tokenizer classes: finding one, and what it does beyond building a pipeline.

transformers takes seconds to import, so each function imports it, and a plain tokenizer.json needs none.
"""

import copy
import inspect
from collections.abc import Container
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import Any

# What these do ends up in the pipeline.
_BUILDERS = frozenset(("__init__", "convert_from_spm_model", "convert_to_native_format"))
# T5's, which read an attribute that transformers 5 no longer has, and so can only raise.
_DEFUNCT = frozenset(("get_sentinel_tokens", "get_sentinel_token_ids"))
_GENERIC = ("PreTrainedTokenizer", "PythonBackend", "BloomTokenizer", "MistralCommonBackend")


def class_named(name: str) -> Any:
    """None if transformers has no such tokenizer. The names of release 4 count too."""
    import transformers

    name = name.removesuffix("Fast")
    found = getattr(transformers, "TokenizersBackend" if name in _GENERIC else name, None)
    if getattr(found, "is_dummy", False):  # it stands in for a class that needs a missing package
        return found if "Tokenizer" in name else None
    return (
        found if inspect.isclass(found) and issubclass(found, transformers.PreTrainedTokenizerBase) else None
    )


def class_of_model(model_type: str) -> str | None:
    """The name of AutoTokenizer's class for a model whose files name none."""
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

    return TOKENIZER_MAPPING_NAMES.get(model_type)


def class_beside_model(model_type: str) -> str | None:
    """`class_of_model`, if the model brings its own class. It spares importing AutoTokenizer and torch."""
    with suppress(ImportError):
        if (package := model_type.replace("-", "_")).isidentifier():
            names = dir(import_module(f"transformers.models.{package}"))
            return min((name for name in names if name.endswith("Tokenizer")), key=len, default=None)
    return None


def runs_in_python(cls: Any) -> bool:
    from transformers import TokenizersBackend

    return not issubclass(cls, TokenizersBackend)


def own_logic(cls: Any) -> str | None:
    """What the class does that a tokenizer.json cannot hold, such as "defines decode, normalize"."""
    from transformers import TokenizersBackend

    if runs_in_python(cls):
        return "does not run on the tokenizers library"
    names = {
        name
        for base in cls.__mro__
        if base not in TokenizersBackend.__mro__
        for name, value in vars(base).items()
        # A property that overrides nothing only shows a setting.
        if (
            hasattr(TokenizersBackend, name)
            if isinstance(value, property | cached_property) or name.startswith("__annotate")
            else inspect.isroutine(value)
        )
    }
    listed = sorted(names - _BUILDERS - _DEFUNCT, key=lambda name: (name.startswith("_"), name))
    if not listed:
        return None
    return f"defines {', '.join(listed[:4])}" + (f" and {len(listed) - 4} more" if listed[4:] else "")


def defaults_of(cls: Any, spec: dict[str, Any], added: Container[str]) -> dict[str, Any]:
    """The settings that the class has where a folder's config is silent. Special tokens must be `added`."""
    if getattr(cls, "is_dummy", False):
        return {}
    settings = {key: getattr(cls, key) for key in ("model_input_names", "padding_side", "truncation_side")}
    for step in ("padding", "truncation"):
        if direction := (spec.get(step) or {}).get("direction"):
            settings[f"{step}_side"] = direction.lower()
    for name, parameter in inspect.signature(cls.__init__).parameters.items():
        if name.endswith("_token") and str(parameter.default) in added:
            settings[name] = str(parameter.default)
    return copy.deepcopy(settings)


def parameters(cls: Any) -> set[str]:
    """The arguments that the class's constructors name."""
    constructors = (vars(base)["__init__"] for base in cls.__mro__[:-1] if "__init__" in vars(base))
    named = {name for init in constructors for name in inspect.signature(init).parameters}
    # TokenizersBackend takes the last one out of its **kwargs.
    return named - {"self", "args", "kwargs"} | {"fix_mistral_regex"}


def parameters_of_any() -> set[str]:
    from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES

    classes = map(class_named, filter(None, set(TOKENIZER_MAPPING_NAMES.values())))
    return set().union(*map(parameters, filter(None, classes)))
