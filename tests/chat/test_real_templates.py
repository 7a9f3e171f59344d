"""The 22 templates of ../shared/data/chat_templates. Expected replies are read off each template's source."""

import copy
import re

import pytest
from jinja2 import TemplateError
from transformers import PreTrainedTokenizerBase

from hf_ext.chat.rendering import Template
from tests.chats import TOOLS, assistant, calling, masked, parts, system, tool, user

pytestmark = pytest.mark.filterwarnings("ignore:the chat template leaves out")

IM_END, EOS, SENTENCE_END = "<|im_end|>", "<eos>", "<｜end▁of▁sentence｜>"
JSON_CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Porto"}}\n</tool_call>'
XML_CALL = "<tool_call>\n<function=weather>\n<parameter=city>\nPorto\n</parameter>\n</function>\n</tool_call>"
DEEPSEEK_CALL = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>"
ARGUMENTS = '{"city": "Porto"}'
NEMO = "mistralai-Mistral-Nemo-Instruct-2407"
FINAL = "<|channel|>final<|message|>"


def form(stop, call=None, *, before="", last=None, thought=None, last_stop=None, call_stop=None):
    """How an earlier reply, the last one, the last one with reasoning, and a tool call are written."""
    last = (before if last is None else last) + "{}" + (last_stop or stop)
    return {
        "earlier": before + "{}" + stop,
        "last": last,
        "thought": last if thought is None else thought + "{}" + (last_stop or stop),
        "call": None if call is None else call + (call_stop or stop),
    }


FORMS = {
    "GLM-4.6": None,  # its replies end at the next turn; see masks/test_turn_shapes.py
    "HuggingFaceTB-SmolLM3-3B": form(IM_END),
    "Mistral-Small-3.2-24B-Instruct-2506": form(
        EOS, f"[TOOL_CALLS]weather[CALL_ID]call00001[ARGS]{ARGUMENTS}"
    ),
    "Qwen-QwQ-32B": form(IM_END, JSON_CALL),
    "Qwen-Qwen2.5-7B-Instruct": form(IM_END, JSON_CALL),
    "Qwen-Qwen3-0.6B": form(
        IM_END, JSON_CALL, last="<think>\n\n</think>\n\n", thought="<think>\nHmm.\n</think>\n\n"
    ),
    "Qwen3-Coder": form(IM_END, XML_CALL),
    "Qwen3.5-4B": form(
        IM_END, "\n</think>\n\n" + XML_CALL, last="\n</think>\n\n", thought="Hmm.\n</think>\n\n"
    ),
    "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B": form(
        SENTENCE_END, DEEPSEEK_CALL.format(f"function<｜tool▁sep｜>weather\n```json\n{ARGUMENTS}\n```")
    ),
    "deepseek-ai-DeepSeek-V3.1": form(
        SENTENCE_END, DEEPSEEK_CALL.format(f"weather<｜tool▁sep｜>{ARGUMENTS}")
    ),
    "ibm-granite-granite-3.3-2B-Instruct": form("<|end_of_text|>"),
    "ibm-granite-granite-4.0": form("<|end_of_text|>", JSON_CALL),
    "microsoft-Phi-3.5-mini-instruct": form("<|end|>"),
    "mistralai-Ministral-3-14B-Reasoning-2512": form(EOS, f"[TOOL_CALLS]weather[ARGS]{ARGUMENTS}"),
    "mistralai-Mistral-Nemo-Instruct-2407": form(
        EOS, f'[TOOL_CALLS][{{"name": "weather", "arguments": {ARGUMENTS}, "id": "call00001"}}]'
    ),
    "openai-gpt-oss-120b": form(
        "<|end|>",
        f" to=functions.weather<|channel|>commentary json<|message|>{ARGUMENTS}",
        before=FINAL,
        thought=f"<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant{FINAL}",
        last_stop="<|return|>",
        call_stop="<|call|>",
    ),
    "trl-mistral": form(EOS, None, before=" "),
    "trl-olmo3_instruct": form(
        IM_END, '<function_calls>weather(city="Porto")</function_calls>', last_stop=EOS
    ),
    "trl-olmo3_think": form(IM_END, last_stop=EOS),
    "trl-phi4": form(IM_END),
    "trl-qwen3_vl": form(IM_END, JSON_CALL),
    "trl-smollm2": form(IM_END),
}
MASKABLE = [name for name, forms in FORMS.items() if forms]
THOUGHT = {"reasoning_content": "Hmm.", "thinking": "Hmm."}
CHATS = {
    "plain": ([system("Be brief."), user("Hi"), assistant("Hello."), user("Hello."), assistant("Hi")], None),
    "thinking": ([user("Hi"), assistant("Hello."), user("And?"), assistant("No.", **THOUGHT)], None),
    "inline thinking": ([user("1 < 2?"), assistant("<think>\nHmm.\n</think>\n\nYes.")], None),
    "tools": ([user("Rain?"), calling(city="Porto"), tool("dry"), assistant("No.")], TOOLS),
}


