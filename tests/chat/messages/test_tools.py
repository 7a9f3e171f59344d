"""Chats as OpenAI's API gives them, and as they come out of a `datasets.Dataset`."""

import json
import warnings

import pytest
from datasets import Dataset

from hf_ext import ChatCollator
from tests.chat.test_real_templates import FORMS
from tests.chats import TOOLS, assistant, calling, masked, parts, tool, user

pytestmark = pytest.mark.filterwarnings("ignore:the chat template leaves out")

QWEN = "Qwen-Qwen2.5-7B-Instruct"
TIDES = {"name": "tides", "parameters": {"type": "object", "properties": {"day": {"type": "integer"}}}}


def from_the_api(arguments):
    call = {"id": "call00001", "type": "function", "function": {"name": "weather", "arguments": arguments}}
    return assistant(None, refusal=None, annotations=[], function_call=None, tool_calls=[call])


def around(call):
    return [user("Rain?"), call, tool("dry"), assistant("No.")]


def collated(tokenizer, rows):
    return {name: column.tolist() for name, column in ChatCollator(tokenizer)(list(rows)).items()}


@pytest.mark.parametrize("name", [name for name, forms in FORMS.items() if forms and forms["call"]])
def test_json_strings_give_what_dicts_and_lists_give(with_template, name):
    tokenizer = with_template(name)
    as_data = {"messages": around(calling(port="Évora", days=[1])), "tools": TOOLS}
    as_text = {
        "messages": around(from_the_api('{"port":"\\u00c9vora","days":[1]}')),
        "tools": json.dumps(TOOLS),
    }
    assert collated(tokenizer, [as_text]) == collated(tokenizer, [as_data])
    assert tokenizer.apply_chat_template(*as_text.values()) == tokenizer.apply_chat_template(
        *as_data.values()
    )


def test_any_column_may_be_a_json_string(with_template):
    row = {"messages": around(calling(port="Faro")), "tools": TOOLS, "chat_template_kwargs": {"a": 1}}
    stored = {name: json.dumps(value) for name, value in row.items()}
    assert collated(with_template(QWEN), [stored]) == collated(with_template(QWEN), [row])


def test_a_template_that_takes_only_the_string_gets_it(pair_of):
    template = "{% for c in messages[0].tool_calls %}{{ 'f' + c.function.arguments }}{% endfor %}"
    chat = [from_the_api('{"port":"Faro"}')]
    text = pair_of("smollm2")[0].apply_chat_template(chat, chat_template=template, tokenize=False)
    assert text == 'f{"port":"Faro"}'


@pytest.mark.parametrize(
    ("arguments", "tools", "words"),
    [
        ('{"port": ', None, "message 1 .*arguments is a str, but not valid JSON"),
        ("[1]", None, "message 1 .*not an object"),
        ("{}", "[{", "tools is a str, but not valid JSON"),
    ],
)
def test_broken_json_is_named(with_template, arguments, tools, words):
    with pytest.raises(ValueError, match=words):
        with_template(QWEN).apply_chat_template(around(from_the_api(arguments)), tools)


@pytest.mark.parametrize("name", [QWEN, "Qwen3-Coder", "openai-gpt-oss-120b"])
def test_keys_that_arrow_fills_in_are_not_learned(with_template, name):
    tides = {"type": "function", "function": TIDES | {"description": "High water."}}
    rows = [
        {"messages": around(from_the_api('{"city": "Faro"}')), "tools": TOOLS},
        {"messages": around(from_the_api('{"day": 2}')), "tools": [tides]},
        {"messages": [user("Hi"), assistant("Hello.")], "tools": None},
    ]
    filled = Dataset.from_list(rows)
    assert filled[0]["tools"][0]["function"]["parameters"]["properties"]["day"] is None
    tokenizer = with_template(name)
    with warnings.catch_warnings(action="error"):
        ours, expected = collated(tokenizer, filled), collated(tokenizer, rows)
    assert tokenizer.batch_decode(ours["labels"]) == tokenizer.batch_decode(expected["labels"])
    # Arrow may reorder the keys of a schema.
    assert list(map(sorted, tokenizer.batch_decode(ours["input_ids"]))) == list(
        map(sorted, tokenizer.batch_decode(expected["input_ids"]))
    )


@pytest.mark.parametrize("text", [parts("What is it?")[0], {"text": "What is it?"}], ids=["typed", "untyped"])
def test_a_text_part_beside_an_image_keeps_its_text(with_template, text):
    tokenizer, chat = with_template("trl-qwen3_vl"), [user([{"type": "image", "image": "a.png"}, text])]
    filled = Dataset.from_list([{"messages": chat}])[0]["messages"]
    assert filled[0]["content"][1]["image"] is None
    assert "<|vision_end|>What is it?<|im_end|>" in tokenizer.apply_chat_template(filled, tokenize=False)


def test_a_null_argument_is_learned_only_if_it_came_as_json_or_its_schema_allows_it(with_template):
    tokenizer, chat = with_template(QWEN), around(calling(port="Faro", day=None))
    for tools in (None, TOOLS):
        with pytest.raises(ValueError, match=r"message 1 .*null for the argument 'day'"):
            masked(tokenizer, chat, tools=tools)
    replies = masked(tokenizer, around(from_the_api('{"port": "Faro", "day": null}')))
    assert '{"port": "Faro", "day": null}' in replies[0]
    schema = {"name": "weather", "parameters": {"properties": {"day": {"type": ["string", "null"]}}}}
    assert masked(tokenizer, chat, tools=[{"type": "function", "function": schema}]) == replies


def test_a_default_of_null_stays_where_the_schema_allows_null(with_template):
    days = {
        "day": {"type": ["integer", "null"], "default": None},
        "hour": {"type": "integer", "default": None},
    }
    tools = [{"name": "tides", "parameters": {"properties": days}}]
    text = with_template(QWEN).apply_chat_template([user("Hi")], tools, tokenize=False)
    assert '"null"], "default": null}, "hour": {"type": "integer"}' in text
