import copy
import warnings

import jinja2
import pytest
from transformers import PreTrainedTokenizerFast

import hf_ext
from tests.chats import assistant, parts, user

CHAT = [user("Hi"), assistant("Hello."), user("row  7")]


def test_the_worked_example(smollm2):
    assert smollm2.apply_chat_template([user("Hi")], add_generation_prompt=True, tokenize=False) == (
        "<|im_start|>system\n"
        "You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
        "<|im_start|>user\n"
        "Hi<|im_end|>\n"
        "<|im_start|>assistant\n"
    )
    own_system = [{"role": "system", "content": "Be brief."}, user("Hi")]
    assert "SmolLM" not in smollm2.apply_chat_template(own_system, tokenize=False)


@pytest.fixture(scope="module")
def stock(folder_of):
    return PreTrainedTokenizerFast.from_pretrained(folder_of("smollm2"))


@pytest.mark.parametrize("conversation", [CHAT, [CHAT, CHAT[:1]]])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tokenize": False},
        {"return_dict": False, "add_generation_prompt": True},
        {"continue_final_message": True},
        {"padding": True},
        {"padding": "max_length", "max_length": 36, "truncation": True},
        {"tokenizer_kwargs": {"return_offsets_mapping": True, "return_attention_mask": False}},
        {"chat_template": "{{ greeting }}{{ eos_token }}", "greeting": "Hi", "eos_token": "!"},
    ],
)
def test_ordinary_calls_equal_stock(pair_of, stock, conversation, options):
    ours = pair_of("smollm2")[0].apply_chat_template(conversation, **options)
    assert ours == stock.apply_chat_template(conversation, **options)


def test_a_rendered_chat_gets_no_second_bos():
    tokenizer = hf_ext.ByteBPETokenizer.train(
        ["hello"], 259, chat_template="{{ bos_token + messages[0].content }}"
    )
    tokenizer.add_eos_token = False
    text, ids = (
        tokenizer.apply_chat_template(CHAT, tokenize=False),
        tokenizer.apply_chat_template(CHAT).input_ids,
    )
    other = [tokenizer.bos_token_id, *tokenizer.encode("a", add_special_tokens=False)]
    assert tokenizer.encode(text) == ids
    assert tokenizer(["a", text]).input_ids == [other, ids]
    assert tokenizer(["a", text], padding=True, truncation=True, max_length=3).input_ids == [
        [*other, 0],
        ids[:3],
    ]
    flat = tokenizer.encode_flat([text, "a", text])
    assert flat.ids.tolist() == ids + other + ids
    assert flat.bounds.tolist() == [0, len(ids), len(ids) + 2, 2 * len(ids) + 2]

    tokenizer.chat_template = None
    with pytest.warns(UserWarning, match="starts with <bos>.*add_special_tokens=False") as caught:
        assert tokenizer(text).input_ids == ids[:1] + ids
    assert caught[0].filename == __file__


def test_on_the_library_and_not_where_no_bos_is_added(pair_of, smollm2):
    with pytest.warns(UserWarning, match="starts with <s>"):
        pair_of("mistral-v1")[0].encode("<s>[INST] Hi [/INST]")
    with warnings.catch_warnings(action="error"):
        smollm2(smollm2.apply_chat_template(CHAT, tokenize=False))


def test_text_parts_work_and_the_messages_are_left_alone(smollm2):
    messages = [user(parts("Hello", " there"))]
    before = copy.deepcopy(messages)
    assert smollm2.apply_chat_template(messages) == smollm2.apply_chat_template([user("Hello there")])
    assert messages == before


@pytest.mark.parametrize(
    ("conversation", "error", "words"),
    [
        ([user("Hi"), assistant(None)], ValueError, r"message 1 \(role 'assistant'\) has no content"),
        ([{"role": "user"}], ValueError, r"message 0 \(role 'user'\) has no content"),
        ([{"role": "user", "text": "Hi"}], ValueError, r"message 0 \(role 'user'\) has no content"),
        ([{"content": "Hi"}], ValueError, "message 0: its role must be a str"),
        ([user("Hi"), "Hello"], TypeError, "message 1: expected a dict"),
        ([user(7)], TypeError, r"message 0 .*content is a str or a list of parts, got int"),
        ([user("Hi"), user({"a": 1})], ValueError, r"message 1 .*line \d"),
        ([user([{"type": "text"}])], ValueError, "message 0 .* has no text"),
        ([user([{"type": "image"}])], ValueError, "message 0 .* has a part that is not text"),
        ([user("Hi"), user("\ud800")], ValueError, "message 1 .*surrogate"),
        ([CHAT, [user(None)]], ValueError, "conversation 1: message 0"),
        ([], ValueError, "the conversation is empty"),
        ("Hi", TypeError, "a conversation is a list of messages, got str"),
        (user("Hi"), TypeError, "a conversation is a list of messages, got dict"),
    ],
)
def test_a_bad_message_is_named(pair_of, conversation, error, words):
    with pytest.raises(error, match=words):
        pair_of("smollm2")[0].apply_chat_template(conversation)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{{ messages }}\n{% for %}", "line 2: Expected an expression"),
        ("\n\n{{ messages | nonsense }}", "line 3: No filter named 'nonsense'"),
        ("{{ messages }}\n{{ 1 // 0 }}", "line 2: .*division"),
        ("{{ messages.__class__.__mro__ }}", "line 1: .*unsafe"),
    ],
)
def test_a_broken_template_is_named_with_its_line(smollm2, source, words):
    smollm2.chat_template = {"default": smollm2.chat_template, "mine": source}
    with pytest.raises(ValueError, match=f"^the chat template 'mine' of .*, {words}") as caught:
        smollm2.apply_chat_template(CHAT, chat_template="mine")
    assert isinstance(caught.value, jinja2.TemplateError)


def test_a_tokenizer_without_a_template_says_how_to_get_one(pair_of):
    with pytest.raises(ValueError, match=r"no chat template.*set_chat_template"):
        pair_of("gpt2")[0].apply_chat_template(CHAT)