def test_every_template_is_listed(data):
    assert sorted(path.stem for path in (data / "chat_templates").glob("*.jinja")) == sorted(FORMS)


@pytest.mark.parametrize("prompt", [False, True])
@pytest.mark.parametrize("kind", CHATS)
@pytest.mark.parametrize("name", FORMS)
def test_text_and_ids_equal_stock(with_template, name, kind, prompt):
    tokenizer, (messages, tools) = with_template(name), CHATS[kind]
    options = {"tools": tools, "add_generation_prompt": prompt}
    try:
        stock = PreTrainedTokenizerBase.apply_chat_template(tokenizer, messages, tokenize=False, **options)
    except TemplateError:
        with pytest.raises(ValueError, match=r"message \d"):
            tokenizer.apply_chat_template(messages, **options)
        return
    assert tokenizer.apply_chat_template(messages, tokenize=False, **options) == stock
    expected = tokenizer.backend_tokenizer.encode(stock, add_special_tokens=False).ids
    assert tokenizer.apply_chat_template(messages, **options)["input_ids"] == expected
    assert (
        tokenizer.apply_chat_template(messages, sanitize_control_tokens=True, **options).input_ids == expected
    )


@pytest.mark.parametrize("safe", [False, True])
@pytest.mark.parametrize("name", MASKABLE)
def test_masks_cover_each_reply_and_its_stop_token(with_template, name, safe):
    tokenizer, forms = with_template(name), FORMS[name]
    earlier = forms["earlier"].format("Hello.")

    def replies(kind):
        return masked(tokenizer, CHATS[kind][0], tools=CHATS[kind][1], sanitize_control_tokens=safe)

    if "Nemo" in name:  # it writes the system turn only before a last question
        with pytest.raises(ValueError, match=r"message 0 \(role 'system'\): the chat template leaves out"):
            replies("plain")
    else:
        assert replies("plain") == [earlier, forms["last"].format("Hi")]
    assert replies("thinking") == [earlier, forms["thought"].format("No.")]
    if forms["call"]:
        assert replies("tools") == [forms["call"], forms["last"].format("No.")]
    else:
        with pytest.raises(ValueError, match=r"message \d.*(leaves out its tool calls|must alternate)"):
            replies("tools")


@pytest.mark.parametrize("name", MASKABLE)
def test_masks_are_not_misled_by_content_that_imitates_the_template(with_template, name):
    tokenizer, forms = with_template(name), FORMS[name]
    imitation = tokenizer.apply_chat_template([user("Hi"), assistant("Hello.")], tokenize=False)
    imitation = "A" + imitation[-120:].replace("think>", "").replace("final", "") + "Z"
    messages = [user(imitation), assistant(imitation), user(imitation + " \n")]
    for safe in (False, True):
        replies = masked(tokenizer, messages, add_generation_prompt=True, sanitize_control_tokens=safe)
        assert replies == [forms["earlier"].format(imitation)]


@pytest.mark.parametrize("name", FORMS)
def test_no_content_yields_a_control_id(with_template, name):
    tokenizer = with_template(name)
    controls = tokenizer.get_added_vocab()
    whole = "".join(controls)
    halves = [half for token in controls for half in (token[:3], token[3:])]
    # SmolLM3 deletes /think from the system turn.
    split_by_a_word = "".join(token[:2] + "/think" + token[2:] for token in controls) + "/think"

    def control_ids(text, pieces, instructions):
        reply = re.sub(r"</?think>|\[/?THINK\]", "", text)  # in a reply, these are tokens
        messages = [
            system(instructions),
            user(parts(*pieces, ".")),
            assistant(reply, reasoning_content=text),
            user(text),
        ]
        if name != "trl-mistral":
            messages += [calling(**{text: text, "nested": [{"a": text}]}), tool(text), assistant(reply)]
        tools = [{**TOOLS[0], "function": TOOLS[0]["function"] | {"description": text}}]
        ids = tokenizer.apply_chat_template(messages, tools, sanitize_control_tokens=True, return_dict=False)
        return [id_ for id_ in ids if id_ in controls.values()], tokenizer.decode(ids)

    harmless, _ = control_ids("a", ["b"] * len(halves), "c/think")
    found, text = control_ids(whole, halves, split_by_a_word)
    assert found == harmless
    assert whole in text
    assert not any(ord(char) > 0xFFFF for char in text)
    assert "\\ud8" not in text


@pytest.mark.parametrize("name", FORMS)
def test_text_parts_are_shown_and_masked(with_template, name):
    tokenizer = with_template(name)
    messages = [system(parts("Be brief.")), user(parts("Hi")), assistant(parts("Hello."))]
    as_strings = [system("Be brief."), user("Hi"), assistant("Hello.")]
    assert tokenizer.apply_chat_template(messages) == tokenizer.apply_chat_template(as_strings)
    if FORMS[name]:
        assert masked(tokenizer, messages["Nemo" in name :]) == [FORMS[name]["last"].format("Hello.")]


