"""Replays BPE on one word, to record its merge trees and the merge rules that were outranked."""

from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from hf_ext.core.models.bpe import twin
from hf_ext.spec.spelling import Spelling
from hf_ext.spec.vocabulary import Vocabulary


@dataclass(eq=False)
class Node:
    """A node of a merge tree: a symbol that exists from merge step `made` until its `parent` is made."""

    id: int
    start: int  # its span of the word, in UTF-8 bytes of the word as the model gets it
    end: int
    made: int = 0
    rank: int | None = None
    children: tuple["Node", ...] = ()
    parent: "Node | None" = None
    depth: int = 0

    def edge(self, side: int) -> Iterator["Node"]:
        """This node, and those inside it that touch its left (0) or right (-1) end."""
        node = self
        yield node
        while node.children:
            node = node.children[side]
            yield node


@dataclass(frozen=True)
class Loss:
    """A rule for two neighbours, which never ran because `winner` used up `taken` first."""

    left: Node
    right: Node
    rank: int
    taken: Node
    winner: Node


class Rules:
    """The merge rules of a BPE vocabulary, by token id."""

    def __init__(self, vocabulary: Vocabulary, spelling: Spelling) -> None:
        self._model, self._ids, self._spelling = vocabulary.model, vocabulary.ids, spelling
        ids = memoryview(vocabulary.merge_ids).cast("I")
        self._made = ids[2::3]
        self.ranks = dict(zip(zip(ids[::3], ids[1::3], strict=True), range(len(self._made)), strict=True))

    def spell(self, word: str) -> list[Node]:
        """The symbols before any merge. A character that nothing can stand for is left out."""
        prefix, suffix = self._spelling.prefix, self._spelling.suffix
        unknown = self._ids.get(self._model.get("unk_token", ""))
        nodes: list[Node] = []
        end = 0
        for at, char in enumerate(word):
            start, end = end, end + len(char.encode())
            symbol = (prefix if at else "") + char + (suffix if at == len(word) - 1 else "")
            fallback = [f"<0x{byte:02X}>" for byte in symbol.encode()]
            if symbol in self._ids:
                nodes.append(Node(self._ids[symbol], start, end))
            elif self._model.get("byte_fallback") and all(byte in self._ids for byte in fallback):
                for first, byte in enumerate(fallback, start):
                    nodes.append(Node(self._ids[byte], min(first, end - 1), min(first + 1, end)))
            elif self._model.get("fuse_unk") and nodes and nodes[-1].id == unknown:
                nodes[-1].end = end
            elif unknown is not None:
                nodes.append(Node(unknown, start, end))
        return nodes

    def merge(self, symbols: list[Node]) -> list[Node]:
        """The nodes made, in order: always by the lowest rank, and of those the leftmost."""
        nodes = list(symbols)
        made: list[Node] = []
        for rank, at in twin.merge_steps([node.id for node in symbols], self.ranks, self._join):
            left, right = nodes[at : at + 2]
            depth = max(left.depth, right.depth) + 1
            node = Node(
                self._made[rank], left.start, right.end, len(made) + 1, rank, (left, right), None, depth
            )
            left.parent = right.parent = node
            nodes[at : at + 2] = [node]
            made.append(node)
        return made

    def _join(self, left: int, right: int) -> int:
        return self._made[self.ranks[left, right]]

    def losses(self, left_token: Node, right_token: Node) -> list[Loss]:
        """The rules that could at some step have bridged the gap between two tokens."""
        found = []
        for left in left_token.edge(-1):
            for right in right_token.edge(0):
                rank = self.ranks.get((left.id, right.id))
                ends = [(node.parent.made, node, node.parent) for node in (left, right) if node.parent]
                if rank is not None and ends:
                    step, taken, winner = min(ends, key=lambda end: end[0])
                    if max(left.made, right.made) < step:
                        found.append(Loss(left, right, rank, taken, winner))
        return sorted(found, key=lambda loss: loss.winner.made)


_RULES: WeakKeyDictionary[Vocabulary, Rules] = WeakKeyDictionary()


def rules_of(vocabulary: Vocabulary, spelling: Spelling) -> Rules:
    """Kept, because indexing the merges takes longer than explaining a text."""
    if vocabulary not in _RULES:
        _RULES[vocabulary] = Rules(vocabulary, spelling)
    return _RULES[vocabulary]


def roots(symbols: list[Node]) -> list[Node]:
    """The tokens that the symbols ended up in."""
    tokens: list[Node] = []
    for node in symbols:
        while node.parent:
            node = node.parent
        if not tokens or tokens[-1] is not node:
            tokens.append(node)
    return tokens
