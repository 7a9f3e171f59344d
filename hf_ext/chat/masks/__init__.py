"""Which tokens of a rendered chat are the assistant's."""
