"""Random tokenizer.json files of every kind that the core runs, each fitted to a sample of text."""

import json
from base64 import b64encode

from tokenizers import Tokenizer

from hf_ext.core.models.bpe.alphabet import ALPHABET, to_printable
from hf_ext.core.text.patterns import Pattern
from hf_ext.spec import recipes
from hf_ext.spec.added import added_token
from hf_ext.spec.spelling import BYTE_TOKENS
from hf_ext.spec.stages import with_steps
from tools.charsmap import charsmap

FLAGS = ("single_word", "lstrip", "rstrip", "normalized")
BYTE_LEVEL = [pattern for pattern in Pattern if pattern <= Pattern.DEEPSEEK]
KINDS = ("byte-bpe", "fallback-bpe", "wordpiece", "unigram")


def coin(rng, chance=0.5):
    return rng.random() < chance


def snippets(rng, text, count, longest):
    starts = [rng.randrange(len(text)) for _ in range(count if text else 0)]
    return [text[at : at + rng.randint(1, longest)] for at in starts]


def replace(text, content, kind="String"):
    return {"type": "Replace", "pattern": {kind: text}, "content": content}


def random_table(rng, sample):
    keys = [key.encode() for key in snippets(rng, sample, rng.choice([1, 6, 20]), 2) if "\0" not in key]
    return charsmap({key: rng.choice(["", " ", "x", "é", "ab", "中 ▁文"]) for key in keys})


def random_normalizer(rng, sample):
    match rng.randrange(11):
        case 0 | 8 | 9 | 10:
            return {"type": rng.choice(["NFC", "NFD", "NFKC", "NFKD", "StripAccents", "Lowercase"])}
        case 1 | 2:
            parts = {part: coin(rng, 0.7) for part in ("clean_text", "handle_chinese_chars", "lowercase")}
            return {"type": "BertNormalizer", "strip_accents": rng.choice([None, True, False])} | parts
        case 3 | 4:
            return {
                "type": "Precompiled",
                "precompiled_charsmap": b64encode(random_table(rng, sample)).decode(),
            }
        case 5:
            return {"type": "Strip", "strip_left": coin(rng), "strip_right": coin(rng)}
        case 6:
            return {"type": "Prepend", "prepend": rng.choice(["▁", " ", "aé"])}
    content = rng.choice(["", " ", "▁", "yé"])
    return (
        replace(" {2,}", content, "Regex") if coin(rng) else replace(snippets(rng, sample, 1, 2)[0], content)
    )


def metaspace(rng):
    scheme = rng.choice(["always", "first", "never"])
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": coin(rng)}


def random_splitting(rng):
    """The last steps of the normalizer, and the pre-tokenizer."""
    never_cuts = {
        "type": "Split",
        "pattern": {"String": " "},
        "behavior": "MergedWithPrevious",
        "invert": False,
    }
    return rng.choice(
        [
            ([], []),
            ([], [{"type": rng.choice(["BertPreTokenizer", "Whitespace", "WhitespaceSplit"])}]),
            ([], [{"type": "BertPreTokenizer"}]),
            ([], [metaspace(rng)]),
            ([], [metaspace(rng)]),
            ([], [{"type": "WhitespaceSplit"}, metaspace(rng) | {"prepend_scheme": "always", "split": True}]),
            ([{"type": "Prepend", "prepend": "▁"}, replace(" ", "▁")], []),
            ([replace(" ", "▁")], [never_cuts]),
        ]
    )


def random_decoder(rng):
    fallback = [replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]
    strip = {"type": "Strip", "content": " ", "start": rng.choice([1, 2]), "stop": 0}
    wordpiece = {"type": "WordPiece", "prefix": "##", "cleanup": coin(rng)}
    return rng.choice([[], [wordpiece], [metaspace(rng)], fallback, [*fallback, strip]])


def random_merges(rng, tokens, symbols):
    """They join what lies side by side among the symbols, and their results join the tokens."""
    merges = []
    for _ in range(min(rng.choice([0, 10, 200]), len(symbols) - 1)):
        at = rng.randrange(len(symbols) - 1)
        merges.append(symbols[at : at + 2])
        symbols[at : at + 2] = ["".join(merges[-1])]
        tokens.append(symbols[at])
    if coin(rng, 0.3):
        rng.shuffle(merges)
    return merges


