"""Each tokenizer's best call for each kind of work. A contender lacks the methods that it cannot offer.

Libraries are imported on loading: ours and stock live in one environment, the peers in another.
Peers differ in which special tokens they add, so only pairs and short calls get any.
"""

import json
import os
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

MAX_LENGTH = 512
PAD_ID = 0
PADDED = {"padding": True, "truncation": True, "max_length": MAX_LENGTH, "return_tensors": "pt"}
# As transformers' example for question answering prepares its data.
WINDOWS = {
    "truncation": "only_second",
    "max_length": 384,
    "stride": 128,
    "padding": "max_length",
    "return_overflowing_tokens": True,
    "return_offsets_mapping": True,
}


def as_matrices(ids, lengths):
    """The int64 ids and mask that a model takes, from flat ids that are already truncated."""
    mask = np.arange(lengths.max()) < lengths[:, None]
    matrix = np.full(mask.shape, PAD_ID, np.int64)
    matrix[mask] = ids
    return matrix, mask.astype(np.int64)


def pair_matrices(ids, type_ids):
    """From two lists of arrays."""
    lengths = np.fromiter(map(len, ids), np.int64, len(ids))
    matrix, mask = as_matrices(np.concatenate(ids), lengths)
    types = np.zeros_like(matrix)
    types[mask == 1] = np.concatenate(type_ids)
    return matrix, mask, types


def flatten(rows):
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return np.fromiter(chain.from_iterable(rows), np.uint32, lengths.sum()), lengths


class Stock:
    def __init__(self, folder, loader="AutoTokenizer"):
        import transformers

        self.use(getattr(transformers, loader).from_pretrained(folder))

    def use(self, tok):
        self.tok = self.one = tok
        tok.pad_token = tok.convert_ids_to_tokens(PAD_ID)
        tok.model_max_length, tok.padding_side = 10**30, "right"

    def lists(self, texts):
        return self.tok(texts, add_special_tokens=False)["input_ids"]

    def padded(self, texts):
        batch = self.tok(texts, add_special_tokens=False, **PADDED)
        return batch["input_ids"], batch["attention_mask"]

    def pairs(self, pairs):
        batch = self.tok(pairs, return_token_type_ids=True, **PADDED)
        return batch["input_ids"], batch["attention_mask"], batch["token_type_ids"]

    def offsets(self, texts):
        return self.tok(texts, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]

    def decode(self, rows):
        return self.tok.batch_decode(rows, clean_up_tokenization_spaces=False)

    def small(self, texts):
        batch = self.tok(texts, **PADDED)
        return batch["input_ids"], batch["attention_mask"]

    def windows(self, pairs):
        batch = self.tok(*zip(*pairs, strict=True), **WINDOWS)
        return (
            batch["input_ids"],
            batch["offset_mapping"],
            list(map(batch.sequence_ids, range(len(batch["input_ids"])))),
        )

    def words(self, sentences):
        batch = self.tok(sentences, is_split_into_words=True, truncation=True, max_length=MAX_LENGTH)
        return batch["input_ids"], list(map(batch.word_ids, range(len(sentences))))

    def chat(self, messages):
        return self.tok.apply_chat_template(messages, add_generation_prompt=True)


class Ours(Stock):
    def __init__(self, folder):
        import hf_ext

        self.use(hf_ext.load_tokenizer(folder))

    def flat(self, texts):
        return self.tok.encode_flat(texts, add_special_tokens=False).ids


class Tiktoken:
    GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

    def __init__(self, folder):
        import tiktoken

        with open(f"{folder}/tokenizer.json", "rb") as file:
            spec = json.load(file)
        if (spec["decoder"] or {}).get("type") != "ByteLevel":
            raise ValueError("it is not byte-level")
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

    def normalized(self, texts):
        return [unicodedata.normalize("NFC", text) for text in texts] if self.nfc else texts

    def one(self, text):
        return self.tok.encode_ordinary(*self.normalized([text]))

    def lists(self, texts):
        return list(map(self.tok.encode_ordinary, self.normalized(texts)))

    def arrays(self, texts):
        return [self.tok.encode_to_numpy(text, disallowed_special=()) for text in self.normalized(texts)]

    def padded(self, texts):
        rows = [row[:MAX_LENGTH] for row in self.arrays(texts)]
        return as_matrices(np.concatenate(rows), np.fromiter(map(len, rows), np.int64, len(rows)))

    def flat(self, texts):
        return np.concatenate(self.arrays(texts))

    def decode(self, rows):
        return list(map(self.tok.decode, rows))


