"""Small static models, made and saved by the libraries that define their folders."""

import numpy as np
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

WORDS = ["the", "cat", "dog", "sat", "on", "a", "mat", "international", "ship", "sails", "sea", "שלום"]
LETTERS = "abcdefghijklmnopqrstuvwxyz.,"
TEXTS = [
    "The cat sat on the mat.",
    "",
    "   ",
    "𓀀",
    "a 𓀀 dog [UNK] <unk> [CLS] שלום",
    "international " * 400 + "cat",
    "𓀀 a b c " * 300 + "ship sails",
]


def small_tokenizer(kind="wordpiece"):
    if kind == "unigram":
        pieces = ["<unk>", "▁", *LETTERS, *(f"▁{word}" for word in WORDS)]
        tokenizer = Tokenizer(
            models.Unigram([(piece, -3.0 - id_ / 8) for id_, piece in enumerate(pieces)], 0)
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        return tokenizer
    tokens = dict.fromkeys(
        ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *WORDS, *LETTERS, *(f"##{c}" for c in LETTERS)]
    )
    model = models.WordPiece if kind == "wordpiece" else models.WordLevel
    tokenizer = Tokenizer(model({token: id_ for id_, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(["[PAD]", "[UNK]", "[CLS]", "[SEP]"])
    return tokenizer


def random_rows(count, width=20):
    return np.random.default_rng(count).normal(size=(count, width)).astype(np.float32)


def save_model2vec(folder, kind="wordpiece", dtype=None, quantized=False, **settings):
    from model2vec import StaticModel
    from model2vec.model import quantize_model

    tokenizer = small_tokenizer(kind)
    tokens = tokenizer.get_vocab_size()
    if quantized:
        settings |= {"token_mapping": np.arange(tokens) % 9, "weights": np.linspace(0.1, 2, tokens)}
    model = StaticModel(random_rows(9 if quantized else tokens), tokenizer, **settings)
    quantize_model(model, quantize_to=dtype).save_pretrained(folder)
    return folder


def save_sentence_transformer(folder, normalize=False, truncation=None, nested=False, **settings):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Normalize, StaticEmbedding

    tokenizer = small_tokenizer()
    if truncation:
        tokenizer.enable_truncation(**truncation)
    static = StaticEmbedding(tokenizer, random_rows(tokenizer.get_vocab_size()))
    static.save_in_root = not nested
    modules = [static, Normalize()] if normalize else [static]
    SentenceTransformer(modules=modules, device="cpu", **settings).save(str(folder), create_model_card=False)
    return folder


def save_teacher(folder, tokenizer=None, **settings):
    """A sentence-transformers model of one random layer."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    tokenizer = tokenizer or small_tokenizer()
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=tokenizer.get_vocab_size(), **sizes)).save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]").save_pretrained(folder)
    modules = [Transformer(str(folder), max_seq_length=64), Pooling(32)]
    SentenceTransformer(modules=modules, device="cpu", **settings).save(str(folder), create_model_card=False)
    return folder
