"""Makes transformers honour position_ids that start again, in the two usual calls where it would not.

It keeps packed documents apart only without an attention mask and a cache. But a model makes a cache unless
told otherwise, and `Trainer`, given a tokenizer, adds a mask of ones. Neither says anything, and with either
each document would see those before it, in silence.
"""

import inspect
import warnings
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from wrapt import register_post_import_hook

_PREPARE = "_preprocess_mask_arguments"


@cache
def keep_packed_documents_apart() -> None:
    """For the whole process. A call whose positions do not start again runs as before."""
    register_post_import_hook(_wrap, "transformers.masking_utils")


def _wrap(module: Any) -> None:
    prepare = getattr(module, _PREPARE, lambda: None)
    signature = inspect.signature(prepare)
    cache_name = "cache" if "cache" in signature.parameters else "past_key_values"
    if {"attention_mask", "position_ids", cache_name} <= signature.parameters.keys():
        setattr(module, _PREPARE, _with_documents(prepare, list(signature.parameters), cache_name))
    else:
        warnings.warn(
            "this release of transformers may keep packed documents apart only in calls with "
            "use_cache=False and no attention_mask",
            stacklevel=2,
        )


def _with_documents(prepare: Callable[..., Any], names: list[str], cache_name: str) -> Any:
    import torch

    @wraps(prepare)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(names, args, strict=False)) | kwargs
        done, ready_mask, documents, *sizes = prepare(**given)
        positions, mask = given["position_ids"], given["attention_mask"]
        if not done and documents is None and _is_first_pass(positions, mask, given[cache_name]):
            starts = positions[:, 1:] == 0
            if mask is not None:
                starts = starts & (mask[:, 1:] * mask[:, :-1]).to(starts)  # padding also has position 0
            # A compiled graph cannot branch on values. Elsewhere, no mask at all is the quicker way.
            if torch.compiler.is_compiling() or starts.any():
                rows = len(given[names[1]])  # of the input vectors; the positions may have one for all
                documents = torch.nn.functional.pad(starts.cumsum(1), (1, 0)).expand(rows, -1)
        return done, ready_mask, documents, *sizes

    return wrapper


def _is_first_pass(positions: Any, mask: Any, held: Any) -> bool:
    """Whether there is a key for each position, and no other."""
    if positions is None or positions.ndim != 2 or positions.shape[1] < 2:
        return False
    # A static cache, which is the kind that compiles, has keys for more places than the input.
    if held is not None and (getattr(held, "is_compileable", True) or held.get_seq_length()):
        return False
    return mask is None or (len(mask.shape) == 2 and mask.shape[1] == positions.shape[1])
