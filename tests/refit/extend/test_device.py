"""`generate` and `extend` on the fake accelerators of tests/fake_device.py. `fake:0` is the default one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    command = [sys.executable, "-m", "tests.refit.extend.on_devices", tmp_path_factory.mktemp("devices")]
    outcomes = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[3]))
    return lambda name: pytest.fail(outcomes[name]) if isinstance(outcomes[name], str) else outcomes[name]


@pytest.mark.parametrize(
    ("name", "ran_on", "left_on"),
    [
        ("cpu", ["cpu"], ["cpu"]),
        ("unplaced", ["fake:0"], ["cpu"]),
        ("one device", ["fake:0"], ["fake:0"]),
        ("two devices", ["fake:0", "fake:1"], ["fake:0", "fake:1"]),
    ],
)
def test_a_model_trains_where_it_was_placed_or_else_visits_the_accelerator(outcome, name, ran_on, left_on):
    assert (outcome(name)["ran on"], outcome(name)["left on"]) == (ran_on, left_on)


@pytest.mark.parametrize(
    ("name", "twin"),
    [("one device", "cpu"), ("two devices", "cpu"), ("two devices, by LoRA", "cpu, by LoRA")],
)
def test_devices_give_what_the_cpu_gives(outcome, name, twin):
    assert outcome(name)["replies"] == outcome(twin)["replies"]
    assert outcome(name)["bits"] == pytest.approx(outcome(twin)["bits"], rel=0.005)


def test_a_step_on_an_accelerator_leaves_the_cpu_no_arithmetic(outcome):
    assert (
        outcome("two devices, by LoRA")["largest on the cpu"]
        < 100
        < outcome("cpu, by LoRA")["largest on the cpu"]
    )


def test_an_accelerator_gets_a_larger_batch_unless_one_is_named(outcome):
    assert outcome("unplaced")["tokens"] > 2 * 32 * 16 > outcome("one device")["tokens"]
