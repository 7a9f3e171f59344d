"""Past a limit, the refusal comes under a cap on memory and processor time."""

import json
import subprocess
import sys

import pytest

from hf_ext.spec import limits
from hf_ext.spec.added import added_token

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's resource limits")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from hf_ext.cli import main
main(sys.argv[1:])
"""


def spec(vocab=None, **fields):
    return {"model": {"type": "WordLevel", "vocab": vocab or {"a": 0}, "unk_token": "a"}} | fields


def nested(depth):
    return {"type": "Sequence", "normalizers": [nested(depth - 1)] if depth else []}


def refusal(*arguments, stdin=""):
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, *arguments], input=stdin, capture_output=True, text=True
    )
    assert result.returncode == 1 and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: spec({"a": 2**31}), "ids run from 0 to 4,194,303"),
        (lambda: spec({"a" * (limits.LONGEST_TOKEN + 1): 0}), "model.vocab: the token"),
        (lambda: spec(added_tokens=[{"id": 1} | added_token("b" * 10**7)]), "added_tokens: the token"),
        (lambda: spec(normalizer=nested(20)), "normalizer is nested deeper"),
        (lambda: {"model": {"type": "Unigram", "vocab": [0] * (limits.LARGEST_ID + 2)}}, "4,194,305 tokens"),
    ],
    ids=["id", "token", "added token", "nesting", "vocabulary"],
)
def test_content_past_a_limit_is_refused(tmp_path, make, message):
    (tmp_path / "tokenizer.json").write_text(json.dumps(make()))
    assert message in refusal("encode", tmp_path)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "tokenizer.json").open("wb") as file:
        file.truncate(100 << 30)
    assert "larger than the limit of 256 MiB" in refusal("encode", tmp_path)


def test_running_out_of_memory_is_an_error_not_a_crash(folder_of):
    assert "MemoryError" in refusal("encode", folder_of("smollm2"), stdin=" " * 60_000_000)
