"""Tiny random models with a real byte-level tokenizer, and an invented language to extend them with."""

import random
from functools import cache
from pathlib import Path

import tokenizers
import torch
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig, PhiConfig, PreTrainedTokenizerFast

from hf_ext.core.models.bpe.alphabet import ALPHABET
from hf_ext.refit.texts import english

VOCABULARY = 400
MISSING_BYTES = (0x04, 0xF5)
CHAT_TEMPLATE = "{% for message in messages %}{{ message.content }}<|endoftext|>{% endfor %}"
HEBREW_LETTERS = "אבגדהוזחטיכלמנסעפצקרשת"
PLACEMENTS = ("plain", "auto", "layers on disk", "all on disk")


@cache
def _tokenizer_json() -> str:
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=[symbol for byte, symbol in enumerate(ALPHABET) if byte not in MISSING_BYTES],
        show_progress=False,
    )
    backend.train_from_iterator(english(), trainer)
    return backend.to_str()


def save_tiny_model(
    folder: Path, kind="llama", *, tied=True, rows=VOCABULARY, dtype=torch.float32, **saving
) -> Path:
    """Write a stock folder. `kind` is llama, gpt2, or phi, whose head has a bias."""
    shared = {"vocab_size": rows, "tie_word_embeddings": tied, "bos_token_id": 0, "eos_token_id": 0}
    shared |= {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.1}
    config = {
        "llama": lambda: LlamaConfig(intermediate_size=64, **shared),
        "phi": lambda: PhiConfig(intermediate_size=64, **shared),
        "gpt2": lambda: GPT2Config(n_positions=64, **shared),
    }[kind]()
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config)
    if model.get_output_embeddings().bias is not None:
        torch.nn.init.normal_(model.get_output_embeddings().bias)
    model.to(dtype).save_pretrained(folder, **saving)
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(_tokenizer_json()),
        bos_token="<|endoftext|>",
        eos_token="<|endoftext|>",
        chat_template=CHAT_TEMPLATE,
    ).save_pretrained(folder)
    return folder


def placement_options(placement: str, scratch: Path) -> dict:
    """The arguments of `from_pretrained` that place a tiny Llama in one of the `PLACEMENTS`."""
    if placement in ("plain", "auto"):
        return {"device_map": "auto"} if placement == "auto" else {}
    tables = "disk" if placement == "all on disk" else "cpu"
    device_map = {"model.embed_tokens": tables, "lm_head": tables, "model.layers": "disk"}
    return {
        "device_map": device_map | {"model.norm": "cpu", "model.rotary_emb": "cpu"},
        "offload_folder": scratch,
    }


def invented_text(lines=400, letters=HEBREW_LETTERS, seed=0) -> str:
    """Lines of 60 invented words, each of which is followed by one of just two others."""
    rng = random.Random(0)
    words = ["".join(rng.choices(letters, k=rng.randint(2, 5))) for _ in range(60)]
    followers = {word: rng.sample(words, 2) for word in words}
    rng.seed(seed)
    text = []
    for _ in range(lines):
        line = [rng.choice(words)]
        for _ in range(9):
            line.append(rng.choice(followers[line[-1]]))
        text.append(" ".join(line) + ".\n")
    return "".join(text)
