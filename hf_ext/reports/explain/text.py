"""Explaining a text: its tokens with their offsets, and how each word was tokenized."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from hf_ext.engine.engine import Engine
from hf_ext.engine.options import EncodeOptions
from hf_ext.reports.explain.parts import Character, Gap, Token, Tree, Word
from hf_ext.reports.explain.pretokens import Cut, cut_words
from hf_ext.reports.explain.reasons import Story, Teller
from hf_ext.reports.explain.replay import Node
from hf_ext.reports.explain.result import Explanation
from hf_ext.reports.explain.word_bytes import WordBytes
from hf_ext.reports.wording import Sentence, counted, hexadecimal, is_mark, listed, prose, say
from hf_ext.spec.recipes import kind_of

LONGEST_TEXT = 5000  # characters
_QUOTED, _LISTED = 120, 12  # a note quotes this many characters, and lists this many items

_MERGING = "The rule of lowest rank joins two neighbours, again and again, until no rule fits."
_METHODS = {
    "byte-bpe": f"Byte-level BPE cuts the text into words, and each word into bytes. {_MERGING}",
    "bpe": f"BPE starts each word as single characters. {_MERGING}",
    "fallback-bpe": f"BPE starts from characters, and from bytes for those that it lacks. {_MERGING}",
    "wordpiece": "WordPiece takes the longest token that fits the start of a word, again and again.",
    "unigram": "Unigram gives each token a score, its log probability, and takes the cut with the best sum.",
    "word": "Each word is looked up whole. There are no merges.",
    "char": "Each character is one token. There are no merges.",
}


def check_length(length: int) -> None:
    if not length:
        raise ValueError("the text is empty, so there is nothing to explain")
    if length > LONGEST_TEXT:
        raise ValueError(
            f"the text is too long to draw: the limit is {LONGEST_TEXT:,} characters; "
            "explain a part of it, or measure the whole with stats"
        )


def explain_text(
    name: str,
    engine: Engine,
    text: str,
    add_special_tokens: bool,
    disguise: tuple[Engine, str] | None = None,
    why: bool = True,
) -> Explanation:
    """A `disguise` is encoded in place of the text: the same, but with a chat's control tokens renamed.

    Without `why` the result has only tokens and notes, and no trees. That takes half the time.
    """
    runner, run = disguise or (engine, text)
    notes = []
    if dropout := engine.vocabulary.model.get("dropout"):
        notes.append(
            say("This tokenizer skips merges at random (dropout {}). Here none is skipped.", float(dropout))
        )
        runner = Engine(runner.spec | {"model": engine.vocabulary.model | {"dropout": None}})
    encoding = runner.encodings((run,), EncodeOptions(add_special_tokens=add_special_tokens))[0]
    ids, pieces = encoding.ids, encoding.tokens
    places: dict[int | None, list[int]] = defaultdict(list)
    for place, word in enumerate(encoding.word_ids):
        places[word].append(place)

    teller = Teller(engine)
    tokens = {place: _added(engine, ids[place], "wrapping", 0, 0) for place in places[None]}
    reasons: dict[int, tuple[str, Sentence]] = {}
    cut_at: dict[int, Cut] = {}
    words, dropped = [], b""
    reached: dict[int, bool] = {}
    characters: dict[tuple[str, str], Character] = {}
    for number, cut in enumerate(cut_words(runner, run)):
        own = places[number]
        if cut.added:
            tokens[own[0]] = _added(engine, ids[own[0]], "added", *cut.origins[0])
            reached |= dict.fromkeys(range(*cut.origins[0]), True)
            continue
        story = teller.tell(cut.text, [ids[place] for place in own], [pieces[place] for place in own])
        word_bytes = WordBytes(cut, story.symbols or story.nodes)
        dropped += word_bytes.dropped
        reached |= {at: is_kept or reached.get(at, False) for at, is_kept in word_bytes.reached.items()}
        for at, node in zip(own, story.nodes, strict=True):
            tokens[at] = _piece(
                teller, word_bytes, node, teller.tree(node) if why and story.symbols else None
            )
        if not (own and why):
            continue
        cut_at[own[0]] = cut
        apart = teller.reasons(cut.text, story)
        reasons |= dict(zip(own, apart, strict=False))
        symbols = [teller.name(symbol.id) for symbol in story.symbols]
        words.append(
            Word(teller.label(cut.text), own[0], own[-1] + 1, symbols, teller.merges(story), story.note)
        )
        for found in _characters(teller, word_bytes, story, [reason for _, reason in apart]):
            characters[found.character, found.reason] = found

    ordered = [tokens[place] for place in range(len(ids))]
    gaps = [
        Gap(
            at,
            teller.name(left.id),
            teller.name(right.id),
            *(reasons.get(at) or _border(teller, left, right, cut_at.get(at + 1))),
        )
        for at, (left, right) in enumerate(pairwise(ordered if why else ()))
    ]
    notes += _losses(engine, text, ordered, dropped)
    kind = kind_of(engine.spec)
    lost = [
        at for at in range(len(text)) if not (reached[at] if at in reached else _survives(engine, text, at))
    ]
    return Explanation(
        name, kind, _METHODS[kind], text, ids, ordered, words, gaps, [*characters.values()], notes, [], lost
    )


def _survives(engine: Engine, text: str, at: int) -> bool:
    """For a character that no offset points at: whether it still has an effect on the tokens.

    Whitespace does, by separating words, and so does an accent that was composed with its letter.
    """
    char, normalizer = text[at], engine.stages.normalizer
    if normalizer and normalizer.normalize_str(f"a{char}a") == normalizer.normalize_str("aa"):
        return False
    before = text[max(at - 2, 0) : at]
    with_it, without = (len(unicodedata.normalize("NFKC", part)) for part in (before + char, before))
    return char.isspace() or (bool(normalizer) and (with_it <= without or is_mark(char)))


def _added(engine: Engine, id_: int, kind: str, start: int, end: int) -> Token:
    token = engine.id_to_token(id_) or ""
    text = token if end > start else ""
    return Token(id_, token, text, "", hexadecimal(text.encode()), start, end, kind)


def _piece(teller: Teller, word_bytes: WordBytes, node: Node, tree: Tree | None) -> Token:
    engine = teller.engine
    text, part = word_bytes.characters(node)
    return Token(
        node.id,
        engine.shown(engine.id_to_token(node.id) or ""),
        text,
        part,
        hexadecimal(word_bytes.bytes_of(node)),
        *word_bytes.origin(node),
        kind="unknown" if node.id == teller.unknown else "piece",
        tree=tree,
        score=teller.score(node.id),
    )


def _border(teller: Teller, left: Token, right: Token, cut: Cut | None) -> tuple[str, Sentence]:
    kinds = {left.kind, right.kind}
    if "wrapping" in kinds:
        return "added", say("The tokenizer puts this special token around every text.")
    if "added" in kinds or cut is None or cut.cut_by is None:
        return "added", say("An added token is taken out of the text first, and joins nothing.")
    reason = say("The pre-tokenizer's {} step cut here, and no token crosses a cut.", prose(cut.cut_by))
    if teller.rules and (rank := teller.rules.ranks.get((left.id, right.id))) is not None:
        reason = say("{} So the rule {} (rank {}) could not run.", reason, teller.rule(left, right), rank)
    return "words", reason


def _characters(
    teller: Teller, word_bytes: WordBytes, story: Story, apart: list[Sentence]
) -> Iterator[Character]:
    """Only a model that spells in bytes can split a character, or need rules to join one."""
    for char, start, end in word_bytes.wide_characters():
        holders = [at for at, node in enumerate(story.nodes) if node.start < end and node.end > start]
        inside = [symbol for symbol in story.symbols if start <= symbol.start < end]
        if len(holders) > 1:
            count = counted(len(holders), "token")
            reason = say("Split over {}. {}", count, listed([apart[at] for at in holders[:-1]], " "))
        elif len(inside) > 1:
            joins = sorted((_common_parent(*pair) for pair in pairwise(inside)), key=lambda node: node.made)
            rules = [say("{} (rank {})", teller.rule(*node.children), node.rank) for node in joins]
            reason = say("In one token: its bytes are joined by {}.", listed(rules, ", then "))
        else:
            continue
        yield Character(char, hexadecimal(char.encode()), len(holders), reason)


def _common_parent(node: Node, other: Node) -> Node:
    while node.parent and node.end < other.end:
        node = node.parent
    return node


def _losses(engine: Engine, text: str, tokens: list[Token], dropped: bytes) -> Iterator[Sentence]:
    if dropped:
        what = (
            [f"0x{byte:02x}" for byte in sorted(set(dropped))]
            if engine.missing_bytes
            else sorted(set(dropped.decode(errors="surrogateescape")))
        )
        yield say(
            "The vocabulary has no token for {}. Stock tokenizers drop it before merging, as shown here, so "
            "the model never sees it. hf-ext refuses such text, unless you pass {}.",
            *(_some(what), 'missing_bytes="ignore"'),
        )
    if unknown := list(dict.fromkeys(token.text for token in tokens if token.kind == "unknown")):
        yield say("The model sees only the unknown token in place of {}.", _some(unknown))
    if engine.stages.normalizer and not engine.spelling.marks_word_ends:
        yield from _rewriting(engine, text, tokens)


def _rewriting(engine: Engine, text: str, tokens: list[Token]) -> Iterator[Sentence]:
    """It quotes one line, because two may run in different directions."""
    lines = [line.span() for line in re.finditer(".+", text)]
    for start, end in lines:
        line, normal = text[start:end], _normalized(engine, text, tokens, start, end)
        if normal.split() != line.split():
            changed = next((at for at, char in enumerate(normal) if char != line[at : at + 1]), len(normal))
            first = max(changed - _QUOTED // 4, 0) if len(normal) > _QUOTED else 0
            where = say("line {}", text.count("\n", 0, start) + 1) if lines[1:] else say("the text")
            yield say(
                "The normalizer first rewrites {}, as {}.", where, _quoted("…" * bool(first) + normal[first:])
            )
            return
    if _normalized(engine, text, tokens, 0, len(text)) != text:
        yield say("The normalizer first changes some whitespace.")


def _normalized(engine: Engine, text: str, tokens: list[Token], start: int, end: int) -> str:
    """Added tokens such as `[MASK]` are taken out first, so the normalizer gets what lies between them."""
    normalize, parts = engine.stages.normalizer.normalize_str, []
    for token in tokens:
        if (
            token.kind == "added"
            and start <= token.start < end
            and not engine.added[token.token]["normalized"]
        ):
            parts += [normalize(text[start : token.start]), text[token.start : min(token.end, end)]]
            start = token.end
    return "".join([*parts, normalize(text[start:end])])


def _quoted(text: str, longest: int = _QUOTED) -> str:
    return text if len(text) <= longest else text[:longest] + "…"


def _some(items: list[str]) -> Sentence:
    first = listed([_quoted(item, _QUOTED // 4) for item in items[:_LISTED]])
    return say("{} and {} more", first, len(items) - _LISTED) if items[_LISTED:] else first
