"""Static embedding models: a tokenizer and a table, whose vector for a text is the mean of its rows."""
