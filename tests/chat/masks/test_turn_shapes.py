"""Replies that are not just a header, words and a stop token. Expected masks are read off the templates."""

import pytest

from hf_ext import ChatCollator
from tests.chat.masks.test_replies import each
from tests.chats import assistant, calling, masked, parts, runs, tool, user

GEMMA, APERTUS, GLM = "google-gemma-4-31B-it", "Apertus-8B-Instruct", "GLM-4.6"
GEMMA_CALL = '<|tool_call>call:weather{city:<|"|>Porto<|"|>}<tool_call|><|tool_response>'
APERTUS_CALL = '<|tools_prefix|>[{"weather": {"city": "Porto"}}]<|tools_suffix|>'
GLM_CALL = "\n<tool_call>weather\n<arg_key>city</arg_key>\n<arg_value>Porto</arg_value>\n</tool_call>"
EMPTY_THOUGHT = "\n<think></think>"
CALL, ASK, THANKS = calling(city="Porto"), user("Rain?"), [user("Thanks"), assistant("Bye.")]
RESPONSES = {"tool_responses": [{"name": "weather", "response": {"rain": 0, "sky": "dry", "wind": 3}}]}
BLOCKS = [
    {"type": "thoughts", "text": "Hmm."},
    {"type": "tool_calls", "calls": [{"name": "weather", "arguments": '{"city": "Porto"}'}]},
    {"type": "tool_outputs", "outputs": [{"output": "dry"}]},
    {"type": "response", "text": "No."},
]


@pytest.mark.parametrize(
    ("name", "chat", "expected"),
    [
        (GEMMA, [ASK, CALL, tool("dry"), assistant("No.")], [GEMMA_CALL, "No.<turn|>"]),
        (
            GEMMA,
            [ASK, CALL | RESPONSES | {"content": "No."}, *THANKS],
            [GEMMA_CALL, "No.<turn|>", "Bye.<turn|>"],
        ),
        (GEMMA, [ASK, CALL | RESPONSES], [GEMMA_CALL]),
        (GEMMA, [ASK, *[CALL | RESPONSES] * 2, assistant("No.")], [GEMMA_CALL, GEMMA_CALL, "No.<turn|>"]),
        (
            GEMMA,
            [ASK, calling("Wait.", city="Porto"), tool("dry"), CALL, tool("dry"), assistant("No.")],
            [GEMMA_CALL, "Wait.<turn|>", GEMMA_CALL, "No.<turn|>"],
        ),
        (APERTUS, [ASK, assistant("No."), *THANKS], ["No.<|assistant_end|>", "Bye."]),
        (
            APERTUS,
            [ASK, calling("Wait.", city="Porto"), tool("dry"), CALL, tool("dry"), assistant("No."), *THANKS],
            ["Wait." + APERTUS_CALL, APERTUS_CALL, "No.<|assistant_end|>", "Bye."],
        ),
        (
            APERTUS,
            [ASK, assistant({"blocks": BLOCKS}), user("Thanks")],
            ["<|inner_prefix|>Hmm." + APERTUS_CALL, "<|inner_suffix|>No.<|assistant_end|>"],
        ),
        (
            GLM,
            [ASK, CALL, tool("dry"), assistant("No."), *THANKS],
            [EMPTY_THOUGHT + text for text in (GLM_CALL + "<|observation|>", "\nNo.<|user|>", "\nBye.")],
        ),
        (GLM, [ASK, assistant("No.", reasoning_content="Hmm.")], ["\n<think>Hmm.</think>\nNo."]),
        (
            "trl-smolvlm",
            [user([{"type": "image"}]), assistant(parts("A cat.")), *THANKS],
            [" A cat.<end_of_utterance>", " Bye.<end_of_utterance>"],
        ),
        ("trl-llava_next", [ASK, assistant("No."), *THANKS], [" No.</s>", " Bye.</s>"]),
    ],
)
def test_a_mask_holds_what_the_model_says_and_no_tool_result(with_template, name, chat, expected):
    assert masked(with_template(name), chat) == expected


