"""Seeded documents with every kind of boundary that a chunker minds."""

GRAPHEME_PARTS = [
    *"ax中\u0301\u200d\u200c\ufe0f\u0600\u0903\x00",
    *"😀👩🏽©🇮🇱",
    *"कष़्",
    *"\u1100\u1161\u11a8가각",
]
_WORDS = [
    *["the", "of", "river", "Paris", "internationalization", "don't", "3.14", "U.S.", "Dr.", "J.", "e.g."],
    *["שלום", "עולם", "בְּרֵאשִׁית", "हिन्दी", "👨‍👩‍👧", "🇮🇱🇧🇷", "https://example.org/a/b_c?d=1", "(so)", "a—b"],
]


def sentence(rng):
    if rng.random() < 0.2:
        clauses = (
            "".join(rng.choices("中文字符人民国", k=rng.randint(2, 25))) for _ in range(rng.randint(1, 3))
        )
        return "，".join(clauses) + rng.choice(["。", "！", "。”", "?"])
    clauses = (" ".join(rng.choices(_WORDS, k=rng.randint(1, 9))) for _ in range(rng.randint(1, 3)))
    return rng.choice([", ", "; "]).join(clauses) + rng.choice([". ", ". ", "? ", '." ', "׃ ", ".“ "])


def block(rng):
    def lines(make):
        return "\n".join(make() for _ in range(rng.randint(1, 4)))

    return rng.choice(
        [
            lambda: "#" * rng.randint(1, 7) + " " + sentence(rng),
            lambda: sentence(rng) + "\n" + rng.choice("=-") * rng.randint(2, 5),
            lambda: "```python\n" + lines(lambda: rng.choice(["# note", "x = 1\n", "    y(2)"])) + "\n```",
            lambda: lines(lambda: rng.choice(["1. ", "- ", "    "]) + sentence(rng)),
            *[lambda: "".join(sentence(rng) for _ in range(rng.randint(1, 6)))] * 4,
        ]
    )()


def document(rng, blocks):
    gaps = ["\n\n", "\n\n", "\n", "\r\n\r\n", "\n \n\n", "\f"]
    return "".join(block(rng) + rng.choice(gaps) for _ in range(blocks))
