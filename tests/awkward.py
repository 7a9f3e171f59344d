"""Seeded text made of the pieces that splitters, normalizers and added tokens get wrong."""

import random

PIECES = [
    *"aZsStTdmlrev",
    *["the", "Hello", "WORLD", "camelCase", "internationalization", "ſ", "ß", "İ", "ǅ", "ʰ"],
    *["'", "'s", "'T", "'re", "'VE", "'ll", "'lL", "'d", "'m", "'ſ", "’s"],
    *" " * 8,
    *[
        "  ",
        "    ",
        " " * 70,
        "\t",
        "\n",
        "\n",
        "\r",
        "\r\n",
        "\n\n",
        "\n    ",
        "\x0b",
        "\x0c",
        "\x1c",
        "\x85",
    ],
    *["\xa0", "\u2003", "\u2028", "\u3000", "\u200b", "\ufeff", "\u180e"],
    *["0", "7", "42", "2026", "1234567", "²", "½", "٣", "٣٤٥٦", "Ⅷ", "〇", "\U0001d7d8", "\U00011de0"],
    *[
        *".,!?-_/\\()<>|#",
        "...",
        "://",
        "=" * 66,
        "—",
        "，",
        "。",
        "€",
        "\x00",
        "\x04",
        "\x1d",
        "\x7f",
        "\ufffd",
    ],
    *["é", "e\u0301", "ñ", "\u0301", "\u0323", "\u0338", "\u0345", "\u0344", "\u212b", "\u037e", "ậ"],
    *[
        "שלום",
        "בּ\u05b0",
        "ק",
        "中",
        "文字符",
        "中华人民共和国" * 4,
        "привет",
        "مرحبا",
        "हिन्दी",
        "\u095c",
        "ไทย",
    ],
    *[
        "한",
        "\u1112",
        "\u1161",
        "\u11ab",
        "가",
        "😀",
        "👨‍👩‍👧",
        "\U000323b0",
        "\U00050000",
        "\U0010ffff",
        "Ġ",
    ],
    *["\u0600", "\u200d", "©", "™", "ｅ", "\ufe0f", "\u302e", "ゟ", "・", "\u3099", "\uf900", "Σ", "$", "^"],
    *["ﬁ", "ﷺ", "㈜", "ｶ", "\uff9e", "ẛ", "\u0f77", "´", "ㄱ", "…"],
]


def awkward_text(rng, extra=()):
    """It draws on a few pieces only, so that rare neighbours meet."""
    pieces = rng.sample(PIECES, rng.choice([2, 4, 8, 40])) + list(extra)
    return "".join(rng.choices(pieces, k=rng.choice([0, 1, 2, 3, 5, 10, 30, 90])))


def awkward_texts(seed, count, extra=()):
    rng = random.Random(seed)
    return [awkward_text(rng, extra) for _ in range(count)]


def wild_text(rng, extra=()):
    """With characters from anywhere in Unicode too."""
    ranges = [
        (0, 0x100),
        (0x300, 0x370),
        (0x100, 0x3100),
        (0x3100, 0xD800),
        (0xE000, 0x20000),
        (0x20000, 0x110000),
    ]
    others = [chr(rng.randrange(*rng.choice(ranges))) for _ in range(rng.choice([0, 2, 8]))]
    return awkward_text(rng, others + [piece for piece in extra if rng.random() < 0.3])
