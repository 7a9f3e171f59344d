import os
import shutil
import subprocess
from pathlib import Path

import pytest

from hf_ext.core.text import twin
from hf_ext.core.text.patterns import APART, Pattern
from hf_ext.core.text.unicode import class_table
from tests.awkward import awkward_texts

HERE = Path(__file__).parent
CORE = HERE.parents[2] / "hf_ext" / "core"
COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"


@pytest.mark.skipif(
    not (os.environ.get("CI") or (shutil.which(COMPILER) and shutil.which(EMULATOR))),
    reason=f"needs {COMPILER} and {EMULATOR}",
)
def test_neon_splits_as_the_scalar_core_does(tmp_path):
    texts = awkward_texts(seed=2, count=3000) + [
        f"a{chr(code)}1{chr(code)} {chr(code)}" for code in range(256)
    ]
    (tmp_path / "classes").write_bytes(
        b"".join(class_table(APART.get(pattern, "digit")) for pattern in Pattern)
    )
    (tmp_path / "texts").write_bytes(b"".join(text.encode() + b"\xff" for text in texts))
    sources = [
        HERE / "split_check.c",
        *(CORE / "text" / "words" / name for name in ("split.c", "match.c", "classify.c")),
    ]
    flags = ["-std=c11", "-O2", "-Wall", "-Werror", "-static", f"-I{CORE}"]
    subprocess.run([COMPILER, *flags, *sources, "-o", tmp_path / "check"], check=True)

    result = subprocess.run(
        [EMULATOR, "check", "classes", "texts"], cwd=tmp_path, capture_output=True, text=True
    )
    words = sum(len(twin.split(text, pattern)) for pattern in Pattern for text in texts)
    assert result.stdout == f"neon {words}\n"
