"""A small trained tokenizer of each kind, and texts to try them on."""

import copy
import string
from functools import cache

from hf_ext.refit.texts import english
from hf_ext.tokenizer.kinds import KINDS

TEXTS = ["The river rose  in 1927, and it's <extra> still told.", "naïve 🦒\n\tjalapeño", "", "a<eos>b"]


def trained(kind):
    """Its own copy, with one more special token, an added word and a chat template."""
    return copy.deepcopy(_trained(kind))


@cache
def _trained(kind):
    size = {"char": None, "word": None, "unigram": 300}.get(kind, 400)
    tokenizer = KINDS[kind].train(
        iter([*english(), string.printable]),
        size,
        special_tokens=["<extra>"],
        unk_token=None if kind == "byte-bpe" else "<unk>",
        chat_template="{% for message in messages %}{{ message.content }}<eos>{% endfor %}",
    )
    tokenizer.add_tokens(["jalapeño"])
    return tokenizer
