"""Which tokens to add to a vocabulary, and which to keep of it."""
