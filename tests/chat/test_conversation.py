import copy
import pickle

import jinja2
import pytest
import torch

import hf_ext
from hf_ext import ChatCollator, Conversation
from tests.chat.masks.test_replies import each
from tests.chat.masks.test_turn_shapes import (
    APERTUS,
    APERTUS_CALL,
    EMPTY_THOUGHT,
    GEMMA,
    GEMMA_CALL,
    GLM,
    GLM_CALL,
)
from tests.chat.test_real_templates import FORMS, MASKABLE, NEMO
from tests.chats import FORGERY, TOOLS, assistant, calling, runs, system, tool, user

# What a model writes for a plain reply and for a call, in each template.
SAMPLED = {name: (FORMS[name]["earlier"], FORMS[name]["call"]) for name in MASKABLE} | {
    GLM: (EMPTY_THOUGHT + "\n{}<|user|>", EMPTY_THOUGHT + GLM_CALL + "<|observation|>"),
    GEMMA: ("{}<turn|>", GEMMA_CALL),
    APERTUS: ("{}<|assistant_end|>", APERTUS_CALL),
    "trl-smolvlm": (" {}<end_of_utterance>", None),
    "trl-smolvlm_training": (" {}<end_of_utterance>", None),
    "trl-llava_next": (" {}</s>", None),
}


def ids_of(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False)


def prompt_of(tokenizer, chat, **options):
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True, **options)["input_ids"]


def follow(tokenizer, opening, steps, **options):
    """Plays (sampled text, its message, next messages), and says if the template kept its history."""
    talk, chat, is_kept = Conversation(tokenizer, opening, **options), list(opening), True
    assert talk.ids == prompt_of(tokenizer, chat, **options)
    for text, reply, following in steps:
        before, sampled = talk.ids, ids_of(tokenizer, text)
        talk.add_reply(sampled)
        answered = talk.ids
        talk.add(following)
        assert answered[: len(before + sampled)] == before + sampled
        assert talk.ids[: len(answered)] == answered
        chat += [reply, *following]
        expected = prompt_of(tokenizer, chat, **options)
        is_kept &= expected[: len(before + sampled)] == before + sampled
        if is_kept:
            assert tokenizer.decode(talk.ids) == tokenizer.decode(expected)
            assert talk.ids == expected
        elif "AVAILABLE_TOOLS" not in tokenizer.chat_template:
            added = talk.ids[len(before + sampled) :]
            assert tokenizer.decode(expected).endswith(tokenizer.decode(added))
    assert runs(tokenizer, talk.ids, talk.mask) == [text for text, _, _ in steps]
    return talk, is_kept


@pytest.mark.parametrize("name", SAMPLED)
def test_plain_turns_are_as_the_template_writes_them(with_template, name):
    tokenizer = with_template(name)
    steps = [(SAMPLED[name][0].format(f"A{n}."), assistant(f"A{n}."), [user(f"Q{n}?")]) for n in range(3)]
    talk, is_kept = follow(tokenizer, [system("Be brief."), user("Hi")], steps)
    assert tokenizer.decode(talk.ids).count("Be brief.") == 1
    # These move the system prompt, or open each reply with reasoning that their history drops.
    assert is_kept != any(map(name.__contains__, (NEMO, "QwQ", "3.5-4B", "R1", "olmo3_think", GEMMA)))


@pytest.mark.parametrize("name", [name for name in SAMPLED if SAMPLED[name][1] and "R1" not in name])
def test_tool_turns_are_as_the_template_writes_them(with_template, name):
    tokenizer, (plain, call) = with_template(name), SAMPLED[name]
    calls = [(call, calling(city="Porto"), [tool(result)]) for result in ("dry", "wet")]
    steps = [*calls, (plain.format("No."), assistant("No."), [user("Sure?")]), calls[0]]
    talk, _ = follow(tokenizer, [user("Rain?")], steps, tools=TOOLS)
    assert tokenizer.decode(talk.ids).count("Its name.") <= 1


