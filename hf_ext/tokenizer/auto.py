"""Making AutoTokenizer return our classes."""

from transformers import PreTrainedConfig

from hf_ext.tokenizer.kinds import KINDS, ByteBPETokenizer


class _Marker(PreTrainedConfig):
    """AutoTokenizer registers a class only against a config. No model has this one."""


def register(auto_tokenizer: type) -> None:
    """Lets a folder's `tokenizer_class` name one of ours."""
    for kind in KINDS.values():
        auto_tokenizer.register(_Marker, slow_tokenizer_class=kind, exist_ok=True)  # type: ignore[attr-defined]


def override_gpt2_tokenizer(enable: bool = True) -> None:
    """Makes AutoTokenizer load every repository that names GPT2Tokenizer, SmolLM2 too, as ByteBPETokenizer.

    It holds for the whole process, until `override_gpt2_tokenizer(False)`.
    """
    from transformers import AutoTokenizer, GPT2Config, GPT2Tokenizer

    chosen = ByteBPETokenizer if enable else GPT2Tokenizer
    AutoTokenizer.register(
        GPT2Config, slow_tokenizer_class=GPT2Tokenizer, fast_tokenizer_class=chosen, exist_ok=True
    )
