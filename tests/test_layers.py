import ast
import re
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.utils import canonicalize_name

import hf_ext


def test_each_layer_imports_only_from_those_below_it():
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    result = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_importing_the_package_and_its_command_loads_nothing_heavy():
    code = "import sys, hf_ext.cli; print({'numpy', 'torch', 'transformers'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_layers_that_write_shards_import_neither_transformers_nor_torch():
    code = "import sys, hf_ext.shards.writing; print({'torch', 'transformers'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_every_public_name_is_there():
    assert sorted(hf_ext._MODULES) == sorted(hf_ext.__all__)
    assert [getattr(hf_ext, name).__name__ for name in hf_ext.__all__] == hf_ext.__all__


def test_every_package_that_the_source_imports_is_declared():
    """One that came along with another package works here, and is missing on a fresh machine."""
    root = Path(__file__).parent.parent
    lines = (root / "setup.cfg").read_text()
    declared = {canonicalize_name(name) for name in re.findall(r"^    ([\w.-]+)", lines, re.MULTILINE)}
    imported = {
        name.split(".")[0]
        for path in (root / "hf_ext").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if isinstance(node, ast.ImportFrom) else [one.name for one in node.names])
    }
    imported -= {"hf_ext", "compression", *sys.stdlib_module_names}  # compression is standard from 3.14
    providers = packages_distributions()
    missing = [name for name in imported if not declared & {*map(canonicalize_name, providers.get(name, ()))}]
    assert missing == []