def random_model(rng, kind, seen):
    """`seen` is the sample as the model gets it."""
    known = [char for char in sorted(set(seen)) if coin(rng, 0.85)]
    tokens = ["<unk>", "▁", *known]
    if kind == "fallback-bpe":
        tokens += [
            token
            for byte, token in enumerate(BYTE_TOKENS)
            if byte > 127 or chr(byte) not in known or coin(rng)
        ]
        merges = random_merges(rng, tokens, [char for char in seen if char in known])
        settings = {"byte_fallback": True, "unk_token": "<unk>", "fuse_unk": coin(rng), "merges": merges}
        return {"type": "BPE", "vocab": recipes.number(tokens)} | settings
    tokens += [*snippets(rng, seen, rng.choice([5, 100]), 6), "a b", " ."]
    if kind == "wordpiece":
        prefix = rng.choice(["##", "##", "", "."])
        tokens += [prefix + token for token in tokens if coin(rng, 0.9)]
        settings = {
            "continuing_subword_prefix": prefix,
            "max_input_chars_per_word": rng.choice([3, 100, 10_000]),
        }
        return {"type": "WordPiece", "unk_token": "<unk>", "vocab": recipes.number(tokens)} | settings
    tokens = [*dict.fromkeys(tokens + BYTE_TOKENS[rng.choice([0, 0x90, 256]) :])]
    scores = [-rng.choice([1, 2, 3]) if coin(rng) else -rng.random() * rng.choice([1, 30]) for _ in tokens]
    vocab = [[token, float(score)] for token, score in zip(tokens, scores, strict=True)]
    return {"type": "Unigram", "unk_id": 0, "vocab": vocab, "byte_fallback": coin(rng)}


def random_byte_level(rng, normalized):
    missing = set(rng.sample(ALPHABET, rng.choice([0, 0, 3])))
    tokens = [char for char in ALPHABET if char not in missing]
    merges = random_merges(
        rng, tokens, [char for char in to_printable(normalized.encode()) if char not in missing]
    )
    pattern = rng.choice(BYTE_LEVEL)
    spec = recipes.byte_bpe(pattern, recipes.number(tokens), merges)
    spec["model"]["ignore_merges"] = coin(rng, 0.3)
    if pattern is Pattern.GPT2:
        spec["pre_tokenizer"] = spec["pre_tokenizer"] | {"add_prefix_space": coin(rng)}
    return spec


def random_post_processor(rng, trims):
    def special():
        return [{"SpecialToken": {"id": rng.choice("ST"), "type_id": rng.randrange(3)}}] * rng.randrange(2)

    def template(names):
        texts = [{"Sequence": {"id": name, "type_id": rng.randrange(3)}} for name in names]
        return [piece for text in texts for piece in (*special(), text)] + special()

    ids = {"S": [0], "T": [1, 0]}
    tokens = {name: {"id": name, "ids": own, "tokens": [name] * len(own)} for name, own in ids.items()}
    pair = template(rng.choice(["AB", "AB", "BA"]))
    general = {"type": "TemplateProcessing", "single": template("A"), "pair": pair, "special_tokens": tokens}
    ends, trimming = (
        {"cls": ["S", 0], "sep": ["T", 1]},
        {"trim_offsets": trims, "add_prefix_space": coin(rng)},
    )
    byte_level = {"type": "ByteLevel", "use_regex": True} | trimming
    roberta = {"type": "RobertaProcessing"} | ends | trimming
    return rng.choice(
        [[], [general], [byte_level], [byte_level, general], [roberta], [{"type": "BertProcessing"} | ends]]
    )


def random_spec(rng, sample, kind):
    sample += "ab"
    normalizer = [random_normalizer(rng, sample) for _ in range(rng.choice([0, 1, 1, 3]))]
    marking, splitting = ([], []) if kind == "byte-bpe" else random_splitting(rng)
    spec = with_steps(recipes.fallback_bpe({}, []), "normalizer", normalizer + marking)
    spec = with_steps(with_steps(spec, "pre_tokenizer", splitting), "decoder", random_decoder(rng))
    stages = Tokenizer.from_str(json.dumps(spec))
    seen = stages.normalizer.normalize_str(sample) if stages.normalizer else sample
    if kind == "byte-bpe":
        spec = random_byte_level(rng, seen) | {"normalizer": spec["normalizer"]}
    else:
        seen = "".join(word for word, _ in stages.pre_tokenizer.pre_tokenize_str(seen)) if splitting else seen
        spec |= {"model": random_model(rng, kind, seen)}
    added = {}
    for content in snippets(rng, sample, rng.choice([0, 1, 4]), 5):
        token = added_token(content, coin(rng), **{flag: coin(rng, 0.25) for flag in FLAGS})
        matched = (
            stages.normalizer.normalize_str(content) if token["normalized"] and stages.normalizer else content
        )
        # The library panics when one token strips the whitespace that the next is made of.
        if matched[:1].strip() and all(other["content"] != content for other in added.values()):
            added.setdefault(matched[0], {"id": 0} | token)
    spec["added_tokens"] = list(added.values())
    return with_steps(spec, "post_processor", random_post_processor(rng, kind != "unigram" and coin(rng)))
