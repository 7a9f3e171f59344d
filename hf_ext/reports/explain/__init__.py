"""`explain`: why a text or a chat was tokenized as it was."""
