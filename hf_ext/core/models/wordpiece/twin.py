"""WordPiece as on a whiteboard. The tests hold the C core against it."""

from collections.abc import Container


def cut(
    word: str, vocabulary: Container[str], unknown: str, prefix: str = "##", longest: int = 100
) -> list[str]:
    """`cut("cats", {"cat", "##s"}, "[UNK]")` is `["cat", "##s"]`. A word that gets stuck is unknown."""
    if len(word) > longest:
        return [unknown]
    tokens: list[str] = []
    while word:
        mark = prefix if tokens else ""
        sizes = [size for size in range(1, len(word) + 1) if mark + word[:size] in vocabulary]
        if not sizes:
            return [unknown]
        tokens.append(mark + word[: max(sizes)])
        word = word[max(sizes) :]
    return tokens
