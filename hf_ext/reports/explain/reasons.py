"""Explains in sentences how each kind of model (BPE, WordPiece, Unigram) tokenized one word."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise

from hf_ext.engine.engine import Engine
from hf_ext.reports.explain.parts import Merge, Token, Tree
from hf_ext.reports.explain.replay import Loss, Node, Rules, roots, rules_of
from hf_ext.reports.wording import Rule, Sentence, listed, readable, say, visible

DEEPEST_TREE = 100


@dataclass(frozen=True)
class Story:
    """How one word became tokens."""

    nodes: list[Node]  # one for each token
    symbols: list[Node] = field(default_factory=list)  # what BPE began with
    made: list[Node] = field(default_factory=list)  # by each merge, in order
    note: Sentence | None = None


class Teller:
    """Works out the `Story` of each word for one tokenizer, and the reasons for its token boundaries."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.spelling = engine.spelling
        self.unknown = engine.vocabulary.unknown_id
        self.rules = rules_of(engine.vocabulary, engine.spelling) if engine.vocabulary.kind == "BPE" else None
        self._names: dict[int, str] = {}

    def label(self, token: str) -> str:
        plain = not self.spelling.byte_level or token in self.engine.added
        return visible(self.engine.shown(token)) if plain else readable(self.spelling.written_bytes(token))

    def name(self, id_: int) -> str:
        if id_ not in self._names:
            self._names[id_] = self.label(self.engine.id_to_token(id_) or "")
        return self._names[id_]

    def tree(self, node: Node) -> Tree:
        token = self.engine.shown(self.engine.id_to_token(node.id) or "")
        return Tree(token, self.name(node.id), node.rank, tuple(map(self.tree, node.children)))

    def score(self, id_: int) -> float | None:
        """None for the unknown token and the byte tokens, whose scores in the file are placeholders."""
        vocabulary = self.engine.vocabulary
        if vocabulary.kind != "Unigram" or id_ == self.unknown or self.spelling.is_fallback(self.name(id_)):
            return None
        return vocabulary.model["vocab"][id_][1]

    def tell(self, word: str, ids: list[int], tokens: list[str]) -> Story:
        """`ids` and `tokens` are the library's answer for the word."""
        if self.rules:
            return self._merged(self.rules, word, ids)
        nodes = self._laid_out(word, ids, tokens)
        return Story(nodes, note=self._why_unknown(word, ids[0]) if ids == [self.unknown] else None)

    def reasons(self, word: str, story: Story) -> list[tuple[str, Sentence]]:
        """The cause and the reason of each gap between the word's tokens."""
        pairs = pairwise(story.nodes)
        if self.rules and story.symbols:
            return [self._apart(self.rules, *pair) for pair in pairs]
        if self.rules:
            return [
                ("unknown", say("The word holds a character that the vocabulary cannot spell."))
                for _ in pairs
            ]
        why = self._likeliest if self.engine.vocabulary.kind == "Unigram" else self._longest
        return [self._unspelled(*pair) or why(word, *pair) for pair in pairs]

    def merges(self, story: Story) -> list[Merge]:
        starts = [symbol.start for symbol in story.symbols]
        merges = []
        for node in story.made:
            assert node.rank is not None
            at = bisect_left(starts, node.start)
            del starts[at + 1]
            left, right = (self.name(child.id) for child in node.children)
            merges.append(Merge(node.rank, left, right, self.name(node.id), at))
        return merges

    def _why_unknown(self, word: str, id_: int) -> Sentence:
        limit = self.engine.vocabulary.model.get("max_input_chars_per_word")
        if limit is not None and len(word) > limit:
            return say(
                "It has {} characters, and this tokenizer's limit for a word is {}, so it becomes {}.",
                *(len(word), limit, self.name(id_)),
            )
        return say("The vocabulary cannot spell it, so it becomes {}.", self.name(id_))

    def _merged(self, rules: Rules, word: str, ids: list[int]) -> Story:
        symbols = rules.spell(word)
        made = rules.merge(symbols)
        nodes = roots(symbols)
        if [node.id for node in nodes] != ids:
            whole = [Node(id_, 0, len(word.encode())) for id_ in ids]
            if len(ids) == 1:
                note = say("The whole word is a token, and this tokenizer takes that without merging.")
                return Story(whole, note=note)
            # The library emits an unknown token after the byte tokens that follow it in the word.
            return Story(whole)
        if (depth := max((node.depth for node in nodes), default=0)) > DEEPEST_TREE:
            raise ValueError(f"a token is {depth} merges deep, and a tree is drawn up to {DEEPEST_TREE}")
        return Story(nodes, symbols, made)

    def _apart(self, rules: Rules, left: Node, right: Node) -> tuple[str, Sentence]:
        losses = rules.losses(left, right)
        if not losses and (unspelled := self._unspelled(left, right)):
            return unspelled
        sentences = [say("No rule joins {} and {}.", self.name(left.id), self.name(right.id))]
        if (joined := self._joined(left, right)) is not None:
            sentences.append(say("{} is a token, but is not made from these two.", self.name(joined)))
        return "outranked" if losses else "no-rule", listed(sentences + list(map(self._lost, losses)), "\n")

    def rule(self, left: Node | Token, right: Node | Token) -> Rule:
        return Rule.of(self.name(left.id), self.name(right.id))

    def _lost(self, loss: Loss) -> Sentence:
        rule, winner = self.rule(loss.left, loss.right), self.rule(*loss.winner.children)
        taken = self.name(loss.taken.id)
        if loss.rank == loss.winner.rank:
            return say(
                "The rule {} (rank {}) exists, but it works from the left and had already taken the {}.",
                *(rule, loss.rank, taken),
            )
        return say(
            "The rule {} (rank {}) exists, but {} (rank {}) outranks it and took the {}.",
            *(rule, loss.rank, winner, loss.winner.rank, taken),
        )

    def _joined(self, left: Node, right: Node) -> int | None:
        vocabulary = self.engine.vocabulary
        return vocabulary.ids.get(
            vocabulary.tokens[left.id] + vocabulary.tokens[right.id].removeprefix(self.spelling.prefix)
        )

    def _unspelled(self, *pair: Node) -> tuple[str, Sentence] | None:
        for node in pair:
            name = self.name(node.id)
            if node.id == self.unknown:
                return "unknown", say("{} stands for text that the vocabulary cannot spell.", name)
            if self.spelling.is_fallback(name):
                return "unknown", say("{} is a byte of a character that has no token of its own.", name)
        return None

    def _laid_out(self, word: str, ids: list[int], tokens: list[str]) -> list[Node]:
        """Tokens that spell the word one after another."""
        if len(ids) == 1:
            return [Node(ids[0], 0, len(word.encode()))]
        nodes, end = [], 0
        for id_, token in zip(ids, tokens, strict=True):
            piece = token.removeprefix(self.spelling.prefix) if end else token
            size = 1 if self.spelling.is_fallback(piece) else len(piece.encode())
            nodes.append(Node(id_, end, end + size))
            end += size
        return nodes

    def _longest(self, word: str, left: Node, right: Node) -> tuple[str, Sentence]:
        rest = self.label(word.encode()[left.start :].decode())
        return "longest-match", say(
            "{} is the longest token that fits the start of {}.", self.name(left.id), rest
        )

    def _likeliest(self, word: str, left: Node, right: Node) -> tuple[str, Sentence]:
        joined = self._joined(left, right)
        if joined is None:
            return "likelihood", say("No token spells {}.", self.name(left.id) + self.name(right.id))
        total = sum(self.score(node.id) or 0.0 for node in (left, right))
        return "likelihood", say(
            "{} is a token, but its score of {} does not beat {}, the sum for these two.",
            *(self.name(joined), self.score(joined), total),
        )
