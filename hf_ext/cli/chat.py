"""`hf-ext chat`: one streamed answer, or a conversation."""

import sys
import tempfile
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from hf_ext.cli.terminal import AsJson, Revision, keep_bars_out_of_logs, tell, write, write_json


def chat(
    name: Annotated[str, typer.Argument(metavar="MODEL", help="A Hub name or a folder.")],
    prompt: Annotated[
        str | None, typer.Argument(metavar="[PROMPT]", help="[default: a conversation, a line for each turn]")
    ] = None,
    no_template: Annotated[bool, typer.Option("--no-template", help="Continue the text as it is.")] = False,
    template: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Use chatml, chatml-tools or plain, not the model's own."),
    ] = None,
    system: Annotated[str | None, typer.Option(metavar="TEXT", help="The system turn.")] = None,
    max_new_tokens: Annotated[int, typer.Option(min=1, metavar="N", help="The longest reply.")] = 256,
    temperature: Annotated[
        float | None,
        typer.Option(min=0, metavar="T", help="Sample; 0 is greedy. [default: the model's setting]"),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**63 - 1, metavar="N", help="Make sampling repeatable.")
    ] = None,
    device_map: Annotated[str | None, typer.Option(metavar="MAP", help="auto, cpu, cuda and so on.")] = None,
    revision: Revision = None,
    as_json: AsJson = False,
) -> None:
    """Stream a model's answer. What you type stays text, even if it spells a control token."""
    if no_template and (template or system is not None):
        raise ValueError("--no-template continues plain text, so it excludes --template and --system")
    from hf_ext.chat.templates import named_template

    if template:
        named_template(template)
    from hf_ext.model.batch import check_causal
    from hf_ext.model.load import load
    from hf_ext.model.templates import set_chat_template

    keep_bars_out_of_logs()
    options: dict[str, Any] = {"max_new_tokens": max_new_tokens, "seed": seed}
    if temperature is not None:
        options |= {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}

    with tempfile.TemporaryDirectory(prefix="hf-ext-offload-") as offload_folder:
        model, tokenizer = load(name, device_map=device_map, offload_folder=offload_folder, revision=revision)
        check_causal(model)
        if template:
            set_chat_template(tokenizer, template, model)
        elif not no_template and tokenizer.chat_template is None:
            if system is not None:
                raise ValueError(f"{name} has no chat template for --system; choose one with --template")
            tell(f"{name} has no chat template, so it continues the text; --template plain gives it one")
            no_template = True

        history: Any = [] if system is None else [{"role": "system", "content": system}]
        for text in _typed_turns() if prompt is None else [prompt]:
            try:
                asked = text if no_template else _asked(model, tokenizer, history, text, max_new_tokens)
                reply = _answer(model, tokenizer, asked, options, as_json)
            except ValueError as error:
                if prompt is not None or not sys.stdin.isatty():
                    raise
                tell(f"error: {error}")
            else:
                history = (
                    [*asked, {"role": "assistant", "content": reply}] if isinstance(asked, list) else asked
                )


def _asked(model: Any, tokenizer: Any, history: Any, text: str, new_tokens: int) -> Any:
    """The `Conversation` with one more question. Once the context is full, a new one with the latest turns.

    In a template that cannot be appended to, it is a list of messages, which is rendered anew each turn.
    """
    from hf_ext.chat.appending import UnsupportedTemplate
    from hf_ext.chat.conversation import Conversation
    from hf_ext.chat.turns import TurnTooLong, fit_turns
    from hf_ext.model.prompts import context_of, prompt_limit

    def opened(chat: list[Any]) -> Conversation:
        return Conversation(tokenizer, chat, max_length=sys.maxsize, sanitize_control_tokens=True)

    def size(talk: Conversation) -> int:
        return context - talk.room(context)

    question, context = {"role": "user", "content": text}, context_of(model, tokenizer)
    limit, messages = prompt_limit(context, new_tokens), [*getattr(history, "messages", history), question]
    if isinstance(history, Conversation):
        longer = history.copy()
        longer.add([question])
        if size(longer) <= limit:
            history.add([question])  # the model's cache goes with this object
            return history
    try:
        return opened(fit_turns(messages, lambda chat: size(opened(chat)), limit))
    except (TurnTooLong, UnsupportedTemplate):
        return messages


def _typed_turns() -> Iterator[str]:
    if interactive := sys.stdin.isatty():
        tell("Type a message. Ctrl-D ends the conversation.")
    while True:
        if interactive:
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line.strip():
            yield line.rstrip("\r\n")


def _answer(model: Any, tokenizer: Any, prompt: Any, options: dict[str, Any], as_json: bool) -> str:
    from hf_ext.model.generate import generate, stream

    if as_json:
        (reply,) = generate(model, tokenizer, [prompt], **options)
        write_json(vars(reply))
        sys.stdout.flush()
        return reply.text
    text = ""
    for piece in stream(model, tokenizer, prompt, **options):
        write(piece)
        text += piece
    write("\n")
    return text
