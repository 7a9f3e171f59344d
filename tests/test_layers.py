import subprocess
import sys
from pathlib import Path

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
