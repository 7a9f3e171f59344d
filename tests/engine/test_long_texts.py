"""Huge words, runs and texts: the right ids, in memory that follows the result."""

import subprocess
import sys

import pytest

from tests.on_core import on_core

SENTENCE = "The tide went out, and 7 herons stood in the shallows. "

# Peak memory only ever grows, so each measure needs a process of its own.
GROWTH = """
import re, sys
from pathlib import Path
import hf_ext

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) << 10

tokenizer = hf_ext.load_tokenizer(sys.argv[1])
tokenizer(sys.argv[2] * 1000)
text = sys.argv[2] * (40_000_000 // len(sys.argv[2]))
Path("/proc/self/clear_refs").write_text("5")
before = peak()
tokenizer(text, truncation=True, max_length=16)
print(peak() - before)
"""


@pytest.mark.parametrize("unit", ["a", "shallows", " "])
@pytest.mark.parametrize("name", ["smollm2", "bert", "t5", "mistral-v1"])
def test_a_megabyte_with_no_break_gives_the_librarys_ids(pair_of, name, unit):
    ours, reference = pair_of(name)
    text = unit * (1_000_000 // len(unit))
    with on_core():
        assert ours.encode(text) == reference.encode(text).ids


@pytest.mark.parametrize("side", ["right", "left"])
def test_ten_megabytes_truncate_to_the_ids_of_their_end(smollm2, pair_of, side):
    smollm2.truncation_side = side
    ids = pair_of("smollm2")[1].encode(SENTENCE * 5).ids
    text = SENTENCE * (10_000_000 // len(SENTENCE))
    assert smollm2.encode(text, truncation=True, max_length=16) == (
        ids[:16] if side == "right" else ids[-16:]
    )


def test_truncation_never_reads_the_rest_of_a_text(smollm2):
    """A byte that has no token raises only if the encoder reaches it."""
    text = SENTENCE * 200_000 + "\x04"
    assert len(smollm2.encode(text, truncation=True, max_length=16, missing_bytes="raise")) == 16
    with pytest.raises(ValueError, match="0x04"):
        smollm2.encode(text, missing_bytes="raise", verbose=False)


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
def test_truncating_forty_megabytes_takes_a_fraction_of_that_in_memory(folder_of):
    command = [sys.executable, "-c", GROWTH, folder_of("smollm2"), SENTENCE]
    assert int(subprocess.run(command, capture_output=True, check=True).stdout) < 10_000_000
