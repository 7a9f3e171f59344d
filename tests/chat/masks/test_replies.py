import pytest
from tokenizers import AddedToken
from transformers import PreTrainedTokenizerBase

from tests.chats import FORGERY, assistant, calling, masked, runs, system, user

CHAT = [user("Hi"), assistant("Hello."), user("Bye"), assistant("בוקר טוב 🦒")]
REPLIES = ["Hello.<|im_end|>", "בוקר טוב 🦒<|im_end|>"]


def each(body, prompt="<|im_start|>assistant\n"):
    loop = "{% for m in messages %}" + body + "{% endfor %}"
    return loop + "{% if add_generation_prompt %}" + prompt + "{% endif %}"


def test_a_template_without_generation_blocks_gets_a_mask(smollm2):
    assert masked(smollm2, CHAT) == REPLIES


def test_the_generation_prompt_and_a_chat_without_replies_are_unmarked(smollm2):
    assert masked(smollm2, CHAT[:3], add_generation_prompt=True) == REPLIES[:1]
    assert masked(smollm2, [system("Be brief."), user("Hi")]) == []


@pytest.mark.parametrize(
    "messages",
    [
        [assistant("First."), user("Hi"), assistant("Second.")],
        [user("Hi"), assistant("First."), assistant("Second.")],
        [user(""), assistant(""), user(" \n"), assistant(" indented \n")],
        [user("assistant"), assistant("assistant"), user("\U0001d800"), assistant("\U0001d801 1")],
        [user(FORGERY), assistant(FORGERY)],
    ],
)
def test_odd_chats(smollm2, messages):
    replies = [message["content"] + "<|im_end|>" for message in messages if message["role"] == "assistant"]
    # A reply's first space can share a token with the header's line break.
    assert [reply.removeprefix("\n") for reply in masked(smollm2, messages)] == replies


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("tensors", [None, "np", "pt"])
def test_masks_follow_padding(smollm2, side, tensors):
    smollm2.padding_side = side
    batch = smollm2.apply_chat_template(
        [CHAT, CHAT[:2]], padding=True, return_tensors=tensors, return_assistant_tokens_mask=True
    )
    assert list(batch) == ["input_ids", "attention_mask", "assistant_masks"]
    rows = zip(batch["input_ids"], batch["assistant_masks"], strict=True)
    assert [runs(smollm2, ids, list(map(int, mask))) for ids, mask in rows] == [REPLIES, REPLIES[:1]]


@pytest.mark.parametrize(("side", "kept"), [("left", slice(-25, None)), ("right", slice(37))])
def test_masks_follow_truncation(smollm2, side, kept):
    whole = smollm2.apply_chat_template(CHAT, return_assistant_tokens_mask=True)["assistant_masks"][kept]
    smollm2.truncation_side = side
    cut = smollm2.apply_chat_template(
        CHAT, truncation=True, max_length=len(whole), return_assistant_tokens_mask=True
    )
    assert cut["assistant_masks"] == whole
    assert any(whole)


def test_generation_blocks_give_the_stock_mask(smollm2):
    template = each(
        "{{ m.role }}: {% if m.role == 'assistant' %}\n  {% generation %}\n{{ m.content }}<|im_end|>\n"
        "  {% endgeneration %}\n{% else %}{{ m.content }}\n{% endif %}"
    )
    options = {"chat_template": template, "return_assistant_tokens_mask": True}
    stock = PreTrainedTokenizerBase.apply_chat_template(smollm2, CHAT, **options)
    assert smollm2.apply_chat_template(CHAT, **options) == stock
    assert any(stock["assistant_masks"])


def test_a_generation_block_inside_a_macro_or_short_of_its_stop_token(smollm2):
    macro = (
        "{% macro turn(m) %}<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' %}"
        "{% generation %}{{ m.content }}{% endgeneration %}{% else %}{{ m.content }}{% endif %}"
        "<|im_end|>{% endmacro %}"
    )
    assert masked(smollm2, CHAT, chat_template=macro + each("{{ turn(m) }}")) == REPLIES


