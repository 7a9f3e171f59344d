"""From chats to ids."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from hf_ext.chat.applying import ChatCall
from hf_ext.chat.controls import find_controls, placeholders
from hf_ext.chat.examples import encode_example
from hf_ext.chat.messages.checked import as_conversations
from hf_ext.chat.messages.tools import plain_schemas
from hf_ext.chat.rendering import Template, tool_schemas
from hf_ext.tokenizer import templates
from hf_ext.tokenizer.chat_batches import encode_rendered, with_masks
from hf_ext.tokenizer.methods.tokens import TokenMethods, saved_setting

WHOLE_TURNS = "turns"


class ChatMethods(TokenMethods):
    sanitize_control_tokens = saved_setting("sanitize_control_tokens", True)
    chat_control_tokens = saved_setting("chat_control_tokens", None)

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

        As in transformers, but whatever the messages, tools and documents hold stays text, unless
        `sanitize_control_tokens=False`. Two more options work on any template:

        - `return_assistant_tokens_mask=True` marks each reply and its stop token, or raises.
        - `truncation="turns"` drops the oldest whole turns until the chat fits `max_length`.
        """
        if return_assistant_tokens_mask and not (tokenize and return_dict):
            raise ValueError("return_assistant_tokens_mask=True needs tokenize=True and return_dict=True")
        if continue_final_message and (add_generation_prompt or return_assistant_tokens_mask):
            other = "add_generation_prompt" if add_generation_prompt else "return_assistant_tokens_mask"
            raise ValueError(f"continue_final_message leaves the last message open, so it excludes {other}")
        safe = self.sanitize_control_tokens if sanitize_control_tokens is None else sanitize_control_tokens
        limit = None
        if truncation == WHOLE_TURNS:
            limit, truncation = self.model_max_length if max_length is None else max_length, False
            if not hasattr(limit, "__index__") or limit < 1:
                raise ValueError(f"max_length must be a whole number, 1 or more, not {limit!r}")
            max_length = max_length if padding == "max_length" else None

        tools = tool_schemas(tools)
        source = self.get_chat_template(chat_template, tools)
        variables = kwargs | {"tools": tools, "documents": plain_schemas(documents, "documents")}
        conversations, batched = as_conversations(conversation)
        engine, masks = self._engine, return_assistant_tokens_mask
        call = self._chat_call(
            source, variables, add_generation_prompt, continue_final_message, masks, limit, batched
        )
        if not tokenize:
            texts = call.render_text(conversations, safe)
            return texts if batched else texts[0]

        chats = call.render(conversations, safe)
        texts = [chat.text for chat in chats]
        options = dict(tokenizer_kwargs or ())
        if padding or truncation or max_length is not None:
            options |= {"padding": padding, "truncation": truncation, "max_length": max_length}
        if limit is not None:
            options["verbose"] = False
        if masks:
            batch = encode_rendered(
                self, engine, texts, call.names, **options | {"return_offsets_mapping": True}
            )
            return with_masks(
                batch, engine, chats, batched, bool(options.get("return_offsets_mapping")), return_tensors
            )
        batch = encode_rendered(
            self, engine, texts if batched else texts[0], call.names, return_tensors=return_tensors, **options
        )
        return batch if return_dict else batch["input_ids"]

    def _chat_call(self, source: str, variables: dict[str, Any], *options: Any) -> ChatCall:
        engine, special = self._engine, self.special_tokens_map

        def ids_of(text: str, names: Mapping[str, str]) -> list[int]:
            return encode_rendered(self, engine, text, names, verbose=False, missing_bytes="ignore").input_ids

        template = Template(source, templates.name_of(self, source), special, variables)
        controls = partial(find_controls, engine, source, self.chat_control_tokens, placeholders(special))
        return ChatCall(template, controls, ids_of, *options)

    def _encode_example(self, chat: dict[str, Any]) -> tuple[list[int], list[int]]:
        """For shards, whose modules must not import transformers."""
        return encode_example(self, chat)

    def _mark_chat_inputs(
        self, source: str, conversations: Any, tools: Any, documents: Any, variables: Any, *modes: bool
    ) -> tuple[Any, Any, Any, dict[str, Any]]:
        """transformers' processors call this before they render a chat."""
        tokenize, masks = modes
        if masks or not tokenize:
            raise ValueError("a processor can sanitize control tokens only with tokenize=True, and no masks")
        given = variables | {"tools": tool_schemas(tools), "documents": documents}
        chats, given = self._chat_call(source, given).for_processor(as_conversations(conversations)[0])
        return chats, given.pop("tools"), given.pop("documents"), given

    def _refuse_control_tokens(self, source: str, conversations: Any, variables: dict[str, Any]) -> None:
        """For a processor that returns a chat as a str, or with masks."""
        given = variables | {"tools": tool_schemas(variables["tools"])}
        self._chat_call(source, given).refuse_control_tokens(as_conversations(conversations)[0])

    def get_chat_template(self, chat_template: str | None = None, tools: list[Any] | None = None) -> str:
        """The source of a template. A name is one of this tokenizer's, or else one of the package's."""
        return templates.source_of(self, chat_template, tools)

    def _use_template(self, name: str, system: str | None) -> None:
        templates.use(self, name, system)
