"""A tokenizer.json on the C core. Each stage's module accepts only what the core runs exactly."""


class Unsupported(Exception):
    """Says what the core does not run."""
