"""What differs between kinds of model: how each learns new tokens, and how it is measured."""
