"""Running a tokenizer.json, on the C core or on the `tokenizers` library."""
