"""Each tokenizer's best call for each kind of work. A contender lacks the methods that it cannot offer.

Libraries are imported on loading: ours and stock live in one environment, the peers in another.
"""

import json
import os
import unicodedata
from itertools import chain

import numpy as np

MAX_LENGTH = 512
PAD_ID = 0


def as_matrices(ids, lengths):
    """The int64 ids and mask that a model takes, from flat ids that are already truncated."""
    mask = np.arange(lengths.max()) < lengths[:, None]
    matrix = np.full(mask.shape, PAD_ID, np.int64)
    matrix[mask] = ids
    return matrix, mask.astype(np.int64)


def flatten(rows):
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return np.fromiter(chain.from_iterable(rows), np.uint32, lengths.sum()), lengths


class Stock:
    def __init__(self, folder):
        from transformers import AutoTokenizer

        self.use(AutoTokenizer.from_pretrained(folder))

    def use(self, tok):
        self.tok = self.one = tok
        tok.pad_token = tok.convert_ids_to_tokens(PAD_ID)
        tok.model_max_length = 10**30

    def lists(self, texts):
        return self.tok(texts)["input_ids"]

    def padded(self, texts):
        batch = self.tok(texts, padding=True, truncation=True, max_length=MAX_LENGTH, return_tensors="pt")
        return batch["input_ids"], batch["attention_mask"]

    def offsets(self, texts):
        return self.tok(texts, return_offsets_mapping=True)["offset_mapping"]

    def decode(self, rows):
        return self.tok.batch_decode(rows)

    def chat(self, messages):
        return self.tok.apply_chat_template(messages, add_generation_prompt=True)


class Ours(Stock):
    def __init__(self, folder):
        import hf_ext

        self.use(hf_ext.load_tokenizer(folder))

    def flat(self, texts):
        return self.tok.encode_flat(texts).ids


class Tiktoken:
    GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

    def __init__(self, folder):
        import tiktoken

        with open(f"{folder}/tokenizer.json", "rb") as file:
            spec = json.load(file)
        first = spec["pre_tokenizer"].get("pretokenizers", [{}])[0]
        pattern = first.get("pattern", {}).get("Regex", self.GPT2)
        if first.get("type") == "Digits":
            pattern = r"\p{N}|\s+(?=\p{N})|" + pattern
        visible = [byte for byte in range(256) if chr(byte).isprintable() and byte != ord(" ")]
        hidden = dict(enumerate(sorted(set(range(256)) - set(visible)), 256))
        vocab = spec["model"]["vocab"]
        ranks = {token.translate(hidden).encode("latin-1"): id_ for token, id_ in vocab.items()}
        self.tok = tiktoken.Encoding("peer", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        self.nfc = spec["normalizer"] is not None

    def one(self, text):
        return self.tok.encode_ordinary(unicodedata.normalize("NFC", text) if self.nfc else text)

    def lists(self, texts):
        """Its batch call hands each text to a thread pool, which is slower on documents of this size."""
        return list(map(self.one, texts))

    def padded(self, texts):
        return as_matrices(*flatten([row[:MAX_LENGTH] for row in self.lists(texts)]))

    def flat(self, texts):
        return flatten(self.lists(texts))[0]

    def decode(self, rows):
        return list(map(self.tok.decode, rows))


class Fastokens:
    def __init__(self, folder):
        import fastokens

        self.tok = fastokens.Tokenizer.from_file(f"{folder}/tokenizer.json")

    def one(self, text):
        return self.tok.encode(text).ids

    def lists(self, texts):
        return [encoding.ids for encoding in self.tok.encode_batch(texts)]

    def padded(self, texts):
        ids, bounds = self.tok.encode_batch_flat(texts)
        ids, bounds = np.frombuffer(ids, np.uint32), np.frombuffer(bounds, np.uint64).astype(np.int64)
        lengths = np.diff(bounds)
        if lengths.max() > MAX_LENGTH:
            ids = ids[np.arange(len(ids)) - np.repeat(bounds[:-1], lengths) < MAX_LENGTH]
        return as_matrices(ids, lengths.clip(max=MAX_LENGTH))

    def flat(self, texts):
        return np.frombuffer(self.tok.encode_batch_flat(texts)[0], np.uint32)

    def decode(self, rows):
        return self.tok.decode_batch(rows)


class Tokie:
    def __init__(self, folder):
        import tokie

        self.tok = tokie.Tokenizer.from_json(f"{folder}/tokenizer.json")

    def one(self, text):
        return self.tok.encode(text).ids

    def lists(self, texts):
        return [encoding.ids for encoding in self.tok.encode_batch(texts)]

    def padded(self, texts):
        ids, lengths = self.tok.encode_batch_flat(texts)
        lengths = lengths.astype(np.int64)
        if lengths.max() > MAX_LENGTH:
            ids = ids[np.arange(len(ids)) - np.repeat(lengths.cumsum() - lengths, lengths) < MAX_LENGTH]
        return as_matrices(ids, lengths.clip(max=MAX_LENGTH))

    def flat(self, texts):
        return self.tok.encode_batch_flat(texts)[0]

    def decode(self, rows):
        return self.tok.decode_batch(rows)


class Tokenizers1:
    def __init__(self, folder):
        import tokenizers

        tokenizers.set_max_threads(os.cpu_count())
        self.tok = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").compile()
        self.truncation = tokenizers.Truncation(MAX_LENGTH)

    def one(self, text):
        return self.tok.encode(text).ids

    def lists(self, texts):
        return [encoding.ids for encoding in self.tok.encode_batch(texts)]

    def padded(self, texts):
        rows = [
            np.from_dlpack(row.ids_dlpack) for row in self.tok.encode_batch(texts, truncation=self.truncation)
        ]
        return as_matrices(np.concatenate(rows), np.fromiter(map(len, rows), np.int64, len(rows)))

    def flat(self, texts):
        return np.concatenate([np.from_dlpack(row.ids_dlpack) for row in self.tok.encode_batch(texts)])

    def decode(self, rows):
        return [self.tok.decode(row, False) for row in rows]


class Gigatoken:
    def __init__(self, folder):
        import gigatoken

        self.tok = gigatoken.Tokenizer(f"{folder}/tokenizer.json")

    def one(self, text):
        return self.tok.encode(text).tolist()

    def lists(self, texts):
        return self.tok.encode_batch_list(texts)

    def padded(self, texts):
        ids, lengths = self.tok.encode_batch_padded(texts, PAD_ID, MAX_LENGTH, truncate=True)
        return ids.astype(np.int64), (np.arange(ids.shape[1]) < lengths[:, None]).astype(np.int64)

    def flat(self, texts):
        return self.tok.encode_batch(texts).layout.content.data

    def decode(self, rows):
        return [self.tok.decode(row).decode(errors="replace") for row in rows]


OURS, STOCK = "hf-ext", "stock"
PEERS = {
    "tiktoken": Tiktoken,
    "fastokens": Fastokens,
    "tokie": Tokie,
    "tokenizers 1.0": Tokenizers1,
    "gigatoken": Gigatoken,
}
CONTENDERS = {OURS: Ours, STOCK: Stock} | PEERS
