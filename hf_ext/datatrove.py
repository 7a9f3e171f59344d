"""The public name of the steps for datatrove, which is an optional dependency."""

from hf_ext.shards.datatrove import CountWords, EncodeShards, merge_counts, merge_shards
from hf_ext.vectors.datatrove import EmbedChunks, merge_vectors

__all__ = ["CountWords", "EmbedChunks", "EncodeShards", "merge_counts", "merge_shards", "merge_vectors"]
