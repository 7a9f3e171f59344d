"""The public surface as data, and the changes to it that would break a caller.

`python -m tests.compatibility.surface` records additions in surface.json. It refuses any other change.
"""

import inspect
import json
import sys
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import typer

import hf_ext
import hf_ext.datatrove
from hf_ext.cli import app

RECORD = Path(__file__).with_name("surface.json")
DATATROVE_NAMES = ("CountWords", "EncodeShards", "merge_counts", "merge_shards")
ATTRIBUTE = "attribute"
REQUIRED = "required"


def current_surface():
    """Each name's parameters, as `{name: {"default": ..., "position": ...}}`. Keywords have no position."""
    public = {f"hf_ext.{name}": getattr(hf_ext, name) for name in hf_ext.__all__}
    public |= {f"hf_ext.datatrove.{name}": getattr(hf_ext.datatrove, name) for name in DATATROVE_NAMES}
    surface = {}
    for name, value in public.items():
        surface[name] = parameters_of(value)
        if inspect.isclass(value):
            surface |= {f"{name}.{member}": _member(value, member) for member in _our_members(value)}
    for name, command in typer.main.get_command(app).commands.items():
        surface[f"hf-ext {name}"] = flags_of(command)
    return surface


def _our_members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("hf_ext.")]
    return {name for base in ours for name in vars(base) if name == "__call__" or not name.startswith("_")}


def _member(cls, name):
    is_property = isinstance(inspect.getattr_static(cls, name), property | cached_property)
    return ATTRIBUTE if is_property or not callable(getattr(cls, name)) else parameters_of(getattr(cls, name))


def parameters_of(function):
    found = {}
    # A wrapped signature is transformers', and changes with its releases.
    for position, each in enumerate(inspect.signature(function, follow_wrapped=False).parameters.values()):
        if each.kind is each.VAR_KEYWORD:
            found["**"] = {}
        elif each.kind is each.VAR_POSITIONAL:
            found["*"] = {"position": position}
        else:
            found[each.name] = {"default": REQUIRED if each.default is each.empty else repr(each.default)}
            if each.kind is not each.KEYWORD_ONLY:
                found[each.name]["position"] = position
    return found


def flags_of(command):
    found = {}
    hints = get_type_hints(command.callback)
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        entry = {"default": REQUIRED if each.required else repr(each.default)}
        if each.multiple or each.nargs == -1:
            entry["repeats"] = True
        if choices := _choices(hints[each.name]):
            entry["choices"] = choices
        if each in arguments:
            found[f"argument {arguments.index(each) + 1}"] = entry
        else:
            found |= dict.fromkeys(each.opts + each.secondary_opts, entry | {"is_flag": bool(each.is_flag)})
    return found


def _choices(hint):
    if get_origin(hint) is Literal:
        return list(get_args(hint))
    return [choice for part in get_args(hint) for choice in _choices(part)]


def breaking_changes(recorded, current):
    for name, before in recorded.items():
        if name not in current:
            yield f"{name} is gone"
        elif ATTRIBUTE in (before, current[name]):
            if before != current[name]:
                yield f"{name} changed between an attribute and a method"
        else:
            yield from (f"{name}: {change}" for change in _parameter_changes(before, current[name]))


def _parameter_changes(before, now):
    for name, entry in now.items():
        if name not in before and entry.get("default") == REQUIRED:
            yield f"{name} is new and required"
    for name, entry in before.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        for key, old in entry.items():
            new = now[name].get(key)
            widened = key == "choices" and (new is None or set(old) <= set(new))
            if old not in (new, REQUIRED) and not widened:
                yield f"the {key} of {name} went from {old} to {new}"


def record():
    surface = current_surface()
    if RECORD.exists() and (changes := list(breaking_changes(json.loads(RECORD.read_text()), surface))):
        sys.exit("\n".join(["Not recorded, because callers would break:", *changes]))
    lines = (f"{json.dumps(name)}: {json.dumps(surface[name])}" for name in sorted(surface))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    record()