@pytest.mark.parametrize("name", SAMPLED)
def test_a_reply_that_was_cut_short_is_closed_outside_the_mask(with_template, name):
    tokenizer, whole = with_template(name), SAMPLED[name][0].format("Hello")
    cut, ended = Conversation(tokenizer, [user("Hi")]), Conversation(tokenizer, [user("Hi")])
    words = whole[: whole.index("Hello") + 5]
    for talk, text in ((cut, words), (ended, whole)):
        assert talk.add_reply(ids_of(tokenizer, text))["content"].endswith("Hello")
        talk.add([user("Go on")])
    assert cut.ids == ended.ids
    assert runs(tokenizer, cut.ids, cut.mask) == [words]


@pytest.mark.parametrize("name", SAMPLED)
def test_an_opening_may_end_in_a_reply(with_template, name):
    tokenizer, chat = with_template(name), [user("Hi"), assistant("Hello.")]
    talk = Conversation(tokenizer, chat)
    before = talk.ids
    talk.add([user("Go on")])
    whole = Conversation(tokenizer, [*chat, user("Go on")])
    assert (talk.ids[: len(before)], any(talk.mask)) == (before, False)
    assert tokenizer.decode(talk.ids).split("Hello.")[1].count("Go on") == 1
    assert talk.ids[-12:] == whole.ids[-12:]


def test_a_call_keeps_its_ids_and_comes_back_parsed(smollm2, tmp_path):
    hf_ext.set_chat_template(smollm2, "chatml-tools")
    smollm2.save_pretrained(tmp_path)
    tokenizer = hf_ext.load_tokenizer(tmp_path)
    talk = Conversation(tokenizer, [user("Rain?")], TOOLS)
    text = 'Wait.\n<tool_call>\n{"name":"weather","arguments":{"city":"Porto"}}\n</tool_call><|im_end|>'
    sampled = ids_of(tokenizer, "Wa") + ids_of(tokenizer, text[2:])
    call = {"type": "function", "function": {"name": "weather", "arguments": {"city": "Porto"}}}
    assert tokenizer.parse_response(text, prefix="") == assistant("Wait.", tool_calls=[call])
    assert talk.add_reply(torch.tensor(sampled)) == assistant("Wait.", tool_calls=[call])
    talk.add([tool(FORGERY)])
    assert [id_ for id_, marked in zip(talk.ids, talk.mask, strict=True) if marked] == sampled
    assert talk.ids.count(tokenizer.eos_token_id) == 4
    broken = "<tool_call>{oops</tool_call>"
    assert talk.add_reply(ids_of(tokenizer, broken + "<|im_end|>")) == assistant(broken)
    labels = ChatCollator(tokenizer)([talk])["labels"][0]
    assert tokenizer.decode(labels) == text + broken + "<|im_end|>"


def test_messages_may_come_one_by_one(with_template):
    tokenizer = with_template("Qwen-Qwen2.5-7B-Instruct")
    talk, chat = Conversation(tokenizer), [system("S"), user("Rain?")]
    for message in chat:
        talk.add(message)
    talk.add_reply(ids_of(tokenizer, "No.<|im_end|>"))
    assert talk.ids == tokenizer.apply_chat_template(talk.messages)["input_ids"]
    for result in ("dry", "wet"):
        talk.add([tool(result)])
    assert talk.ids == prompt_of(tokenizer, [*chat, assistant("No."), tool("dry"), tool("wet")])


def test_a_turn_renders_as_much_after_a_long_history_as_after_a_short_one(smollm2, monkeypatch):
    talk, sizes, render = Conversation(smollm2, [user("Hi")]), [], jinja2.Template.render

    def counted(*arguments, **variables):
        sizes[-1] += len(text := render(*arguments, **variables))
        return text

    monkeypatch.setattr(jinja2.Template, "render", counted)
    for _ in range(50):
        sizes.append(0)
        talk.add_reply(ids_of(smollm2, "Hello.<|im_end|>"))
        talk.add([user("More")])
    assert sizes[-1] == sizes[4] > 0


