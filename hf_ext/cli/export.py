"""`hf-ext export`."""


def export() -> None:
    raise NotImplementedError
