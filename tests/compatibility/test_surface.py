"""Names, signatures and flags may be added to, and must otherwise stay.

To record additions: `python -m tests.compatibility.surface`.
"""

import json
from typing import Annotated, Literal

import pytest
import typer

from tests.compatibility.surface import RECORD, breaking_changes, current_surface, flags_of, parameters_of


def test_nothing_public_was_removed_renamed_reordered_or_given_another_default():
    assert list(breaking_changes(json.loads(RECORD.read_text()), current_surface())) == []


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        (lambda a, b=1, *, c=2: 0, False),
        (lambda a, b=1, d=3, *, e=4, c=2, **more: 0, False),
        (lambda a=0, b=1, c=2: 0, False),
        (lambda a, *, c=2: 0, True),
        (lambda x, b=1, *, c=2: 0, True),
        (lambda a, d=3, b=1, *, c=2: 0, True),
        (lambda a, *, b=1, c=2: 0, True),
        (lambda a, b=1, *, c=3: 0, True),
        (lambda a, b, *, c=2: 0, True),
        (lambda a, b=1, *, c=2, d: 0, True),
    ],
)
def test_only_a_change_that_would_break_a_call_counts(later, breaks):
    recorded = {"f": parameters_of(lambda a, b=1, *, c=2: 0)}
    assert any(breaking_changes(recorded, {"f": parameters_of(later)})) == breaks


def test_a_name_may_come_but_not_go():
    assert list(breaking_changes({"f": {}}, {"g": {}})) == ["f is gone"]


def test_a_command_may_gain_flags_and_choices_but_not_lose_them():
    def earlier(file: str, kind: Literal["a", "b"] = "a", size: int = 1): ...

    def later(
        file: str, kind: Literal["a", "b", "c"] = "a", size: Annotated[int, typer.Option("--size", "-s")] = 2
    ): ...

    def surface(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return {"run": flags_of(typer.main.get_command(app))}

    assert list(breaking_changes(surface(earlier), surface(later))) == [
        "run: the default of --size went from 1 to 2"
    ]
    assert list(breaking_changes(surface(later), surface(earlier))) == [
        "run: the choices of --kind went from ['a', 'b', 'c'] to ['a', 'b']",
        "run: the default of --size went from 2 to 1",
        "run: -s is gone",
    ]
