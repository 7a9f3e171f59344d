"""The part of a tokenizer that says, and sets, what goes around a text."""

from collections.abc import Iterable

import tokenizers

from hf_ext.engine.stages import adds_prefix_space, with_prefix_space, with_wrapping
from hf_ext.tokenizer.vocabulary import VocabularyMethods


class WrappingMethods(VocabularyMethods):
    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return self._engine.special_token_count(pair)

    def _wrapped(self, first: list[int], second: list[int] | None) -> Iterable[tuple[int, int, int]]:
        """The id, type id and special flag of each position, once the file's post-processor has run."""
        # The post-processor takes only Encodings, so it wraps a one-token probe in place of each text.
        probe = tokenizers.Encoding()
        probe.pad(1, pad_id=2**32 - 1)
        processor = self._engine.stages.post_processor
        texts = [first] if second is None else [first, second]
        if processor is None:
            return [(id_, type_id, 0) for type_id, ids in enumerate(texts) for id_ in ids]
        layout = processor.process(probe, None if second is None else probe)
        return [
            (id_, type_id, int(slot != probe.ids[0]))
            for slot, type_id in zip(layout.ids, layout.type_ids, strict=True)
            for id_ in (texts.pop(0) if slot == probe.ids[0] else [slot])
        ]

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [id_ for id_, _, _ in self._wrapped(token_ids_0, token_ids_1)]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [type_id for _, type_id, _ in self._wrapped(token_ids_0, token_ids_1)]

    def get_special_tokens_mask(
        self,
        token_ids_0: list[int],
        token_ids_1: list[int] | None = None,
        already_has_special_tokens: bool = False,
    ) -> list[int]:
        if already_has_special_tokens:
            return super().get_special_tokens_mask(token_ids_0, token_ids_1, True)
        return [special for _, _, special in self._wrapped(token_ids_0, token_ids_1)]

    @property
    def add_prefix_space(self) -> bool:
        """Whether the first word is read as if a space came before it. It can be set."""
        return adds_prefix_space(self._engine.spec)

    @add_prefix_space.setter
    def add_prefix_space(self, wanted: bool) -> None:
        self._engine = self._engine.with_stages(with_prefix_space(self._engine.spec, bool(wanted)))

    @property
    def add_bos_token(self) -> bool:
        """Whether `add_special_tokens=True` starts a text with `bos_token`. It can be set."""
        return (
            self.bos_token is not None and self.build_inputs_with_special_tokens([-1])[0] == self.bos_token_id
        )

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        self._set_wrapping(wanted, self.add_eos_token)

    @property
    def add_eos_token(self) -> bool:
        """Whether `add_special_tokens=True` ends a text with `eos_token`. It can be set."""
        return (
            self.eos_token is not None
            and self.build_inputs_with_special_tokens([-1])[-1] == self.eos_token_id
        )

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        self._set_wrapping(self.add_bos_token, wanted)

    def _set_wrapping(self, bos: bool, eos: bool) -> None:
        if (bool(bos), bool(eos)) == (self.add_bos_token, self.add_eos_token):
            return
        for wanted, role in ((bos, "bos_token"), (eos, "eos_token")):
            if wanted and getattr(self, role) is None:
                raise ValueError(f"add_{role} is set, but the tokenizer has no {role}")
        first = (self.bos_token, self.bos_token_id) if bos else None
        last = (self.eos_token, self.eos_token_id) if eos else None
        self._engine = self._engine.with_stages(with_wrapping(self._engine.spec, first, last))
