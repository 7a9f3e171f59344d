"""hf-ext: a language model's input layer for Hugging Face transformers, from text to tokens to vectors."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from wrapt import when_imported

if TYPE_CHECKING:
    from hf_ext.chat.collator import ChatCollator
    from hf_ext.chat.conversation import Conversation
    from hf_ext.chunking.chunks import Chunk, chunk
    from hf_ext.corpus.documents import skip_bad_rows
    from hf_ext.embedding.attach import attach
    from hf_ext.embedding.extended import ExtendedEmbedding, train_new_rows
    from hf_ext.embedding.growth import grow_embeddings
    from hf_ext.embedding.one_hot import OneHotEmbedding
    from hf_ext.embedding.table import TokenEmbedding
    from hf_ext.export.writing import export_gguf
    from hf_ext.model.generate import generate, stream
    from hf_ext.model.healing import TokenHealing
    from hf_ext.model.load import load
    from hf_ext.model.templates import set_chat_template
    from hf_ext.refit.extend import extend
    from hf_ext.refit.extend_report import ExtendReport
    from hf_ext.refit.saving import push_to_hub
    from hf_ext.refit.trim import trim
    from hf_ext.refit.trim_report import TrimReport
    from hf_ext.reports.check.work import check
    from hf_ext.reports.explain.work import explain
    from hf_ext.reports.stats.work import stats
    from hf_ext.reports.table.map import token_map
    from hf_ext.reports.table.similar import similar
    from hf_ext.shards.packing import PackingCollator
    from hf_ext.shards.windows import ShardDataset
    from hf_ext.static.embedding import TextEmbedding
    from hf_ext.tokenizer import (
        ByteBPETokenizer,
        ByteFallbackBPETokenizer,
        CharBPETokenizer,
        CharTokenizer,
        UnigramTokenizer,
        WordPieceTokenizer,
        WordTokenizer,
        load_tokenizer,
    )
    from hf_ext.tokenizer.auto import override_auto_tokenizer, override_gpt2_tokenizer
    from hf_ext.tokenizer.batches import shift_window
    from hf_ext.tokenizer.stock import from_stock
    from hf_ext.training.compression import compress, expand
    from hf_ext.vectors.distill import distill
    from hf_ext.vectors.distill_report import DistillReport

# Each name is imported on first use: transformers and torch take seconds to load.
_MODULES = {
    "ByteBPETokenizer": "tokenizer",
    "ByteFallbackBPETokenizer": "tokenizer",
    "CharBPETokenizer": "tokenizer",
    "CharTokenizer": "tokenizer",
    "ChatCollator": "chat.collator",
    "Chunk": "chunking.chunks",
    "Conversation": "chat.conversation",
    "DistillReport": "vectors.distill_report",
    "ExtendReport": "refit.extend_report",
    "ExtendedEmbedding": "embedding.extended",
    "OneHotEmbedding": "embedding.one_hot",
    "PackingCollator": "shards.packing",
    "ShardDataset": "shards.windows",
    "TextEmbedding": "static.embedding",
    "TokenEmbedding": "embedding.table",
    "TokenHealing": "model.healing",
    "TrimReport": "refit.trim_report",
    "UnigramTokenizer": "tokenizer",
    "WordPieceTokenizer": "tokenizer",
    "WordTokenizer": "tokenizer",
    "attach": "embedding.attach",
    "check": "reports.check.work",
    "chunk": "chunking.chunks",
    "compress": "training.compression",
    "distill": "vectors.distill",
    "expand": "training.compression",
    "explain": "reports.explain.work",
    "export_gguf": "export.writing",
    "extend": "refit.extend",
    "from_stock": "tokenizer.stock",
    "generate": "model.generate",
    "grow_embeddings": "embedding.growth",
    "load": "model.load",
    "load_tokenizer": "tokenizer",
    "override_auto_tokenizer": "tokenizer.auto",
    "override_gpt2_tokenizer": "tokenizer.auto",
    "push_to_hub": "refit.saving",
    "set_chat_template": "model.templates",
    "shift_window": "tokenizer.batches",
    "similar": "reports.table.similar",
    "skip_bad_rows": "corpus.documents",
    "stats": "reports.stats.work",
    "stream": "model.generate",
    "token_map": "reports.table.map",
    "train_new_rows": "embedding.extended",
    "trim": "refit.trim",
}

__all__ = [
    "ByteBPETokenizer",
    "ByteFallbackBPETokenizer",
    "CharBPETokenizer",
    "CharTokenizer",
    "ChatCollator",
    "Chunk",
    "Conversation",
    "DistillReport",
    "ExtendReport",
    "ExtendedEmbedding",
    "OneHotEmbedding",
    "PackingCollator",
    "ShardDataset",
    "TextEmbedding",
    "TokenEmbedding",
    "TokenHealing",
    "TrimReport",
    "UnigramTokenizer",
    "WordPieceTokenizer",
    "WordTokenizer",
    "attach",
    "check",
    "chunk",
    "compress",
    "distill",
    "expand",
    "explain",
    "export_gguf",
    "extend",
    "from_stock",
    "generate",
    "grow_embeddings",
    "load",
    "load_tokenizer",
    "override_auto_tokenizer",
    "override_gpt2_tokenizer",
    "push_to_hub",
    "set_chat_template",
    "shift_window",
    "similar",
    "skip_bad_rows",
    "stats",
    "stream",
    "token_map",
    "train_new_rows",
    "trim",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hf_ext' has no attribute {name!r}")
    return getattr(import_module(f"hf_ext.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)


@when_imported("transformers.models.auto.tokenization_auto")
def _register_with_auto_tokenizer(module: ModuleType) -> None:
    import_module("hf_ext.tokenizer.auto").register(module.AutoTokenizer)