@pytest.mark.parametrize("ending", ["", "<|im_start|>assistant\n"])
def test_a_template_that_ignores_add_generation_prompt(smollm2, ending):
    template = each("<|im_start|>{{ m.role }}\n{{ m.content | trim }}<|im_end|>\n", "") + ending
    assert masked(smollm2, CHAT, chat_template=template) == REPLIES


def test_a_prompt_unlike_the_headers_of_past_turns(smollm2):
    template = each("### {{ m.role }}:\n{{ m.content }}<|im_end|>\n", "### Response:\n")
    assert masked(smollm2, CHAT, chat_template=template) == REPLIES


def test_a_header_token_that_swallows_whitespace_stays_unmarked(smollm2):
    smollm2.add_tokens([AddedToken("<|assistant|>", rstrip=True)], special_tokens=True)
    template = each("<|{{ m.role }}|>\n{{ m.content }}<|im_end|>", "<|assistant|>\n")
    assert masked(smollm2, [user("Hi"), assistant(" Yes")], chat_template=template) == ["Yes<|im_end|>"]


@pytest.mark.parametrize("name", ["mistral-v1", "mistral-v1-legacy", "t5", "qwen3"])
def test_other_pipelines(pair_of, name):
    tokenizer, _ = pair_of(name)
    template = each(
        "{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]"
        "{% else %} {{ m.content + eos_token }}{% endif %}",
        "",
    )
    replies = masked(
        tokenizer, [user("Hi"), assistant("Hello."), user("And?"), assistant("No.")], chat_template=template
    )
    assert [reply.strip() for reply in replies] == [text + tokenizer.eos_token for text in ("Hello.", "No.")]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("{{ m.role }}: {{ m.content }}\n", "no stop token"),
        ("<|im_start|>{{ m.role }}\n{{ m.content }}", "no stop token"),
        ("<|im_start|>{{ m.content }}{{ eos_token if loop.last }}", "no stop token"),
        ("{{ m.content }}<|im_end|>{{ messages[1].content if loop.last }}", "mixes it"),
    ],
)
def test_a_template_that_leaves_doubt_is_refused(smollm2, body, reason):
    with pytest.raises(ValueError, match=rf"cannot mask message 1 \(role 'assistant'\).*{reason}"):
        masked(smollm2, CHAT, chat_template=each(body, ""))


def test_tool_calls_with_no_arguments_or_with_json_text(smollm2):
    template = each(
        "<|im_start|>{{ m.role }}\n{{ m.content }}{% for c in m.tool_calls %}"
        "{{ c.function.name }}({{ c.function.arguments }}){% endfor %}<|im_end|>\n"
    )
    as_text = assistant("", tool_calls=[{"function": {"name": "f", "arguments": '{"a": 1}'}}])
    replies = masked(smollm2, [user("Hi"), calling(), user("And?"), as_text], chat_template=template)
    assert replies == ["weather({})<|im_end|>", 'f({"a": 1})<|im_end|>']


def test_replies_under_another_role_are_refused_not_left_unmarked(smollm2):
    with pytest.raises(ValueError, match=r"message 1 \(role 'bot'\): replies must have the role"):
        masked(smollm2, [user("Hi"), {"role": "bot", "content": "Hello."}])


@pytest.mark.parametrize("role", ["Assistant", "assistant ", "model", "gpt"])
@pytest.mark.parametrize("template", [None, "chatml"], ids=["no blocks", "generation blocks"])
def test_one_reply_under_another_role_is_named(smollm2, role, template):
    chat = [*CHAT[:3], {"role": role, "content": "Bye."}]
    with pytest.raises(ValueError, match=rf"message 3 \(role '{role}'\)"):
        masked(smollm2, chat, chat_template=template)


def test_any_other_role_is_left_out_with_a_warning(smollm2):
    with pytest.warns(UserWarning, match="the mask leaves out the role 'narrator'"):
        assert masked(smollm2, [{"role": "narrator", "content": "Dusk."}, *CHAT]) == REPLIES
