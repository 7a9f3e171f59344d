"""Random chats in the real templates, in safe mode: each mask is right, and the caller makes no control id.

Hostile text goes into contents, roles, tool schemas, documents and arguments, as values and as keys. Its
control ids must be those of the same chat with harmless words. The right mask is read off each template's
source, in tests/chat/test_real_templates.py. A `Conversation` gets such text too, and random sampled ids.
"""

import re
import warnings
from html import unescape
from itertools import count

from tests.awkward import wild_text
from tests.chat.conftest import templated
from tests.chat.test_conversation import SAMPLED, follow, ids_of
from tests.chat.test_real_templates import FORMS, MASKABLE
from tests.chats import TOOLS, as_written, assistant, calling, parts, runs, system, tool, user
from tests.conftest import DATA

# Templates rightly treat reasoning, and channels named in a message, in ways of their own.
READ_BY_TEMPLATES = re.compile(r"think|<\|channel\|>", re.IGNORECASE)
CALL_TAGS = re.compile("call", re.IGNORECASE)
# What a template may put around a key or a role to make a token of it.
BRACKETS = ("<>", "<>|｜", "<>/", "[]")


def content(rng, tokenizer):
    controls = list(tokenizer.get_added_vocab())
    imitation = tokenizer.apply_chat_template([user("Hi"), assistant("Hello.")], tokenize=False)[-90:]
    pieces = [*rng.sample(controls, 3), rng.choice(controls)[:4], imitation, "assistant", "\n", " ", "Hi"]
    text = "".join(rng.choices([*pieces, wild_text(rng)[:60]], k=rng.randint(1, 4)))
    return READ_BY_TEMPLATES.sub("", text).strip() or "."


def name(rng, tokenizer):
    """A control token, whole, without its brackets, or as the end of one and the start of another."""
    first, second = rng.choices(list(tokenizer.get_added_vocab()), k=2)
    cut = rng.randint(1, 2)
    return rng.choice([first, first.strip(rng.choice(BRACKETS)), first[cut:] + second[:-cut]])


def tool_chat(text, key, role):
    """The messages and the other arguments of a call. Each use of `text` or `key` gives one string."""
    properties = {key(): {"type": "string", "description": text(), key(): text(), "enum": [text()]}}
    parameters = {"type": "object", "properties": properties, "required": [*properties], key(): [text()]}
    function = {"name": key(), "description": text(), "parameters": parameters, key(): {key(): text()}}
    call = calling(**{key(): text(), key(): [{key(): text()}]})
    call["tool_calls"][0]["function"]["name"] = function["name"]
    messages = [user(parts("Hi ", text(), key())), call, tool(text()), assistant(CALL_TAGS.sub("_", text()))]
    if role:
        messages.append({"role": role, "content": text()})
    documents = [{"title": key(), "text": text(), key(): text()}]
    return messages, {"tools": [{"type": "function", "function": function}], "documents": documents}


def encode(tokenizer, messages, **options):
    batch = tokenizer.apply_chat_template(messages, sanitize_control_tokens=True, **options)
    controls = set(tokenizer.get_added_vocab().values())
    return batch, [id_ for id_ in batch.input_ids if id_ in controls]


def check_contents(rng, tokenizer, forms):
    roles = [user, assistant] * rng.randint(1, 3) + [user] * rng.randint(0, 1)
    # Mistral Nemo writes a system turn only before a last question, and a reply's call tags are refused.
    roles = [system] * rng.randint(
        0, roles[-1] is user or "system_message" not in tokenizer.chat_template
    ) + roles
    texts = [CALL_TAGS.sub("_", content(rng, tokenizer)) for _ in roles]
    texts = [rng.choice(texts) for _ in roles]  # so that some messages are equal
    prompt = roles[-1] is user and rng.random() < 0.5
    options = {"add_generation_prompt": prompt, "return_assistant_tokens_mask": True}

    messages = [
        role(text) | {"weight": int(rng.random() < 0.8)} for role, text in zip(roles, texts, strict=True)
    ]
    batch, found = encode(tokenizer, messages, **options)
    assert found == encode(tokenizer, [role("word") for role in roles], **options)[1], texts
    expected = [
        forms["last" if at == len(roles) - 1 else "earlier"].replace("{}", texts[at])
        for at, role in enumerate(roles)
        if role is assistant and messages[at]["weight"]
    ]
    assert runs(tokenizer, batch.input_ids, batch.assistant_masks) == expected, texts


