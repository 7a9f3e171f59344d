"""Embedding tables: `nn.Embedding` subclasses, putting them into a model, and looking at their rows."""
