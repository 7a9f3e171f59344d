import re
from functools import cache

import pytest

import hf_ext

# Control tokens as the shared templates write them.
MARKUP = re.compile(r"""<[|｜][\w▁"]+[|｜]?>|<\w+\|>|\[/?[A-Z_]{4,}\]|<end_of_utterance>|</s>""")
TAGS = re.compile(r"</?(?:think|tool_call|tool_response|function_calls)>")


@cache
def templated(path):
    """A small tokenizer with this template, and that template's tokens."""
    tokenizer = hf_ext.ByteBPETokenizer.train(["user assistant system tool, and a few more words"], 270)
    tokenizer.chat_template = source = path.read_text("utf-8")
    tokenizer.add_special_tokens({"extra_special_tokens": sorted(set(MARKUP.findall(source)))})
    tokenizer.add_tokens(sorted(set(TAGS.findall(source))))
    return tokenizer


@pytest.fixture(scope="session")
def with_template(data):
    """By the name of a template in ../shared/data."""
    return lambda name: templated(next(data.glob(f"*chat_templates/{name}.jinja")))
