"""A corpus as arrays of ids on disk."""
