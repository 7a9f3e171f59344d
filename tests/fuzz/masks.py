"""Random chats in the real templates, with safe content: each mask is right, and no content is a control id.

The right mask is read off each template's source, in tests/chat/test_real_templates.py.
"""

from tests.awkward import wild_text
from tests.chat.conftest import templated
from tests.chat.test_real_templates import FORMS, MASKABLE
from tests.chats import assistant, runs, system, user
from tests.conftest import DATA


def content(rng, tokenizer):
    controls = list(tokenizer.get_added_vocab())
    imitation = tokenizer.apply_chat_template([user("Hi"), assistant("Hello.")], tokenize=False)[-90:]
    pieces = [*rng.sample(controls, 3), rng.choice(controls)[:4], imitation, "assistant", "\n", " ", "Hi"]
    text = "".join(rng.choices([*pieces, wild_text(rng)[:60]], k=rng.randint(1, 4)))
    # Templates rightly treat reasoning, and channels named in a message, in ways of their own.
    return text.replace("think", "").replace("<|channel|>", "").strip() or "."


def check(rng):
    name = rng.choice(MASKABLE)
    tokenizer, forms = templated(DATA / "chat_templates" / f"{name}.jinja"), FORMS[name]
    roles = [system] * rng.randint(0, 1) + [user, assistant] * rng.randint(1, 3) + [user] * rng.randint(0, 1)
    texts = [content(rng, tokenizer) for _ in roles]
    texts = [rng.choice(texts) for _ in roles]  # so that some messages are equal
    prompt = roles[-1] is user and rng.random() < 0.5

    def encode(contents):
        messages = [role(text) for role, text in zip(roles, contents, strict=True)]
        options = {"sanitize_control_tokens": True, "return_assistant_tokens_mask": True}
        return tokenizer.apply_chat_template(messages, add_generation_prompt=prompt, **options)

    batch, harmless = encode(texts), encode(["word"] * len(roles))
    controls = set(tokenizer.get_added_vocab().values())
    assert [i for i in batch.input_ids if i in controls] == [
        i for i in harmless.input_ids if i in controls
    ], name
    expected = [
        forms["last" if at == len(roles) - 1 else "earlier"].replace("{}", texts[at])
        for at, role in enumerate(roles)
        if role is assistant
    ]
    assert runs(tokenizer, batch.input_ids, batch.assistant_masks) == expected, (name, texts)
