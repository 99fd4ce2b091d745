"""Rows as one packed bitmap per item, for counting antecedents."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np

from rulelode.engine.counting.covering import agree_on_kept, of_right_rules
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.data.rows.bin_codes import BinnedRows
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.data.weights import layers
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.runtime.threads import THREADED_ROWS, in_threads, thread_count

_KERNEL = "rulelode.engine.counting.kernel"
_KERNEL_PAYS_AT = 100_000_000  # words that NumPy can count in the time it takes to load numba
_NUMPY_BATCH_WORDS = 32_768
_ANTECEDENTS_PER_THREAD = 2_048
_STRATA_PER_WEIGHTED_ROW = 10
_FEW_WORDS = 24
_REPACK_BELOW = 0.6
_WORTH_REPACKING = 16_384  # rows


def pack(
    vocabulary: Vocabulary, item_ids: np.ndarray, bin_codes_of: Callable[[int], np.ndarray], n_rows: int
) -> np.ndarray:
    """Bitmaps [items + 1, words] from each column's bin codes.

    The last bitmap holds every row, so the -1 that pads a short antecedent is a condition that always holds.
    """
    bits = np.zeros((len(item_ids) + 1, -(-n_rows // 64)), np.uint64)
    octets = bits.view(np.uint8)[:, : -(-n_rows // 8)]
    octets[-1] = 255

    def pack_column(task: tuple[int, list]) -> None:
        column_id, items = task
        column, bin_codes = vocabulary.columns[column_id], bin_codes_of(column_id)
        for position, item in items:
            octets[position] = np.packbits(column.meets(item, bin_codes), bitorder="little")

    list(in_threads(pack_column, list(vocabulary.by_column(item_ids)), n_rows > 5 * THREADED_ROWS))
    return bits


@dataclass(frozen=True)
class Block:
    """One part's bitmaps. Rows are laid out in *strata*, each of one class and one weight, and each starting a word.

    So one pass gives every class's count. A weighted row is in each stratum whose weight is a part of its own.
    """

    bits: np.ndarray  # [items + 1, words]
    remaining: np.ndarray  # [words]: rows that have not been removed, without the padding after each stratum
    starts: np.ndarray  # [strata + 1], in words
    classes: np.ndarray  # [strata], ascending; every class has one
    bit_weights: np.ndarray  # [strata]
    rows: np.ndarray | None = None  # the row behind each bit, and
    source: BinnedRows | None = None  # where they are, if the block may be packed again

    @classmethod
    def of(cls, source: BinnedRows, rows: np.ndarray, vocabulary: Vocabulary, item_ids: np.ndarray) -> "Block":
        """`rows` must be sorted by class."""
        sizes = np.bincount(source.classes[rows], minlength=vocabulary.target.n_values)
        strata = []
        for class_id, own in enumerate(np.split(rows, np.cumsum(sizes)[:-1])):
            if source.weights is None or not len(own):
                strata.append((class_id, 1, own))
            else:
                strata += [(class_id, bit_weight, own[chosen]) for bit_weight, chosen in layers(source.weights[own])]
        classes, bit_weights, members = zip(*strata, strict=True)
        starts = np.cumsum([0, *(max(1, -(-len(own) // 64)) for own in members)])
        packed = np.zeros(starts[-1] * 64, np.intp)
        remaining = np.zeros(starts[-1] * 64, bool)
        for start, own in zip(starts * 64, members, strict=False):
            packed[start : start + len(own)], remaining[start : start + len(own)] = own, True

        def bin_codes_of(column_id: int) -> np.ndarray:
            return source.columns[column_id].take(packed) if len(rows) else packed

        bits = pack(vocabulary, item_ids, bin_codes_of, len(packed))
        remaining = np.packbits(remaining, bitorder="little").view(np.uint64)
        return cls(bits, remaining, starts, np.array(classes), np.array(bit_weights), packed.astype(np.uint32), source)

    def count(self, antecedents: np.ndarray, count_type: type, compiled: bool) -> np.ndarray:
        counts: np.ndarray = np.zeros((self.classes[-1] + 1, len(antecedents)), count_type)
        if compiled:
            from rulelode.engine.counting.kernel import count_antecedents

            strata = np.column_stack([self.starts[:-1], self.starts[1:], self.classes, self.bit_weights])
            count_antecedents(self.bits, self.remaining, strata, np.ascontiguousarray(antecedents, np.int32), counts)
            return counts
        if len(self.remaining) <= _FEW_WORDS and len(antecedents) > 100 * len(self.remaining):
            return self._count_by_word(antecedents, counts)
        step = max(1, _NUMPY_BATCH_WORDS // self.bits.shape[1])
        for start in range(0, len(antecedents), step):
            counts[:, start : start + step] = self._per_class(self._matching(antecedents[start : start + step])).T
        return counts

    def attempt(
        self, antecedents: np.ndarray, classes: np.ndarray | None, kept: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows left for each rule of a list [rules, classes], and the bitmap of those left at its end."""
        matching, remaining = self._matching(antecedents), self.remaining.copy()
        bounds = self.starts[np.searchsorted(self.classes, np.arange(self.classes[-1] + 2))].tolist()
        for rule, rows in enumerate(matching):
            rows &= remaining
            if kept is None:
                is_kept = classes is None or np.count_nonzero(rows[bounds[classes[rule]] : bounds[classes[rule] + 1]])
            if is_kept if kept is None else kept[rule]:
                remaining ^= rows
        return self._per_class(matching), remaining

    def leaving(self, remaining: np.ndarray, vocabulary: Vocabulary, item_ids: np.ndarray) -> "Block":
        n_bits = 64 * len(remaining)
        if n_bits < _WORTH_REPACKING or np.bitwise_count(remaining).sum() > _REPACK_BELOW * n_bits:
            return replace(self, remaining=remaining)
        assert self.rows is not None and self.source is not None
        rows = self.rows[np.unpackbits(remaining.view(np.uint8), bitorder="little").view(bool)]
        if self.source.weights is not None:
            rows = np.unique(rows)
            rows = rows[np.argsort(self.source.classes[rows], kind="stable")]
        return Block.of(self.source, rows, vocabulary, item_ids)

    def _count_by_word(self, antecedents: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """For a short table, since NumPy is slow along a short last axis."""
        first, *others = np.ascontiguousarray(antecedents.T, np.intp)
        words = np.ascontiguousarray((self.bits & self.remaining).T)
        for class_id, bit_weight, own in zip(
            self.classes, self.bit_weights, np.split(words, self.starts[1:-1]), strict=True
        ):
            rows = np.zeros(len(first), np.uint16)
            for word in own:
                matching = word.take(first, mode="wrap")
                for items in others:
                    matching &= word.take(items, mode="wrap")
                rows += np.bitwise_count(matching)
            counts[class_id] += rows * counts.dtype.type(bit_weight)
        return counts

    def _per_class(self, bitmaps: np.ndarray) -> np.ndarray:
        counts = np.add.reduceat(np.bitwise_count(bitmaps), self.starts[:-1], axis=1, dtype=np.int32)
        if self.bit_weights.max() == 1:
            return counts
        return np.add.reduceat(counts * self.bit_weights, np.flatnonzero(np.diff(self.classes, prepend=-1)), axis=1)

    def _matching(self, antecedents: np.ndarray) -> np.ndarray:
        matching = self.bits[antecedents[:, 0]]
        for items in antecedents.T[1:]:
            matching &= self.bits[items]
        matching &= self.remaining
        return matching


class Bitmaps:
    """Counts antecedents by class, among the rows that have not been removed.

    An antecedent is a row of positions in `item_ids`, padded with -1.
    """

    def __init__(
        self, blocks: Partitions[Block], item_ids: np.ndarray, class_counts: np.ndarray, n_words: int, compiled: bool
    ) -> None:
        self.blocks, self.item_ids, self.class_counts, self.n_words = blocks, item_ids, class_counts, n_words
        self.count_type = np.int32 if class_counts.sum() < 2**31 else np.int64
        self.batch_factor = 1 if len(blocks) == 1 else 8  # visiting many partitions is worth it only with more to ask
        self.per_thread = _ANTECEDENTS_PER_THREAD * self.batch_factor**2
        self._compiled = compiled or _KERNEL in sys.modules

    @classmethod
    def of(cls, rows: Rows, item_ids: np.ndarray, compiled: bool = False, removable: bool = False) -> "Bitmaps":
        vocabulary = rows.summary.vocabulary

        def packed(_: int, part: BinnedRows) -> tuple[Block, int]:
            block = Block.of(part, np.argsort(part.classes, kind="stable"), vocabulary, item_ids)
            return block if removable else replace(block, rows=None, source=None), len(block.remaining)

        memory.require(_bytes_at_once(rows, item_ids), f"Counting {len(item_ids):,} items", "raise --min-support")
        blocks, words = rows.parts.map_partitions(packed)
        return cls(blocks, item_ids, rows.summary.class_counts, sum(words), compiled)

    @staticmethod
    def fit(rows: Rows, item_ids: np.ndarray) -> bool:
        """Whether the memory limit leaves room for the bitmaps of these items, and for a search."""
        return memory.fits(2 * _bytes_at_once(rows, item_ids))

    def expect(self, n_antecedents: int, length: int) -> None:
        """Announce coming work, so that only a job large enough to gain from the kernel loads it."""
        self._compiled |= n_antecedents * length * self.n_words > _KERNEL_PAYS_AT

    def count(self, antecedents: np.ndarray) -> np.ndarray:
        """Remaining rows per (class, antecedent)."""
        if not len(antecedents):
            return np.zeros((len(self.class_counts), 0), self.count_type)
        return self.blocks.total(methodcaller("count", antecedents, self.count_type, self._compiled))

    def cover(self, antecedents: np.ndarray, classes: np.ndarray | None, vocabulary: Vocabulary) -> np.ndarray:
        """Going down a short list of rules, remove the rows of each that is right about a remaining row.

        Without `classes`, any row will do. Returns the rows that each removed [rules, classes].
        """
        item_ids = self.item_ids
        kept = agree_on_kept(self.blocks, lambda block, kept: block.attempt(antecedents, classes, kept)[0], classes)

        def remove(_: int, block: Block) -> tuple[Block, np.ndarray]:
            counts, remaining = block.attempt(antecedents, classes, kept)
            return block.leaving(remaining, vocabulary, item_ids), counts

        self.blocks, counts = self.blocks.map_partitions(remove)
        removed = of_right_rules(np.sum(counts, axis=0), classes)
        self.class_counts = self.class_counts - removed.sum(axis=0)
        return removed


def _bytes_at_once(rows: Rows, item_ids: np.ndarray) -> float:
    """Of the partitions that are worked on together. The others can spill."""
    n_parts, copies = len(rows.parts), _STRATA_PER_WEIGHTED_ROW if rows.weight_scale.scale > 1 else 1
    return (
        0 if rows.parts.is_remote else len(item_ids) * copies * len(rows) / 8 * min(1, (thread_count() + 2) / n_parts)
    )
