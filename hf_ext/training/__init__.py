"""Training each kind of tokenizer, and more merges for one that exists."""
