"""`similar` and `token_map`: looking at a model's input embedding matrix."""
