"""`hf-ext embed`."""


def embed() -> None:
    raise NotImplementedError
