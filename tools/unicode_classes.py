"""Writes hf_ext/core/text/unicode.json by asking the installed `tokenizers` library about every code point.

Its stages follow different versions of Unicode, and Python's tables match none of them.
Run `python -m tools.unicode_classes` when the drift test fails.
"""

import json
import unicodedata
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from tools.charsmap import charsmap

TARGET = Path(__file__).parent.parent / "hf_ext" / "core" / "text" / "unicode.json"
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]
HANGUL_VOWELS_AND_TAILS = [*map(chr, range(0x1161, 0x1176)), *map(chr, range(0x11A8, 0x11C3))]


def matching(pattern: str) -> str:
    return normalizers.Replace(Regex(f"[^{pattern}]+"), "").normalize_str("".join(CHARACTERS))


def isolated_by(step: pre_tokenizers.PreTokenizer, candidates: list[str]) -> list[str]:
    pieces = step.pre_tokenize_str("aa".join(["", *candidates, ""]))
    return [piece for piece, _ in pieces if len(piece) == 1]


def word_characters(candidates: list[str]) -> set[str]:
    """A `single_word` token does not match just before one of these."""
    probe = "\U0010ffff"
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.add_tokens([AddedToken(probe, single_word=True)])
    encodings = tokenizer.encode_batch_fast([probe + char for char in candidates])
    return {char for char, encoding in zip(candidates, encodings, strict=True) if encoding.ids[0] == 0}


def results(normalizer: normalizers.Normalizer, candidates: list[str], form: str = "{}") -> dict[str, str]:
    texts = normalizer.normalize_str("\n".join(map(form.format, candidates))).split("\n")
    return dict(zip(candidates, texts, strict=True))


def changed_by(normalizer: normalizers.Normalizer, candidates: list[str], form: str = "{}") -> set[str]:
    return {char for char, text in results(normalizer, candidates, form).items() if text != form.format(char)}


def bert_classes(candidates: list[str]) -> dict[str, set[str]]:
    def only(part: str) -> normalizers.Normalizer:
        parts = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
        return normalizers.BertNormalizer(**{name: name == part for name in parts})

    others = [
        char for char in CHARACTERS if char not in "\t\n\r" and not unicodedata.category(char).startswith("Z")
    ]
    return {
        "cleaned": set(others).difference(only("clean_text").normalize_str("".join(others))),
        "chinese": changed_by(only("handle_chinese_chars"), candidates),
        "accent": {char for char, text in results(only("strip_accents"), candidates).items() if not text},
        "punctuation": set(isolated_by(pre_tokenizers.BertPreTokenizer(), candidates)),
    }


def grapheme_classes(candidates: list[str]) -> dict[str, set[str]]:
    """With this table, Precompiled writes one x for a cluster under 6 bytes, and else one a character."""
    leads = [byte for byte in range(1, 0x100) if byte not in b"\n\r"]
    counter = normalizers.Precompiled(charsmap({bytes([byte]): "x" for byte in leads}))

    def giving(clusters: int, form: str) -> set[str]:
        return {char for char, text in results(counter, candidates, form).items() if len(text) == clusters}

    return {
        "extends": giving(1, "a{}"),
        "prepends": giving(1, "{}a"),
        "control": giving(2, "{}\u0301\u0301") | {"\n"},
    }


def normalization_classes(candidates: list[str]) -> dict[str, set[str]]:
    decomposing = changed_by(normalizers.NFD(), candidates)
    replaced = changed_by(normalizers.NFC(), candidates)
    # Any mark moves between one of the highest combining class and one of the lowest.
    rest = [char for char in candidates if char not in decomposing]
    combining = changed_by(normalizers.NFD(), rest, "\u0345{}\u0334")
    parts = (unicodedata.decomposition(char).split() for char in decomposing - replaced)
    second_parts = {chr(int(codes[1], 16)) for codes in parts if codes}
    unstable = replaced | combining | second_parts | set(HANGUL_VOWELS_AND_TAILS)
    canonical, compatible = (results(form, candidates) for form in (normalizers.NFD(), normalizers.NFKD()))
    return {
        "decomposing": decomposing,
        "combining": combining,
        "unstable": unstable,
        "compatibility": {char for char in candidates if canonical[char] != compatible[char]},
        "mark": changed_by(normalizers.StripAccents(), candidates),
    }


def as_ranges(characters: Iterable[str]) -> list[int]:
    """The first and last code point of each run, in one flat list."""
    runs = groupby(enumerate(sorted(map(ord, characters))), key=lambda item: item[1] - item[0])
    return [run[end][1] for run in (list(items) for _, items in runs) for end in (0, -1)]


def classes() -> dict[str, list]:
    """Ranges by name, and under "lowered" what each capital becomes."""
    found: dict[str, Iterable[str]] = {
        name: matching(rf"\p{{{name}}}") for name in ("L", "Lu", "Lt", "Lm", "Lo", "Ll", "M", "N", "P", "S")
    }
    # Planes 4 to 13 are empty, and 15 and 16 are for private use.
    in_use = [char for char in CHARACTERS if ord(char) >> 16 in (0, 1, 2, 3, 14) and char != "\n"]
    found |= {"space": matching(r"\s"), "word": word_characters(in_use)}
    found |= {"digit": isolated_by(pre_tokenizers.Digits(individual_digits=True), in_use)}
    found |= normalization_classes(in_use) | bert_classes(in_use) | grapheme_classes(in_use)
    lowered = {char: text for char, text in results(normalizers.Lowercase(), in_use).items() if text != char}
    ranges = {name: as_ranges(characters) for name, characters in (found | {"capital": lowered}).items()}
    return ranges | {"lowered": list(lowered.values())}


if __name__ == "__main__":
    lines = [f'"{name}": {json.dumps(ranges, separators=(",", ":"))}' for name, ranges in classes().items()]
    TARGET.write_text("{\n" + ",\n".join(lines) + "\n}\n")
