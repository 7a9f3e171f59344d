"""What a tokenizer's files may hold at most. Each limit is well above what real models need."""

from typing import Any

LARGEST_FILE = 256 << 20  # bytes; the largest real files are about 35 MB
DEEPEST_NESTING = 32
LARGEST_ID = 2**22 - 1  # so also the most tokens; real vocabularies stop near 500,000
LONGEST_TOKEN = 1 << 14  # characters, for added tokens too


def check_nesting(value: Any, field: str, depth: int = 0) -> None:
    if depth > DEEPEST_NESTING:
        raise ValueError(f"{field} is nested deeper than the limit of {DEEPEST_NESTING}")
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        check_nesting(inner, field, depth + 1)


def check_token_length(longest: str, field: str) -> None:
    if len(longest) > LONGEST_TOKEN:
        raise ValueError(
            f"{field}: the token {longest[:20]!r}... has {len(longest):,} characters; "
            f"the limit is {LONGEST_TOKEN:,}"
        )


def check_token_count(count: int, field: str) -> None:
    if count > LARGEST_ID + 1:
        raise ValueError(f"{field} has {count:,} tokens; the limit is {LARGEST_ID + 1:,}")
