"""Checks a `pip install` or a benchmark's command line without running it."""

import configparser
import re
import sys

from tests.manual.pages import ROOT


def check_pip(arguments):
    """The extras that it names must exist."""
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    assert arguments[0] == "install", arguments
    for extras in re.findall(r"(?:\.|hf-ext)\[(.*?)\]", " ".join(arguments)):
        assert set(extras.split(",")) <= set(setup["options.extras_require"]), f"no such extra: {extras}"


def check_benchmark(module, arguments):
    """The module must exist, and define each flag."""
    source = (ROOT / f"{module.replace('.', '/')}.py").read_text("utf-8")
    for flag in (argument.split("=")[0] for argument in arguments if argument.startswith("--")):
        assert f'"{flag}"' in source, f"{module} has no {flag}"


if __name__ == "__main__":
    program, *arguments = sys.argv[1:]
    check_pip(arguments) if program == "pip" else check_benchmark(program, arguments)
