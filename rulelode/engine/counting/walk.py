"""Finding given itemsets in baskets, by walking their prefix tree. Needs no JIT.

A node's baskets are kept as the non-zero words of its bitmap, which suits sparse and dense data alike.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.weights import layers
from rulelode.engine.runtime.arrays import spans
from rulelode.engine.runtime.threads import in_threads, thread_count
from rulelode.engine.runtime.trie import Trie

Result = TypeVar("Result")

_BLOCK_WORDS = 1_000_000  # items times words
_STEP_WORDS = 200_000


class Hits(NamedTuple):
    """Word `words[i]` of the bitmap of node `nodes[i]` is `bits[i]`."""

    nodes: np.ndarray
    words: np.ndarray
    bits: np.ndarray


class Walk:
    def __init__(self, baskets: Baskets, itemsets: np.ndarray, also: np.ndarray | None = None) -> None:
        """`itemsets` are non-empty rows of item ids padded with -1. Blocks also get bitmaps for the items `also`."""
        is_used = np.zeros(baskets.n_items + 1, bool)
        is_used[itemsets] = is_used[-1 if also is None else also] = True
        used = np.flatnonzero(is_used[:-1])
        # The rarest item comes first, so that most baskets drop out at once.
        used = used[np.argsort(np.bincount(baskets.items, minlength=baskets.n_items)[used], kind="stable")]
        self.codes = np.full(baskets.n_items + 1, -1, np.int32)
        self.codes[used] = np.arange(len(used))
        self.trie = Trie.of(self.codes[itemsets])
        self._baskets = baskets.only(used)
        self._children = np.searchsorted(self.trie.parents, np.arange(len(self.trie.parents) + 1))

    def by_block(self, work: Callable[[int, np.ndarray, Iterator[Hits]], Result]) -> Iterator[Result]:
        """Call `work` with each block's first basket, its item bitmaps by code, and its hits."""
        n_baskets = len(self._baskets)
        words = max(1, min(_BLOCK_WORDS // max(1, self._baskets.n_items), -(-n_baskets // (128 * thread_count()))))

        def run(start: int) -> Result:
            bits = self._baskets.bits(start, min(start + 64 * words, n_baskets))
            first_level = np.arange(*self._children[:2])
            own = bits[self.trie.codes[first_level]]
            rows, found = np.divmod(np.flatnonzero(own != 0), bits.shape[1])
            return work(start, bits, self._descend(bits, Hits(first_level[rows], found, own[rows, found])))

        return in_threads(run, range(0, n_baskets, 64 * words))

    def _descend(self, bits: np.ndarray, top: Hits) -> Iterator[Hits]:
        waiting = [top]
        while waiting:
            hits = waiting.pop()
            starts = self._children.take(hits.nodes)
            stops = self._children.take(hits.nodes + 1)
            if len(starts) > 1 and (stops - starts).sum() > _STEP_WORDS:
                waiting += [Hits(*halves) for halves in zip(*(np.array_split(part, 2) for part in hits), strict=True)]
            elif len(starts):
                yield hits
                owners, nodes = spans(starts, stops)
                words = hits.words.take(owners)
                shared = hits.bits.take(owners) & bits.take(self.trie.codes.take(nodes) * bits.shape[1] + words)
                alive = np.flatnonzero(shared != 0)
                waiting.append(Hits(nodes.take(alive), words.take(alive), shared.take(alive)))


def count_itemsets(baskets: Baskets, itemsets: np.ndarray) -> np.ndarray:
    """The baskets that hold each itemset."""
    walk = Walk(baskets, itemsets)

    def count(start: int, bits: np.ndarray, found: Iterator[Hits]) -> np.ndarray:
        counts, masks = np.zeros(len(walk.trie.parents), np.int64), []
        if baskets.weights is not None:
            own = baskets.weights[start : start + 64 * bits.shape[1]]
            for bit_weight, chosen in layers(np.pad(own, (0, -len(own) % 64))):
                masks.append((np.int64(bit_weight), np.packbits(chosen, bitorder="little").view(np.uint64)))
        for hits in found:
            weights = (bit_weight * np.bitwise_count(hits.bits & mask.take(hits.words)) for bit_weight, mask in masks)
            np.add.at(counts, hits.nodes, sum(weights) if masks else np.bitwise_count(hits.bits).astype(np.int64))
        return counts

    return sum(walk.by_block(count), np.zeros(len(walk.trie.parents), np.int64))[walk.trie.ends]
