"""`check`: what will bite in a tokenizer and its model."""
