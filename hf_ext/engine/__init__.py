"""tokenizer.json in and out, and what runs it: the C core where it can, else the `tokenizers` library."""
