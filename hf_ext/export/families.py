"""The model families that can be exported, and their configs in llama.cpp's terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hf_ext.export.header import Header

_YARN_KEYS = {"factor", "original_max_position_embeddings"}


@dataclass(frozen=True)
class Family:
    architecture: str  # llama.cpp's name
    header: Callable[[Any], Header]
    required: Mapping[str, Any]  # config values that llama.cpp hard-codes
    prefixes: tuple[str, ...] = ("model.",)  # that checkpoints put before the base model's tensor names
    is_encoder: bool = False
    interleaves_rope: bool = False  # llama.cpp rotates adjacent pairs of a head, and transformers its halves
    norm_offset: float = 0.0  # that the model adds to its RMSNorm weights
    query_scale: Callable[[Any], float] = field(default=lambda config: 1.0)
    first_position: Callable[[Any], int] = field(default=lambda config: 0)


def head_size(config: Any) -> int:
    size: int = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return size


def _sizes(config: Any, context: int) -> Header:
    return Header(
        {
            "block_count": config.num_hidden_layers,
            "context_length": context,
            "embedding_length": config.hidden_size,
            "feed_forward_length": getattr(config, "intermediate_size", None) or config.hidden_dim,
            "head_count": config.num_attention_heads,
        }
    )


def _attention(config: Any) -> Header:
    return Header(
        {
            "head_count_kv": config.num_key_value_heads,
            "key_length": head_size(config),
            "value_length": head_size(config),
            "rope_dimension_count": head_size(config),
            "layer_norm_rms_eps": config.rms_norm_eps,
            "vocab_size": config.vocab_size,
        }
    )


def _rope(parameters: Mapping[str, Any], kinds: tuple[str, ...]) -> Header:
    kind, fields = parameters["rope_type"], {"rope_freq_base": parameters["rope_theta"]}
    if kind not in kinds:
        raise ValueError(f"its rope_type is {kind!r}, and for this family export takes {', '.join(kinds)}")
    if parameters.get("partial_rotary_factor") not in (None, 1):
        raise ValueError("it has a partial_rotary_factor, and llama.cpp rotates whole heads in this family")
    if kind in ("linear", "yarn"):
        fields |= {"rope_scaling_type": kind, "rope_scaling_factor": parameters["factor"]}
    if kind == "yarn":
        given = {key for key, value in parameters.items() if value is not None}
        if others := given - _YARN_KEYS - {"rope_type", "type", "rope_theta", "partial_rotary_factor"}:
            raise ValueError(f"its YaRN scaling sets {min(others)}, and export takes only YaRN's defaults")
        fields["rope_scaling_orig_ctx_len"] = parameters["original_max_position_embeddings"]
    return Header(fields)


def _decoder(config: Any, rope_kinds: tuple[str, ...] = ("default", "linear", "yarn")) -> Header:
    context, window = config.max_position_embeddings, getattr(config, "sliding_window", None)
    header = _sizes(config, context) | _attention(config) | _rope(config.rope_parameters, rope_kinds)
    if window and window < context:
        note = f"llama.cpp has no sliding window for this family, so the context is {window:,} tokens"
        return header | Header({"context_length": window}, (note,))
    return header


def _llama(config: Any) -> Header:
    """Llama 3's rope scaling is stored as a tensor of factors, not in the header."""
    return _decoder(config, ("default", "linear", "yarn", "llama3"))


def _qwen2(config: Any) -> Header:
    if head_size(config) * config.num_attention_heads != config.hidden_size:
        raise ValueError("its heads do not add up to hidden_size, which llama.cpp assumes for Qwen 2")
    return _decoder(config)


def _gemma3(config: Any) -> Header:
    is_global = [kind == "full_attention" for kind in config.layer_types]
    period = [*is_global, True].index(True) + 1
    if is_global != [(layer + 1) % period == 0 for layer in range(len(is_global))]:
        raise ValueError("its layer_types do not repeat, and llama.cpp takes every nth layer to be global")
    local = _rope(config.rope_parameters["sliding_attention"], ("default",))
    fields = {
        "sliding_window": config.sliding_window,
        "sliding_window_pattern": period,
        "rope_freq_base_swa": local.fields["rope_freq_base"],
        "final_logit_softcapping": config.final_logit_softcapping,
    }
    rope = _rope(config.rope_parameters["full_attention"], ("default", "linear"))
    return _sizes(config, config.max_position_embeddings) | _attention(config) | rope | Header(fields)


def _gemma3_query_scale(config: Any) -> float:
    """llama.cpp derives query_pre_attn_scalar from the shape, and takes 62 layers for the 27B model."""
    is_27b = config.num_hidden_layers == 62
    assumed = config.hidden_size // config.num_attention_heads if is_27b else head_size(config)
    return float((assumed / config.query_pre_attn_scalar) ** 0.5)


def _encoder(config: Any) -> Header:
    positions = config.max_position_embeddings - FAMILIES[config.model_type].first_position(config)
    fields = {
        "layer_norm_eps": getattr(config, "layer_norm_eps", 1e-12),  # DistilBERT hard-codes it
        "token_type_count": getattr(config, "type_vocab_size", 1),
        "causal_attention": False,
    }
    return _sizes(config, positions) | Header(fields)


_SILU = {"hidden_act": "silu"}
_BERT = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
_LLAMA = Family("llama", _llama, _SILU, interleaves_rope=True)
_ROBERTA = Family(
    "bert", _encoder, _BERT, ("roberta.",), True, first_position=lambda config: config.pad_token_id + 1
)
_GEMMA3 = Family(
    "gemma3",
    _gemma3,
    {
        "hidden_activation": "gelu_pytorch_tanh",
        "attention_bias": False,
        "attn_logit_softcapping": None,
        "use_bidirectional_attention": False,
    },
    ("model.", "language_model.", "language_model.model.", "model.language_model."),
    norm_offset=1.0,
    query_scale=_gemma3_query_scale,
)
# By the model_type of config.json.
FAMILIES = {
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": Family("qwen2", _qwen2, _SILU),
    "qwen3": Family("qwen3", _decoder, _SILU | {"attention_bias": False}),
    "gemma3": _GEMMA3,
    "gemma3_text": _GEMMA3,
    "bert": Family("bert", _encoder, _BERT, ("bert.",), True),
    "distilbert": Family("bert", _encoder, {"activation": "gelu"}, ("distilbert.",), True),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
}


def family_of(settings: Mapping[str, Any]) -> Family:
    """From config.json as it is written, so that a class that transformers lacks is refused by name too."""
    kind = settings.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        raise ValueError(
            f"its model_type is {kind!r}, and export takes {', '.join(FAMILIES)}. "
            "llama.cpp's convert_hf_to_gguf.py knows more families"
        )
    if settings.get("quantization_config"):
        raise ValueError("its weights are already quantized; export the unquantized model")
    if "AutoModel" in str(settings.get("auto_map")):
        raise ValueError("it runs code of its own (auto_map), which may compute something else")
    return FAMILIES[kind]


def model_header(family: Family, config: Any) -> Header:
    for key, value in family.required.items():
        if (found := getattr(config, key, None)) not in (value, None):
            raise ValueError(f"its {key} is {found!r}, and llama.cpp runs this family with {value!r}")
    return family.header(config)
