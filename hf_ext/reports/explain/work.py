"""`explain`: why a text or a chat was tokenized as it was."""

from collections.abc import Mapping

from hf_ext.corpus.documents import check_text
from hf_ext.reports.explain.chat import Conversation, explain_chat
from hf_ext.reports.explain.result import Explanation
from hf_ext.reports.explain.text import check_length, explain_text
from hf_ext.reports.subject import Model, open_subject


def explain(
    model: Model,
    text: str | Conversation,
    *,
    add_special_tokens: bool = True,
    revision: str | None = None,
) -> Explanation:
    """The tokens, the merges and the gaps of a text: `explain("HuggingFaceTB/SmolLM2-135M", " Wikipedia")`.

    `model` is a name, a folder or a tokenizer. A list of messages in place of the text is rendered by the
    chat template, and shown with its assistant mask. So is a dataset's row with "messages" and "tools".
    """
    if isinstance(text, list | tuple | Mapping):
        return explain_chat(open_subject(model, revision), text)
    text = check_text(text, "the text")
    check_length(len(text))
    subject = open_subject(model, revision)
    return explain_text(subject.name, subject.engine, text, add_special_tokens)
