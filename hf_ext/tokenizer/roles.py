"""Special-token attributes such as `eos_token` (roles, for short), and the post-processor's use of them."""

import warnings
from collections.abc import Mapping
from typing import Any

import tokenizers

from hf_ext.adapters.transformers import restore_roles, roles_of
from hf_ext.engine.engine import Engine
from hf_ext.spec.added import added_token
from hf_ext.spec.stages import steps
from hf_ext.spec.wrapping import Side, Wrapping, adds_prefix_space, with_prefix_space
from hf_ext.storage.settings import with_special

# The roles that a post-processor writes, and on which side of a text.
WRAPPED_ROLES: dict[str, tuple[Side, ...]] = {
    "bos_token": ("before",),
    "eos_token": ("after",),
    "cls_token": ("before", "after"),
    "sep_token": ("before", "after"),
}


def wrapped(engine: Engine, first: list[int], second: list[int] | None = None) -> list[tuple[int, int, int]]:
    """The id, type id and special flag of each position, once the file's post-processor has run."""
    # The post-processor takes only Encodings, so it wraps a one-token probe in place of each text.
    probe = tokenizers.Encoding()
    probe.pad(1, pad_id=2**32 - 1)
    processor = engine.stages.post_processor
    texts = [first] if second is None else [first, second]
    if processor is None:
        return [(id_, type_id, 0) for type_id, ids in enumerate(texts) for id_ in ids]
    layout = processor.process(probe, None if second is None else probe)
    return [
        (id_, type_id, int(slot != probe.ids[0]))
        for slot, type_id in zip(layout.ids, layout.type_ids, strict=True)
        for id_ in (texts.pop(0) if slot == probe.ids[0] else [slot])
    ]


def around(engine: Engine, side: Side) -> list[int]:
    """The ids on that side of a single text, from the outside in."""
    ids = [id_ for id_, _, _ in wrapped(engine, [-1])]
    ids = ids if side == "before" else ids[::-1]
    return ids[: ids.index(-1)] if -1 in ids else []


def is_wrapped(engine: Engine, role: str, token: str | None) -> bool:
    """Whether the bos or eos token is the outermost on its side."""
    return token is not None and around(engine, WRAPPED_ROLES[role][0])[:1] == [engine.token_to_id(token)]


def with_role_wrapped(engine: Engine, role: str, roles: Mapping[str, str], wanted: bool) -> Engine:
    """Puts the bos or eos token around texts, or takes it away."""
    token = roles.get(role)
    if wanted == is_wrapped(engine, role, token):
        return engine
    if token is None or (id_ := engine.token_to_id(token)) is None:
        # Libraries set it blindly.
        warnings.warn(f"add_{role} is set, but the tokenizer has no {role}, so none is added", stacklevel=4)
        return engine
    wrapping, (side,) = Wrapping.of(engine.spec), WRAPPED_ROLES[role]
    if wanted:
        # A pair has one cls token.
        wrapping.add(side, token, id_, each_half=side == "after" or token != roles.get("cls_token"))
    else:
        wrapping.remove(side, id_)
    return engine.with_stages(wrapping.written_to(engine.spec))


def writes_role(engine: Engine, role: str, roles: Mapping[str, str]) -> bool:
    """Whether the post-processor holds the token in this role. RoBERTa's `</s>` is its sep, not its eos."""
    token = roles.get(role)
    if token is None or role not in WRAPPED_ROLES:
        return False
    if role in ("bos_token", "eos_token") and token in (roles.get("cls_token"), roles.get("sep_token")):
        return False
    return any(engine.token_to_id(token) in around(engine, side) for side in WRAPPED_ROLES[role])


def with_role_replaced(engine: Engine, role: str, old: str, new: str | None) -> Engine:
    """For a role that the post-processor writes. Both tokens have ids."""
    wrapping, old_id, new_id = (
        Wrapping.of(engine.spec),
        engine.token_to_id(old),
        engine.token_to_id(new or ""),
    )
    assert old_id is not None
    for side in WRAPPED_ROLES[role]:
        if new is None or new_id is None:
            wrapping.remove(side, old_id)
        else:
            wrapping.replace(side, old_id, new, new_id)
    return engine.with_stages(wrapping.written_to(engine.spec))


def with_role_set(engine: Engine, role: str, before: Mapping[str, str], new: str | None) -> Engine:
    """A token that gets a role becomes special, and takes the old one's place around texts."""
    follows = new != before.get(role) and writes_role(engine, role, before)
    is_unknown = new is not None and engine.token_to_id(new) is None
    if follows and is_unknown:
        warnings.warn(
            f"{new!r} goes around texts, so it was added; the model needs a row for it", stacklevel=3
        )
    if new is not None and (new in engine.added or (follows and is_unknown)):
        engine = with_special(engine, [added_token(new, special=True)])
    return with_role_replaced(engine, role, before[role], new) if follows else engine


def with_listed_special(engine: Engine, tokens: list[str]) -> Engine:
    """Those of the tokens that are added tokens become special."""
    return with_special(
        engine, [added_token(token, special=True) for token in tokens if token in engine.added]
    )


def with_space_before(engine: Engine, wanted: bool) -> Engine:
    if wanted == adds_prefix_space(engine.spec):
        return engine
    spec = with_prefix_space(engine.spec, wanted)
    if any(step.get("add_prefix_space") for step in steps(spec, "pre_tokenizer")[1:]):
        warnings.warn(
            "this pipeline cuts a text up before it adds the space, so with add_prefix_space=True, as in "
            "transformers, each piece gets one, and decoded text has spaces that the text had not",
            stacklevel=4,
        )
    return engine.with_stages(spec)


def rename(tokenizer: Any, renamed: Mapping[str, str], more: list[str]) -> None:
    """Gives the roles to the tokens' new names, and lists `more` as special. The engine has them all."""
    named, extra = roles_of(tokenizer)
    named = {role: token and renamed.get(str(token), token) for role, token in named.items()}
    extra = [renamed.get(token, token) for token in map(str, extra)]
    restore_roles(tokenizer, (named, list(dict.fromkeys(extra + more))))
