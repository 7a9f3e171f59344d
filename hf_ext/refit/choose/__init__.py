"""Cutting a vocabulary, and the model that goes with it, down to the languages of a corpus."""