@pytest.mark.parametrize(
    ("name", "last", "stop"),
    [
        (GLM, assistant("No."), "No.<|user|>"),
        (GLM, CALL, "</tool_call><|observation|>"),
        (APERTUS, assistant("No."), "No.<|assistant_end|>"),
        (APERTUS, CALL, "}}]<|tools_suffix|>"),
    ],
)
def test_the_collator_ends_a_last_reply_that_the_template_leaves_open(with_template, name, last, stop):
    batch = ChatCollator(with_template(name))([[ASK, last]])
    (reply,) = runs(with_template(name), batch["input_ids"][0], (batch["labels"][0] >= 0).tolist())
    assert reply.endswith(stop)


@pytest.mark.parametrize(
    ("closing", "after_chat", "earlier", "last"),
    [
        ("<|close|>message<|end|>\n", "", "<|close|>message<|end|>", None),
        ("<|close|><|end|>", "<|return|>", "<|close|><|end|>", None),
        ("<|close|><|end|>\n", "<|im_start|>assistant<|sep|>", "<|close|><|end|>", None),
        ("<|close|>a<|sep|><|close|>b<|sep|>", "", "<|close|>a<|sep|><|close|>b<|sep|>", None),
        (
            "<|close|>it{{ '<|return|>' if loop.last and m.role == 'assistant' else '<|end|>' }}",
            "",
            "<|close|>it<|end|>",
            "<|close|>it<|return|>",
        ),
    ],
)
def test_a_reply_that_ends_in_several_tokens_is_learned_through_the_last(
    smollm2, closing, after_chat, earlier, last
):
    smollm2.add_tokens(["<|close|>", "<|end|>", "<|sep|>", "<|return|>"], special_tokens=True)
    template = each("<|im_start|>{{ m.role }}<|sep|>{{ m.content }}" + closing, "") + after_chat
    replies = masked(smollm2, [ASK, assistant("No."), *THANKS], chat_template=template)
    assert replies == ["No." + earlier, "Bye." + (last or earlier)]


@pytest.mark.parametrize("flag", [{"weight": 0}, {"weight": 0.0}, {"loss": False}, {"train": False}])
@pytest.mark.parametrize("template", [None, "chatml"], ids=["no blocks", "generation blocks"])
def test_a_reply_that_is_marked_so_is_not_learned(smollm2, template, flag):
    chat = [ASK, assistant("A", weight=1), ASK, assistant("B", **flag), ASK, assistant("C", loss=None)]
    assert masked(smollm2, chat, chat_template=template) == ["A<|im_end|>", "C<|im_end|>"]
    chat = [ASK, assistant("", **flag), assistant("C")]
    assert masked(smollm2, chat, chat_template=template) == ["C<|im_end|>"]


def test_a_weight_that_a_mask_cannot_hold_is_refused(smollm2):
    with pytest.raises(ValueError, match=r"message 1 .* its weight is 0\.5"):
        masked(smollm2, [ASK, assistant("No.", weight=0.5)])


def test_tool_results_in_a_reply_are_cut_from_generation_blocks_or_refused_if_dropped(smollm2):
    reply = "{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}RESULTS{{ m.content }}"
    body = "<|im_start|>{{ m.role }}\n{% if m.role == 'user' %}{{ m.content }}{% else %}{% generation %}"
    template = each(body + reply + "{{ eos_token if m.content }}{% endgeneration %}{% endif %}")
    chat = [ASK, CALL | RESPONSES | {"content": "No."}]
    written = template.replace("RESULTS", "{% for r in m.tool_responses %} {{ r.response }}\n{% endfor %}")
    call = '{"name": "weather", "arguments": {"city": "Porto"}}'
    assert masked(smollm2, chat, chat_template=written) == [call, "No.<|im_end|>"]
    with pytest.raises(ValueError, match="leaves out the tool results"):
        masked(smollm2, chat, chat_template=template)
