"""The public name of the steps for datatrove, which is an optional dependency."""

from hf_ext.shards.datatrove import CountWords, EncodeShards, merge_counts, merge_shards

__all__ = ["CountWords", "EncodeShards", "merge_counts", "merge_shards"]
