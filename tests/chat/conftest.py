import copy
import re
from functools import cache

import pytest

import hf_ext

# Control tokens as the shared templates write them.
MARKUP = re.compile(r"<[|｜][\w▁]+[|｜]>|\[/?[A-Z_]{4,}\]")
TAGS = re.compile(r"</?(?:think|tool_call|tool_response|function_calls)>")


@pytest.fixture(scope="session")
def with_template(data):
    """A small tokenizer with a template of ../shared/data/chat_templates, and that template's tokens."""
    base = hf_ext.ByteBPETokenizer.train(["user assistant system tool, and a few more words"], vocab_size=270)

    @cache
    def build(name):
        tokenizer = copy.deepcopy(base)
        tokenizer.chat_template = source = (data / "chat_templates" / f"{name}.jinja").read_text("utf-8")
        tokenizer.add_special_tokens({"extra_special_tokens": sorted(set(MARKUP.findall(source)))})
        tokenizer.add_tokens(sorted(set(TAGS.findall(source))))
        return tokenizer

    return build
