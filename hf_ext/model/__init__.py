"""Loading a model with our classes in place, and generating with it."""
