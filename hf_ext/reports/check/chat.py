"""Checks of the special tokens and the chat template: what spoils fine-tuning without a sign."""

import re
import warnings
from typing import Any

from hf_ext.engine.options import EncodeOptions
from hf_ext.reports.check.result import Finding, NotApplicable
from hf_ext.reports.subject import Subject
from hf_ext.reports.wording import advice, listed, prose, say, token_labels

_CHAT = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello!"},
    {"role": "user", "content": "Who are you?"},
    {"role": "assistant", "content": "A model."},
]
_GENERATION_TAG = re.compile(r"\{%[-+]?\s*generation\s*[-+]?%\}")


def pad_is_eos(subject: Subject) -> list[Finding]:
    pad, eos = subject.settings.get("pad_token"), subject.settings.get("eos_token")
    if not pad or not eos:
        raise NotApplicable(f"the tokenizer names no {'eos' if pad else 'pad'} token")
    if pad != eos:
        return []
    id_ = subject.engine.token_to_id(eos)
    problem = say(
        "The pad token is the eos token, {}. A model tuned with a stock collator never learns to stop.", eos
    )
    example = say(
        "{} turns every id {} into the label -100, real stop tokens too.",
        "DataCollatorForLanguageModeling",
        prose(str(id_)),
    )
    remedy = advice(
        "Set `pad_token` to a token that the texts never hold, or build the labels from the masks."
    )
    return [Finding("pad-is-eos", "warning", problem, example, remedy, {"token": eos, "id": id_})]


def _apply(subject: Subject, **options: Any) -> Any:
    if not subject.settings.get("chat_template"):
        raise NotApplicable("there is no chat template")
    with warnings.catch_warnings(action="ignore"):
        return subject.tokenizer().apply_chat_template(_CHAT, **options)


def doubled_bos(subject: Subject) -> list[Finding]:
    if start := _doubled_start(subject, "Hi"):
        problem = say("The post-processor puts {} before every text twice.", start[0])
        example = say("{} encodes as {}.", "Hi", listed(start, " "))
        remedy = advice("Take one out of the `post_processor` of tokenizer.json.")
        return [Finding("doubled-bos", "warning", problem, example, remedy, {"tokens": start})]
    if not subject.settings.get("chat_template"):
        return []
    try:
        start = _doubled_start(subject, _apply(subject, tokenize=False))
    except Exception:  # a template is code, and may raise anything; `assistant_mask` reports that
        raise NotApplicable("the chat template fails") from None
    if not start:
        return []
    problem = say("The chat template writes {}, and stock encoding puts another before it.", start[0])
    example = say(
        "{} starts with {}.", "tok(tok.apply_chat_template(chat, tokenize=False))", listed(start, " ")
    )
    remedy = advice("Let `apply_chat_template` tokenize, or encode its text with `add_special_tokens=False`.")
    return [Finding("doubled-bos", "warning", problem, example, remedy, {"tokens": start})]


def _doubled_start(subject: Subject, text: str) -> list[str] | None:
    """The first tokens, if the post-processor put the first and the second is the same."""
    try:
        encoding = subject.engine.encodings((text,), EncodeOptions())[0]
    except ValueError:
        raise NotApplicable("the vocabulary cannot spell a sample text") from None
    ids = encoding.ids
    doubled = len(ids) > 2 and ids[0] == ids[1] and encoding.word_ids[0] is None
    return token_labels(subject.engine, ids[:3]) if doubled else None


def assistant_mask(subject: Subject) -> list[Finding]:
    stages = (
        (
            {"tokenize": False},
            "The chat template fails on a plain chat.",
            "Repair the template, or set another.",
        ),
        (
            {"return_dict": True, "return_assistant_tokens_mask": True},
            "The chat template gives no assistant mask, with the plugin or without.",
            "Put `{% generation %}` and `{% endgeneration %}` around each reply and its stop token.",
        ),
    )
    for options, problem, remedy in stages:
        try:
            result = _apply(subject, **options)
            if "return_dict" in options and not any(result["assistant_masks"]):
                raise ValueError("the mask is all zeros")
        except NotApplicable:
            raise
        except Exception as error:  # a template is code, and may raise anything
            example = say("A chat of two questions and two replies gives: {}", prose(str(error)[:300]))
            return [
                Finding(
                    "assistant-mask", "error", prose(problem), example, advice(remedy), {"error": str(error)}
                )
            ]
    if _GENERATION_TAG.search(subject.tokenizer().get_chat_template()):
        return []
    problem = say(
        "The chat template has no {} block, so stock transformers gives no assistant mask.",
        "{% generation %}",
    )
    example = say(
        "With {}, a chat of two replies gets a mask of {} zeros; the plugin marks {} of those tokens.",
        *("return_assistant_tokens_mask=True", len(result["input_ids"]), int(sum(result["assistant_masks"]))),
    )
    remedy = advice("Load it with `hf_ext.load_tokenizer`, whose masks need no such block, or add the block.")
    return [Finding("assistant-mask", "warning", problem, example, remedy, {})]
