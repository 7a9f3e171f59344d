import copy

import pytest

from hf_ext import ChatCollator
from tests.chats import as_written, assistant, system, tool, user

REPLY = "<think>\nadd\n</think>\n\nFour."


@pytest.fixture(scope="module")
def qwen(pair_of, with_template):
    tokenizer = copy.deepcopy(pair_of("qwen3")[0])
    tokenizer.chat_template = with_template("Qwen-Qwen3-0.6B").chat_template
    return tokenizer


def test_reasoning_written_inline_is_learned_with_its_tags(qwen, pair_of):
    (labels,) = ChatCollator(qwen)([[user("2 + 2?"), assistant(REPLY)]])["labels"].tolist()
    assert [id_ for id_ in labels if id_ != -100] == pair_of("qwen3")[1].encode(REPLY + "<|im_end|>").ids


def test_the_tags_stay_text_in_other_roles_and_other_tokens_in_a_reply(with_template):
    tokenizer = with_template("Qwen-Qwen3-0.6B")
    chat = [system(REPLY), user(REPLY), tool(REPLY), assistant(REPLY + "<|im_start|>")]
    ids = tokenizer.apply_chat_template(chat, sanitize_control_tokens=True).input_ids
    tokens = tokenizer.convert_ids_to_tokens(ids)
    assert [tokens.count(token) for token in ("<think>", "</think>", "<|im_start|>")] == [1, 1, 4]
    assert tokenizer.decode(ids) == as_written(tokenizer, chat)


def test_markup_of_any_name_works_where_the_template_cuts_a_reply_at_it(with_template):
    tokenizer = copy.deepcopy(with_template("Qwen-Qwen3-0.6B"))
    tokenizer.chat_template = tokenizer.chat_template.replace("think>", "plan>")
    tokenizer.add_tokens(["<plan>", "</plan>"])
    chat = [user("2 + 2?"), assistant(REPLY.replace("think", "plan"))] * 2
    assert tokenizer.apply_chat_template(chat, sanitize_control_tokens=True) == tokenizer.apply_chat_template(
        chat
    )


def test_a_tool_call_that_would_be_learned_as_text_is_refused(with_template):
    collator = ChatCollator(with_template("Qwen-Qwen3-0.6B"))
    with pytest.raises(ValueError, match=r"message 1 .* Move the call into tool_calls"):
        collator([[user("Rain?"), assistant('<tool_call>\n{"name": "weather"}\n</tool_call>')]])
