"""tokenizer.json as data: reading, checking and rewriting its parts."""
