"""The manual's pages, their code blocks, and the `<!-- test: ... -->` comments that say how to run those."""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
SHELL, PYTHON, SHOWN = ("bash", "sh", "console"), ("python", "pycon"), ("text", "json", "jinja", "mermaid")
_COMMENT = re.compile(r"<!-- test: (.*?) -->", re.DOTALL)
_COMMAND = re.compile(
    r"^(\$ |>>> |(hf-ext|hf|pip|make|python|llama-\w+) [-a-z]|import \w+$)|hf_ext\.\w+\(", re.M
)
_USES_HUB = re.compile(r"--push|push_to_hub|hf-ext push|hf://|hf auth")


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    code: str  # with the comments' replacements made
    is_server: bool
    needs: tuple[str, ...]


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def uses_local_hub(page):
    return "<!-- test: local hub -->" in page.read_text("utf-8").splitlines()


def blocks_of(page):
    """The blocks to run. A block that would escape being run, or would reach the public Hub, is an error."""
    blocks, comments = [], []
    for token in tokens_of(page):
        if token.type == "html_block":
            comments += _COMMENT.findall(token.content)
        assert token.type != "code_block", f"{page.name}, line {token.map[0] + 1}: put a fence around code"
        if token.type != "fence":
            continue
        where = f"{page.name}, line {token.map[0] + 1}"
        assert token.info in (*SHELL, *PYTHON, *SHOWN), f"{where}: mark the block as code to run, or as text"
        if token.info in SHOWN:
            assert not _COMMAND.search(token.content), (
                f"{where}: mark commands as console, and code as python"
            )
        else:
            blocks.append(_block(token, comments, where))
            assert uses_local_hub(page) or not _USES_HUB.search(blocks[-1].code), (
                f"{where}: a page that uploads or reads hf:// paths needs <!-- test: local hub -->"
            )
        comments = []
    return blocks


def _block(token, comments, where):
    code, needs = token.content, []
    if token.info == "console":
        code = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", code, re.M))
        assert code, f"{where}: a console block's commands start with $"
    for comment in comments:
        if " => " in comment:
            shown, run = comment.split(" => ")
            assert shown in code, f"{where}: the block has no {shown!r} to replace"
            code = code.replace(shown, run)
        elif comment.startswith("needs "):
            needs += comment.split()[1:]
        else:
            assert comment in ("server", "local hub"), f"{where}: unknown test comment {comment!r}"
    return Block(token.map[0] + 1, token.info, code, "server" in comments, tuple(needs))
