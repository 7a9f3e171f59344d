"""The manual's commands and code run, and its links lead somewhere. CONTRIBUTING.md has the conventions."""

import os
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import typer

import hf_ext
from hf_ext.cli import app
from tests.manual import stand_ins
from tests.manual.local_hub import local_hub
from tests.manual.pages import PAGES, ROOT, blocks_of, tokens_of, uses_local_hub


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def run_page(page, scratch):
    """In its own process and folder, without the developer's Hub token. Returns the exit status."""
    (folder := scratch / "work").mkdir()
    (folder / "examples").symlink_to(ROOT / "examples")
    code = "\n".join(block.code for block in blocks_of(page))
    stand_ins.write_those_named(code, folder)
    hidden = ("HF_", "HUGGING", "TRANSFORMERS_") if uses_local_hub(page) else ("HF_TOKEN", "HUGGING_FACE_HUB")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(ROOT),
        "HF_TOKEN_PATH": str(scratch / "token"),
    }
    with local_hub(scratch / "hub", code) if uses_local_hub(page) else nullcontext({}) as hub:
        command = [sys.executable, "-m", "tests.manual.running", page]
        return subprocess.run(command, cwd=folder, env=environment | hub).returncode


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


@pytest.mark.docs
@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_every_code_block_runs(page, tmp_path):
    assert run_page(page, tmp_path) == 0


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_every_relative_link_leads_somewhere(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize(
    ("index", "folder"), [("README.md", "docs"), ("docs/reference.md", "docs/reference")]
)
def test_every_page_is_listed(index, folder):
    links = re.findall(r"\]\(([^)#]+)", (ROOT / index).read_text("utf-8"))
    listed = {(ROOT / index).parent / link for link in links}
    assert [page.name for page in (ROOT / folder).glob("*.md") if page not in listed] == []


def test_the_reference_has_every_public_name_command_and_flag():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    wanted = set(hf_ext.__all__)
    for name, command in typer.main.get_command(app).commands.items():
        options = (flag for parameter in command.params for flag in parameter.opts)
        wanted |= {f"hf-ext {name}", *(flag for flag in options if flag.startswith("-"))}
    assert sorted(name for name in wanted if not re.search(rf"(?<![\w-]){name}(?![\w-])", reference)) == []


def page_of(text, folder):
    (folder / "page.md").write_text(text + "\n")
    return folder / "page.md"


@pytest.mark.parametrize(
    "text",
    [
        "```python\nassert 1 == 2\n```",
        "```pycon\n>>> 1 + 1\n3\n```",
        "```bash\nfalse | cat\ntrue\n```",
        "```console\n$ true\n$ false\n```",
        "```console\n$ make no-such-target\n```",
        '```console\n$ pip install ".[no-such-extra]"\n```',
        "```console\n$ python -m benchmarks.run --no-such-flag\n```",
        "<!-- test: server -->\n```console\n$ true\n```",
    ],
)
def test_a_failing_block_is_caught(text, tmp_path):
    assert run_page(page_of(text, tmp_path), tmp_path) == 1


@pytest.mark.parametrize(
    "text",
    [
        "```pyhton\npass\n```",
        "```text\nhf-ext play\n```",
        "```console\nhf-ext play\n```",
        "    hf-ext play",
        "```console\n$ hf-ext push mine me/mine\n```",
        "<!-- test: gone => here -->\n```console\n$ true\n```",
    ],
)
def test_a_block_that_would_not_be_run_as_meant_is_refused(text, tmp_path):
    with pytest.raises(AssertionError):
        blocks_of(page_of(text, tmp_path))


def test_a_comment_changes_the_next_block_and_its_files_are_there(tmp_path):
    text = "<!-- test: false => test -s -->\n```console\n$ false \\\n  hebrew.txt\nits output\n```"
    assert run_page(page_of(text, tmp_path), tmp_path) == 0


def test_a_wrong_link_is_caught(tmp_path):
    page = page_of("# A `b`\n[1](#a-b) [2](page.md#c) ![3](gone.png)", tmp_path)
    assert list(broken_links(page)) == ["page.md#c", "gone.png"]
