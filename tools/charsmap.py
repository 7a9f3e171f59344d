"""Builds a table for the Precompiled normalizer, to probe the library and to test the core."""

import struct

BLOCK = 256


def charsmap(replacements: dict[bytes, str]) -> bytes:
    """`charsmap({"™".encode(): "TM"})`. It is not compact: each node of the trie gets a block of cells."""
    nodes = sorted({key[:size] for key in replacements for size in range(len(key) + 1)} | {b""})
    bases = {node: BLOCK * number for number, node in enumerate(nodes, 1)}
    cells, strings = [0] * BLOCK * (len(nodes) + 1), b""
    for node, base in bases.items():
        place, label = (bases[node[:-1]] ^ node[-1], node[-1]) if node else (0, 0)
        cells[place] = (place ^ base) << 10 | (node in replacements) << 8 | label
        if node in replacements:
            cells[base] = 1 << 31 | len(strings)
            strings += replacements[node].encode() + b"\0"
    return struct.pack(f"<{len(cells) + 1}I", 4 * len(cells), *cells) + strings
