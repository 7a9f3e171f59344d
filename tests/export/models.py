"""Tiny random models of each family that can be exported, around any tokenizer."""

import json
import warnings
from functools import cache

import torch
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, TokenizersBackend

import hf_ext
from hf_ext.refit.texts import english
from tests.tiny_model import invented_text

SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 4}
ROLES = {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>"}


@cache
def trained(kind="byte-bpe", **options):
    """It is shared, so a test copies it before a change."""
    cls = {
        "byte-bpe": hf_ext.ByteBPETokenizer,
        "fallback-bpe": hf_ext.ByteFallbackBPETokenizer,
        "unigram": hf_ext.UnigramTokenizer,
        "wordpiece": hf_ext.WordPieceTokenizer,
        "bpe": hf_ext.CharBPETokenizer,
    }[kind]
    with warnings.catch_warnings(action="ignore"):  # the text fills only the byte-level kinds
        return cls.train([*english(), *invented_text(40).splitlines()], 600, **ROLES, **options)


def edited(tokenizer, edit):
    """A stock tokenizer on the same file, after `edit` has changed it in place."""
    edit(spec := json.loads(tokenizer.backend_tokenizer.to_str()))
    return TokenizersBackend(tokenizer_object=Tokenizer.from_str(json.dumps(spec)), **ROLES)


def random_model(kind, rows, auto_class=AutoModelForCausalLM, **settings):
    """Norms and biases are random too, or mishandling them would go unseen."""
    ids = {"bos_token_id": None, "eos_token_id": None, "pad_token_id": None}
    config = AutoConfig.for_model(kind, **SIZES | ids | {"vocab_size": rows} | settings)
    torch.manual_seed(0)
    return randomized(auto_class.from_config(config))


def randomized(model):
    for name, weight in model.named_parameters():
        torch.nn.init.normal_(weight, 0.7 if "norm.weight" in name.lower() else 0.0, 0.15)
    return model.eval()


def save_decoder(folder, tokenizer=None, kind="llama", **settings):
    tokenizer = trained() if tokenizer is None else tokenizer
    rows = settings.pop("vocab_size", len(tokenizer))
    random_model(kind, rows, **{"num_key_value_heads": 2} | settings).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_encoder(folder, tokenizer, kind="bert", pooling="mean_tokens", after=(), **settings):
    """A sentence-transformers folder, as its releases up to 5 wrote them."""
    settings = {"pad_token_id": tokenizer.pad_token_id, "max_position_embeddings": 130} | settings
    random_model(kind, len(tokenizer), AutoModel, **settings).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    modules = [
        {
            "idx": at,
            "name": str(at),
            "path": f"{at}_{name}" * (at > 0),
            "type": f"sentence_transformers.models.{name}",
        }
        for at, name in enumerate(["Transformer", "Pooling", *after])
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    modes = {"pooling_mode_mean_tokens": False, f"pooling_mode_{pooling}": True}
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"word_embedding_dimension": 64} | modes))
    return folder


def update_json(file, **changes):
    file.write_text(json.dumps((json.loads(file.read_bytes()) if file.exists() else {}) | changes))
