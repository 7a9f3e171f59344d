"""What differs between kinds of model: how each is measured."""
