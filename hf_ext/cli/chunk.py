"""`hf-ext chunk`."""


def chunk() -> None:
    raise NotImplementedError
