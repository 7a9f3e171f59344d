"""Running one of the core's models on bare words."""

from itertools import pairwise

from hf_ext.core.base.packed import pack
from hf_ext.core.encode.encoder import Encoder


def tokens_of(model, tokens, words):
    ids, bounds = Encoder(model, len(tokens)).encode_words(pack(words))
    ids, bounds = memoryview(ids).cast("I").tolist(), memoryview(bounds).cast("Q")
    return [[tokens[id_] for id_ in ids[start:end]] for start, end in pairwise(bounds)]
