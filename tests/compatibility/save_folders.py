"""Saves this release's fixtures under saved/: `python -m tests.compatibility.save_folders`.

The expected values come from `tokenizers`, stock transformers and model2vec.
A release's folder is never rewritten.
"""

import json
import pickle
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import tokenizers
import torch
from model2vec import StaticModel
from transformers import AutoModelForCausalLM, LlamaConfig

import hf_ext
from hf_ext.tokenizer.kinds import KINDS
from tests.tiny_model import invented_text

SENTENCES = [
    "The ferry leaves the north pier at 7, and the last one comes back at 11.",
    "A heron stood in the shallows while the tide went out.",
    "She mended the nets, and he painted the boat's name again.",
    "O pão da manhã chega antes do primeiro barco.",
]
SIZES = {"char": None, "word": None, "bpe": 70, "byte-bpe": 290, "wordpiece": 90, "unigram": 50}
SIZES["fallback-bpe"] = 310
TEXTS = [*SENTENCES[1:], "the boat  leaves at 17<eos>", "", "jalapeño <tool> שלום 😀"]
TEMPLATES = {
    "default": "{% for message in messages %}{{ message.role }}: {{ message.content }}<eos>{% endfor %}",
    "last": "<tool>{{ messages[-1].content }}",
}


def expect(folder, tokenizer, **more):
    library = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    rows = {text: library.encode(text).ids for text in TEXTS}
    expected = {
        "class": type(tokenizer).__name__,
        "size": library.get_vocab_size(),
        "special_tokens": tokenizer.special_tokens_map,
        "texts": [[text, ids, library.decode(ids, skip_special_tokens=False)] for text, ids in rows.items()],
    }
    (folder / "expected.json").write_text(json.dumps(expected | more, ensure_ascii=False) + "\n", "utf-8")


def save_tokenizers(root):
    for kind, size in SIZES.items():
        tokenizer = KINDS[kind].train(
            SENTENCES * 2, size, unk_token=None if kind in ("byte-bpe", "fallback-bpe") else "<unk>"
        )
        tokenizer.save_pretrained(root / kind)
        expect(root / kind, tokenizer)

    tokenizer = hf_ext.load_tokenizer(root / "byte-bpe", chat_template=TEMPLATES, padding_side="left")
    tokenizer.add_tokens(["jalapeño"])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<tool>"]})
    tokenizer = tokenizer.train_more(["שלום שלום"], 3)
    tokenizer.save_pretrained(root / "chat")
    expect(root / "chat", tokenizer)


def save_table(root):
    tokenizer = hf_ext.load_tokenizer(root / "char")
    rows = torch.arange(len(tokenizer) * 2.0).view(-1, 2)
    hf_ext.TokenEmbedding.from_pretrained(rows, tokenizer=tokenizer).save_pretrained(root / "table")
    expect(root / "table", tokenizer)


def save_static_model(root):
    tokenizer = hf_ext.load_tokenizer(root / "wordpiece")
    rows = torch.randn(len(tokenizer), 4, generator=torch.Generator().manual_seed(0))
    hf_ext.TextEmbedding.from_pretrained(rows, tokenizer=tokenizer).save_pretrained(root / "static")
    vectors = StaticModel.from_pretrained(root / "static").encode(SENTENCES).tolist()
    (root / "static" / "vectors.json").write_text(
        json.dumps(dict(zip(SENTENCES, vectors, strict=True))) + "\n"
    )


def save_extended_model(root):
    tokenizer = hf_ext.load_tokenizer(root / "byte-bpe")
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokenizer), tie_word_embeddings=True, initializer_range=0.2, **sizes)
    model = hf_ext.attach(AutoModelForCausalLM.from_config(config), tokenizer)
    folder = root / "extended"
    hf_ext.extend(model, tokenizer, [invented_text()], 20, steps=3, output=folder, show_progress=False)
    expect_logits(folder, tokenizer, [1, 40, 295, 309])


def save_trimmed_model(root):
    model, tokenizer = hf_ext.load(root / "extended")
    hf_ext.trim(model, tokenizer, SENTENCES, 280, output=root / "trimmed", show_progress=False)
    expect_logits(root / "trimmed", tokenizer, [1, 40, 265, 279])


def expect_logits(folder, tokenizer, ids):
    logits = AutoModelForCausalLM.from_pretrained(folder)(torch.tensor([ids])).logits[0, -1, -24:]
    expect(folder, tokenizer, prompt=ids, last_logits=[round(logit, 5) for logit in logits.tolist()])


def save_pickles(root):
    pickled = {name: hf_ext.load_tokenizer(root / name) for name in (*SIZES, "chat")}
    pickled["collator"] = hf_ext.ChatCollator(pickled["chat"], max_length=64)
    (root / "tokenizers.pickle").write_bytes(pickle.dumps(pickled))


def save_shards(root):
    command = [sys.executable, "-m", "hf_ext", "encode", root / "byte-bpe", "-o", root / "shards"]
    subprocess.run([*command, "--shard-tokens", "60"], input="\n\n".join(SENTENCES).encode(), check=True)
    library = tokenizers.Tokenizer.from_file(str(root / "byte-bpe" / "tokenizer.json"))
    documents = [[text, library.encode(text).ids] for text in SENTENCES]
    (root / "shards.expected.json").write_text(json.dumps(documents) + "\n")


if __name__ == "__main__":
    release = Path(__file__).with_name("saved") / version("hf-ext")
    release.mkdir(parents=True)
    for save in (
        save_tokenizers,
        save_table,
        save_static_model,
        save_extended_model,
        save_trimmed_model,
        save_pickles,
        save_shards,
    ):
        save(release)
