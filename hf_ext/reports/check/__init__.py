"""`check`: faults in a tokenizer and its model that spoil training or serving."""