def check_schemas_keys_and_roles(rng, tokenizer, forms):
    used, numbers = {"user", "assistant", "system", "tool", "observation"}, count()

    def key():
        while (candidate := name(rng, tokenizer)) in used:
            if rng.random() < 0.2:  # a template with few tokens has few names
                candidate += str(next(numbers))
                break
        used.add(candidate)
        return candidate

    def word():
        return f"word{next(numbers)}"

    role = key() if rng.random() < 0.4 else None
    messages, options = tool_chat(lambda: content(rng, tokenizer), key, role)
    twin, twin_options = tool_chat(word, word, role and "narrator")
    try:
        _, expected = encode(tokenizer, twin, **twin_options)
    except ValueError as refusal:
        assert "narrator" in str(refusal)
        messages, twin = messages[:-1], twin[:-1]
        _, expected = encode(tokenizer, twin, **twin_options)
        role = None
    # A key that the template completes to <eos> makes a reply look like two turns, and its mask is refused.
    masks = not role and not any("eos" in name for name in used)
    if masks and "documents" not in tokenizer.chat_template:
        del options["documents"]
    batch, found = encode(tokenizer, messages, return_assistant_tokens_mask=masks, **options)
    assert found == expected, (messages, options)
    # Mistral's templates pass a function's name through Jinja's escaping of HTML.
    written = as_written(tokenizer, messages, **options)
    assert unescape(tokenizer.decode(batch.input_ids)) == unescape(written), (messages, options)
    if masks:
        call, reply = runs(tokenizer, batch.input_ids, batch.assistant_masks)
        assert call.endswith(forms["call"][-5:]), (messages, options)
        assert reply == forms["last"].replace("{}", messages[3]["content"]), (messages, options)


def check_conversation(rng, tokenizer, template):
    """Replies as the template writes them give its ids. Any other ids stay as they were sampled."""
    plain, call = SAMPLED[template]
    steps = []
    for turn in range(rng.randint(1, 5)):
        text = (
            f"{turn}: {content(rng, tokenizer)}"  # Mistral's templates confuse two questions that are equal
        )
        if call and rng.random() < 0.4:
            steps.append((call, calling(city="Porto"), [tool(text)]))
        else:
            steps.append((plain.format("Yes."), assistant("Yes."), [user(text)]))
    opening = [system(content(rng, tokenizer))] * rng.randint(0, 1) + [user("Hi")]
    talk, _ = follow(tokenizer, opening, steps, tools=TOOLS if call else None)

    before, marked, twin = talk.ids, talk.mask, talk.copy()
    sampled = rng.choices(range(len(tokenizer)), k=rng.randint(0, 9)) + ids_of(tokenizer, ".")
    sampled += rng.choice([[], [rng.choice([*talk.stop_ids, tokenizer.eos_token_id])]])
    for branch, text in ((talk, content(rng, tokenizer)), (twin, "word")):
        branch.add_reply(sampled)
        branch.add([user(text)])
    assert talk.ids[: len(before + sampled)] == before + sampled
    assert talk.mask == marked + [1] * len(sampled) + [0] * (len(talk) - len(before + sampled))
    controls = set(tokenizer.get_added_vocab().values())
    assert [id_ for id_ in talk.ids if id_ in controls] == [id_ for id_ in twin.ids if id_ in controls]


def check(rng):
    grows = rng.random() < 0.3
    template = rng.choice([*SAMPLED] if grows else MASKABLE)
    tokenizer, forms = templated(next(DATA.glob(f"*chat_templates/{template}.jinja"))), FORMS.get(template)
    try:
        with warnings.catch_warnings(action="ignore"):
            if grows:
                check_conversation(rng, tokenizer, template)
            elif forms["call"] is None or rng.random() < 0.5:
                check_contents(rng, tokenizer, forms)
            else:
                check_schemas_keys_and_roles(rng, tokenizer, forms)
    except Exception as error:
        error.add_note(template)
        raise
