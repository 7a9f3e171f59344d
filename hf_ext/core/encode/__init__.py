"""From texts to rows of ids: the cache, the queue and batches."""