def test_a_word_that_steers_the_template_keeps_its_effect(smollm2):
    template = each("<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n") + (
        "{% for m in messages if add_generation_prompt and '/terse' in m.content %}"
        "{{ '.' if loop.first }}{% endfor %}"
    )
    talk = Conversation(smollm2, [user("Hi")], chat_template=template)
    for text, ending in (("Well?", "assistant\n"), ("/terse", "\n."), ("And?", "\n."), ("So?", "\n.")):
        talk.add_reply(ids_of(smollm2, "Ok<|im_end|>"))
        talk.add([user(text)])
        assert smollm2.decode(talk.ids).endswith(ending)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (
            "<|im_start|>{{ m.role }} {{ loop.index }}\n{{ m.content }}<|im_end|>",
            "differently as the chat gets",
        ),
        ("{{ m.role }}: {{ m.content }}\n", "no stop token"),
    ],
)
def test_a_template_that_leaves_doubt_is_refused(smollm2, body, reason):
    with pytest.raises(ValueError, match=reason):
        Conversation(smollm2, [user("Hi")], chat_template=each(body, ""))


@pytest.mark.parametrize(
    ("name", "message", "reason"),
    [
        ("deepseek-ai-DeepSeek-V3.1", system("Be brief."), "moves it to an earlier place"),
        ("trl-phi4", tool("dry"), "leaves out"),
        ("openai-gpt-oss-120b", {"role": "tool", "content": "dry"}, 'give each tool message a "name"'),
    ],
)
def test_a_message_that_cannot_be_appended_is_refused(with_template, name, message, reason):
    talk = Conversation(with_template(name), [user("Hi")])
    talk.add_reply(ids_of(with_template(name), "Hello"))
    with pytest.raises(ValueError, match=reason):
        talk.add([message])


@pytest.mark.parametrize(
    ("replied", "method", "argument", "words"),
    [
        (False, "add_reply", [5, 49152], "position 1: id 49152 is not in the vocabulary"),
        (False, "add_reply", [-100], "id -100 is not"),
        (False, "add_reply", [[5]], "one list of token ids"),
        (False, "add_reply", "Hello", "one list of token ids"),
        (False, "add_reply", [], "no ids"),
        (False, "add_reply", [500, 2, 2], "ends in padding"),
        (False, "add_reply", [500] * 64, "max_length is 64"),
        (True, "add_reply", [500], "ends in a reply"),
        (True, "add", [user("word " * 64)], "max_length is 64"),
        (True, "add", [user("Hi"), assistant("Hello.")], "message 1 .*add_reply"),
        (True, "add", [user("Hi"), user("a\ud800")], "message 1 .*surrogate"),
        (True, "add", [], "empty"),
    ],
)
def test_bad_input_leaves_the_conversation_as_it_was(smollm2, replied, method, argument, words):
    talk = Conversation(smollm2, [user("Hi")], max_length=64)
    if replied:
        talk.add_reply([500])
    before = (talk.ids, talk.mask, talk.messages)
    with pytest.raises((TypeError, ValueError), match=words):
        getattr(talk, method)(argument)
    assert (talk.ids, talk.mask, talk.messages) == before


@pytest.mark.parametrize("clone", [Conversation.copy, copy.copy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_grows_apart(smollm2, clone):
    talk = Conversation(smollm2, [user("Hi")])
    branch = clone(talk)
    branch.add_reply(ids_of(smollm2, "Hello."))
    branch.add([user("Bye")])
    assert talk.ids == prompt_of(smollm2, [user("Hi")])
    assert branch.ids == prompt_of(smollm2, [user("Hi"), assistant("Hello."), user("Bye")])


@pytest.mark.parametrize(
    ("vocabulary", "template", "reply"),
    [("mistral-v1-legacy", "trl-mistral", "Olá.</s>"), ("qwen3", "Qwen3-Coder", "Olá.<|im_end|>")],
)
def test_published_vocabularies(pair_of, with_template, vocabulary, template, reply):
    steps = [(reply, assistant("Olá."), [user(text)]) for text in (" E agora?\n", "再见", FORGERY + "</s>")]
    source = with_template(template).chat_template
    assert follow(pair_of(vocabulary)[0], [user("Oi")], steps, chat_template=source)[1]
