"""A set of byte strings as a trie in flat arrays."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

_MOST_TABLED_NODES = 8192  # At 1 KiB each. The first two bytes of Tekken's tokens make about 5,000.


class Trie:
    """Node 0 is the root. Nodes are numbered by depth and then in byte order, so the children of a run of
    nodes are a run. Word `w` is `data[starts[w]:stops[w]]`; an empty word ends at no node."""

    def __init__(self, data: NDArray[np.uint8], starts: Indices, stops: Indices) -> None:
        self.node_of_word = np.zeros(len(starts), np.intp)  # [word] -> node, or 0 if it is empty
        keys, ending = [np.zeros(1, np.int64)], []
        word_bits, lengths = len(starts).bit_length(), stops - starts
        words = np.flatnonzero(lengths)
        nodes, count = np.zeros(len(words), np.int64), 1
        while len(words):
            depth = len(keys)
            packed = np.sort((nodes << 8 | data[starts[words] + (depth - 1)]) << word_bits | words)
            words, packed = packed & ((1 << word_bits) - 1), packed >> word_bits
            is_new = np.concatenate([[True], packed[1:] != packed[:-1]])
            nodes = np.cumsum(is_new) + (count - 1)
            keys.append(packed[is_new])
            count += len(keys[-1])
            ends = lengths[words] == depth
            ending.append(words[ends])
            self.node_of_word[ending[-1]] = nodes[ends]
            words, nodes = words[~ends], nodes[~ends]
        key = np.concatenate(keys)
        self.depth = len(keys) - 1
        self.parent: Indices = (key >> 8).astype(np.intp, copy=False)  # [node]
        self.byte = key.astype(np.uint8)  # [node] -> the byte that leads to it
        self.child_count = np.bincount(self.parent[1:], minlength=count)  # [node]
        self.first_child = np.concatenate([[1], 1 + np.cumsum(self.child_count)])  # [node + 1]
        self.words = np.concatenate([words, *ending])  # In the order of their nodes.
        self.word_count = np.bincount(self.node_of_word[self.words], minlength=count)  # [node]
        self.first_word = np.cumsum(self.word_count) - self.word_count  # [node] into `words`

        # [node, byte] -> child, or 0. It covers the nodes of up to two bytes, which have the most children.
        self.child_table = np.zeros((min(sum(map(len, keys[:3])), _MOST_TABLED_NODES), 256), np.int32)
        children = np.arange(1, self.first_child[len(self.child_table)])
        self.child_table[self.parent[children], self.byte[children]] = children
        self.single_bytes = self.word_count[self.child_table[0]] > 0  # [byte] -> whether it is a word
