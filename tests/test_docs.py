"""The manual's code runs, and its links lead somewhere.

A page's blocks run in order, in an empty folder. `python` and `pycon` blocks share a namespace, and what a
`pycon` block shows is compared. A `bash` or `sh` block must succeed. Other blocks are only shown.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

import hf_ext
from hf_ext.cli import app

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHOWN = ("text", "console", "json", "jinja", "mermaid")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def run_blocks(page):
    namespace = {"__name__": "__main__"}
    for block in (token for token in tokens_of(page) if token.type == "fence"):
        line = block.map[0] + 1
        if block.info == "python":
            exec(compile("\n" * line + block.content, page, "exec"), namespace)
        elif block.info == "pycon":
            test = doctest.DocTestParser().get_doctest(block.content, {}, page.name, str(page), line)
            test.globs = namespace
            report = []
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)
        elif block.info in ("bash", "sh"):
            command = ["bash", "-euo", "pipefail", "-c", block.content]
            status = subprocess.run(command, stdin=subprocess.DEVNULL).returncode
            assert status == 0, f"{page.name}, line {line}: the block failed"
        else:
            assert block.info in SHOWN, f"{page.name}, line {line}: mark the block as code to run, or as text"


def broken_links(page):
    inline = (child for token in tokens_of(page) for child in token.children or ())
    for link in filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                yield link


def anchors_of(page):
    tokens = tokens_of(page)
    titles = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    yield
    hf_ext.override_gpt2_tokenizer(False)
    hf_ext.override_auto_tokenizer(False)


@pytest.mark.docs
@each_page
def test_every_code_block_runs(page, empty_folder):
    run_blocks(page)


@each_page
def test_every_relative_link_leads_somewhere(page):
    assert list(broken_links(page)) == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_reference_has_every_public_name_command_and_flag():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    wanted = set(hf_ext.__all__)
    for name, command in typer.main.get_command(app).commands.items():
        options = (flag for parameter in command.params for flag in parameter.opts)
        wanted |= {f"hf-ext {name}", *(flag for flag in options if flag.startswith("-"))}
    assert sorted(name for name in wanted if not re.search(rf"(?<![\w-]){name}(?![\w-])", reference)) == []


@pytest.mark.parametrize(
    "block", ["python\nassert 1 == 2", "pycon\n>>> 1 + 1\n3", "bash\nfalse | cat\ntrue", "pyhton\npass"]
)
def test_a_wrong_block_is_caught(block, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError):
        run_blocks(tmp_path / "page.md")


def test_a_wrong_link_is_caught(tmp_path):
    (tmp_path / "page.md").write_text("# A `b`\n[1](#a-b) [2](page.md#c) ![3](gone.png)")
    assert list(broken_links(tmp_path / "page.md")) == ["page.md#c", "gone.png"]
