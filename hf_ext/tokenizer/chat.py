"""The part of a tokenizer that renders and encodes chats."""

import warnings
from collections.abc import Sequence
from typing import Any

from hf_ext.chat.messages import as_conversations
from hf_ext.chat.stream import StreamDecoder
from hf_ext.engine.options import Columns, EncodeOptions
from hf_ext.tokenizer.conversations import ChatCall
from hf_ext.tokenizer.rendering import Template, tool_schemas
from hf_ext.tokenizer.templating import TemplateMethods

WHOLE_TURNS = "turns"


class ChatMethods(TemplateMethods):
    def apply_chat_template(
        self,
        conversation: Any,
        tools: list[Any] | None = None,
        documents: list[dict[str, str]] | None = None,
        chat_template: str | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        tokenize: bool = True,
        *,
        sanitize_control_tokens: bool | None = None,
        padding: Any = False,
        truncation: bool | str = False,
        max_length: int | None = None,
        return_tensors: Any = None,
        return_dict: bool = True,
        return_assistant_tokens_mask: bool = False,
        tokenizer_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Any:
        """`tokenizer.apply_chat_template([{"role": "user", "content": "Hi"}], add_generation_prompt=True)`.

        As in transformers, with three options that work on any template, and together:

        - `return_assistant_tokens_mask=True` marks each reply and its stop token, or raises.
        - `sanitize_control_tokens=True` keeps whatever the messages, tools and documents hold as text.
        - `truncation="turns"` drops the oldest whole turns until the chat fits `max_length`.
        """
        if return_assistant_tokens_mask and not (tokenize and return_dict):
            raise ValueError("return_assistant_tokens_mask=True needs tokenize=True and return_dict=True")
        if continue_final_message and (add_generation_prompt or return_assistant_tokens_mask):
            other = "add_generation_prompt" if add_generation_prompt else "return_assistant_tokens_mask"
            raise ValueError(f"continue_final_message leaves the last message open, so it excludes {other}")
        if sanitize_control_tokens and not tokenize:
            raise ValueError(
                "sanitize_control_tokens=True needs tokenize=True: in a str, content and tokens look the same"
            )
        if sanitize_control_tokens is None:
            sanitize_control_tokens = tokenize and self.sanitize_control_tokens
        limit = None
        if truncation == WHOLE_TURNS:
            limit, truncation = self.model_max_length if max_length is None else max_length, False
            if not hasattr(limit, "__index__") or limit < 1:
                raise ValueError(f"max_length must be a whole number, 1 or more, not {limit!r}")
            max_length = max_length if padding == "max_length" else None

        source = self.get_chat_template(chat_template, tools)
        variables = kwargs | {"tools": tool_schemas(tools), "documents": documents}
        template = Template(source, self._template_name(source), self.special_tokens_map, variables)
        conversations, batched = as_conversations(conversation)
        call = ChatCall(
            self,
            template,
            add_generation_prompt,
            continue_final_message,
            return_assistant_tokens_mask,
            batched,
        )
        chats = call.render(conversations, sanitize_control_tokens, limit)
        if not tokenize:
            return [chat.text for chat in chats] if batched else chats[0].text

        options = dict(tokenizer_kwargs or ())
        if padding or truncation or max_length is not None:
            options |= {"padding": padding, "truncation": truncation, "max_length": max_length}
        if limit is not None:
            options["verbose"] = False
        batch = call.encode(chats, return_tensors, options)
        return batch if return_dict else batch["input_ids"]

    def stream_decoder(
        self, prompt_ids: Sequence[int] = (), skip_special_tokens: bool = False
    ) -> StreamDecoder:
        """`decoder.step(id)` gives the next piece of text, and `decoder.flush()` the last.

        `prompt_ids` are not printed. They decide the first space, and may end inside a character.
        """
        tidies = self.clean_up_tokenization_spaces and self._engine.vocabulary.kind != "BPE"
        tidy = self.clean_up_tokenization if tidies else None
        return StreamDecoder(self._engine, prompt_ids, skip_special_tokens, tidy)

    def _encode_rows(self, rows: tuple[Any, ...], options: EncodeOptions) -> tuple[Columns, Any]:
        native = self._engine.native
        if options.add_special_tokens and (native is None or native.plan.prefix):
            self._warn_of_second_bos(rows, options)
        return super()._encode_rows(rows, options)

    def _warn_of_second_bos(self, rows: tuple[Any, ...], options: EncodeOptions) -> None:
        bos = str(self._special_tokens_map.get("bos_token") or "")
        if not bos or options.split_special_tokens:
            return
        for row in rows:
            if isinstance(row, str) and row.startswith(bos):
                if self.add_bos_token:
                    warnings.warn(
                        f"the text already starts with {bos}, and the tokenizer adds another. For a rendered "
                        "chat pass add_special_tokens=False, or let apply_chat_template tokenize it",
                        stacklevel=5,
                    )
                return
