"""`explain`: why a text or a chat was cut as it was."""