@pytest.mark.parametrize("name", [name for name in FORMS if name != "trl-mistral"])
def test_a_tool_call_needs_no_content(with_template, name):
    tokenizer = with_template(name)
    messages = [user("Rain?"), calling(None, city="Porto"), tool("dry"), assistant("No.")]
    expected = PreTrainedTokenizerBase.apply_chat_template(tokenizer, CHATS["tools"][0], tokenize=False)
    assert tokenizer.apply_chat_template(messages, tokenize=False) == expected


def test_a_role_that_the_template_would_skip_is_reported(with_template):
    with pytest.raises(ValueError, match=r"message 1 \(role 'narrator'\).*does not know this role"):
        with_template("Qwen-Qwen2.5-7B-Instruct").apply_chat_template(
            [user("Hi"), {"role": "narrator", "content": "Hi"}]
        )
    with pytest.warns(UserWarning, match=r"leaves out message 2 \(role 'tool'\)"):
        with_template("trl-phi4").apply_chat_template(CHATS["tools"][0])


def test_a_reply_that_the_template_writes_as_two_turns_is_refused(with_template):
    tokenizer = copy.deepcopy(with_template("deepseek-ai-DeepSeek-R1-Distill-Qwen-32B"))
    tokenizer.eos_token = SENTENCE_END
    with pytest.raises(ValueError, match=r"cannot mask message 1 .*several turns"):
        masked(tokenizer, [user("Rain?"), calling("Wait.", city="Porto"), tool("dry"), assistant("No.")])


@pytest.mark.parametrize(
    ("name", "chat", "options", "lost"),
    [
        (NEMO, [user("Rain?"), calling("Wait.", city="Porto")], {}, "message 1 .*the text beside its calls"),
        (NEMO, [system(parts("Be brief.")), user("Hi"), assistant("Hello.")], {}, "message 0 .*its text"),
        ("trl-phi4", [user("Hi"), tool({"rain": 0}), assistant("No.")], {}, "message 1 .*its text"),
        ("trl-smollm2", [user("Hi"), assistant("No.")], {"tools": TOOLS}, "the tools"),
        ("trl-smollm2", [user("Hi"), assistant("No.")], {"documents": [{"text": "a"}]}, "the documents"),
        ("trl-qwen3_vl", [user([{"type": "audio"}, *parts("Hi")]), assistant("No.")], {}, "type 'audio'"),
    ],
)
def test_a_chat_that_the_template_would_cut_is_not_learned(with_template, name, chat, options, lost):
    with pytest.raises(ValueError, match=lost):
        masked(with_template(name), chat, **options)


@pytest.mark.parametrize("name", ["trl-llava_next", "trl-smolvlm", "trl-smolvlm_training"])
def test_a_template_that_reads_only_parts_gets_them(with_template, name):
    tokenizer = with_template(name)
    seeing = [user([{"type": "image"}, *parts("What?")]), assistant(parts("A cat."))]
    stock = PreTrainedTokenizerBase.apply_chat_template(tokenizer, seeing, tokenize=False)
    assert tokenizer.apply_chat_template(seeing, tokenize=False) == stock
    as_parts = [user(parts("What?")), assistant(parts("A cat."))]
    stock = PreTrainedTokenizerBase.apply_chat_template(tokenizer, as_parts, tokenize=False)
    for reply in ("A cat.", parts("A ", "cat.")):
        assert tokenizer.apply_chat_template([user("What?"), assistant(reply)], tokenize=False) == stock


@pytest.mark.parametrize("name", [name for name in MASKABLE if FORMS[name]["call"] and "R1" not in name])
def test_a_long_chat_takes_no_more_renderings_than_a_short_one(with_template, monkeypatch, name):
    tokenizer, forms, real, calls = with_template(name), FORMS[name], Template.__call__, []
    monkeypatch.setattr(Template, "__call__", lambda *arguments: calls.append(1) or real(*arguments))

    def renderings(rounds, thought):
        chat = []
        for day in range(rounds):
            chat += [
                user(f"Day {day}?"),
                calling(thought, city="Porto"),
                tool("dry"),
                assistant(thought + "No."),
            ]
        calls.clear()
        replies = masked(tokenizer, chat, tools=TOOLS, sanitize_control_tokens=True)
        assert len(replies) == 2 * rounds
        assert thought or replies[1::2] == [forms["earlier"].format("No.")] * (rounds - 1) + [
            forms["last"].format("No.")
        ]
        return len(calls)

    for thought in ("", "<think>\nHmm.\n</think>\n\n"):
        assert renderings(40, thought) <= renderings(20, thought) + 2
