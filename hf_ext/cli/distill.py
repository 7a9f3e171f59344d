"""`hf-ext distill`."""


def distill() -> None:
    raise NotImplementedError