class ThreadedTiktoken(Tiktoken):
    """Each thread gets a share of the texts. Its own batch call hands them over singly, which is slower."""

    def __init__(self, folder):
        super().__init__(folder)
        self.pool = ThreadPoolExecutor(os.cpu_count())

    def shared(self, work, texts):
        size = len(texts) // os.cpu_count() + 1
        return list(chain(*self.pool.map(work, [texts[at : at + size] for at in range(0, len(texts), size)])))

    def lists(self, texts):
        return self.shared(super().lists, texts)

    def arrays(self, texts):
        return self.shared(super().arrays, texts)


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
        return [encoding.ids for encoding in self.tok.encode_batch(texts, False)]

    def padded(self, texts):
        self.tok.enable_truncation(MAX_LENGTH)
        ids, lengths = self.tok.encode_batch_flat(texts, False)
        return as_matrices(ids, lengths.astype(np.int64))

    def pairs(self, pairs):
        self.tok.enable_truncation(MAX_LENGTH)
        rows = [self.tok.encode_pair(*pair) for pair in pairs]
        return pair_matrices([row.ids for row in rows], [row.type_ids for row in rows])

    def flat(self, texts):
        return self.tok.encode_batch_flat(texts, False)[0]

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
        return [encoding.ids for encoding in self.tok.encode_batch(texts, add_special_tokens=False)]

    def arrays(self, texts, **options):
        rows = self.tok.encode_batch(texts, add_special_tokens=False, **options)
        return [np.from_dlpack(row.ids_dlpack) for row in rows]

    def padded(self, texts):
        rows = self.arrays(texts, truncation=self.truncation)
        return as_matrices(np.concatenate(rows), np.fromiter(map(len, rows), np.int64, len(rows)))

    def pairs(self, pairs):
        rows = self.tok.encode_batch(pairs, truncation=self.truncation)
        return pair_matrices(
            [np.from_dlpack(row.ids_dlpack) for row in rows],
            [np.from_dlpack(row.type_ids_dlpack) for row in rows],
        )

    def flat(self, texts):
        return np.concatenate(self.arrays(texts))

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


class Snaptokens(Fastokens):
    """It has the same calls."""

    def __init__(self, folder):
        import snaptokens

        self.tok = snaptokens.Tokenizer.from_file(f"{folder}/tokenizer.json")


class Nanotoken:
    def __init__(self, folder):
        import nanotoken

        self.tok = nanotoken.Tokenizer(str(folder))
        self.like_stock = self.tok.as_hf()

    def one(self, text):
        return self.tok.encode(text).tolist()

    def lists(self, texts):
        return self.like_stock(
            texts, add_special_tokens=False, return_attention_mask=False, return_token_type_ids=False
        )["input_ids"]

    def padded(self, texts):
        batch = self.like_stock(texts, add_special_tokens=False, **PADDED)
        return batch["input_ids"], batch["attention_mask"]

    def small(self, texts):
        batch = self.like_stock(texts, **PADDED)
        return batch["input_ids"], batch["attention_mask"]

    def decode(self, rows):
        return [self.tok.decode(row, skip_special_tokens=False) for row in rows]


OURS, STOCK = "hf-ext", "stock"
PEERS = {
    "tiktoken": Tiktoken,
    "tiktoken on threads": ThreadedTiktoken,
    "fastokens": Fastokens,
    "tokie": Tokie,
    "tokenizers 1.0": Tokenizers1,
    "gigatoken": Gigatoken,
    "snaptokens": Snaptokens,
    "nanotoken": Nanotoken,
}
CONTENDERS = {OURS: Ours, STOCK: Stock} | PEERS
