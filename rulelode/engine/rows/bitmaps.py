"""Rows as one packed bitmap per item, for counting antecedents."""

import sys
from collections.abc import Callable

import numpy as np

from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.threads import THREADED_ROWS, in_threads

_KERNEL = "rulelode.engine.rows.kernel"
_KERNEL_PAYS_AT = 100_000_000  # words that NumPy can count in the time it takes to load numba
_NUMPY_BATCH_WORDS = 32_768
_REPACK_BELOW = 0.6
_WORTH_REPACKING = 16_384  # rows


def pack(
    vocabulary: Vocabulary, item_ids: np.ndarray, slots_of: Callable[[int], np.ndarray], n_rows: int
) -> np.ndarray:
    """Bitmaps [items + 1, words] from each column's slots.

    The last bitmap holds every row, so the -1 that pads a short antecedent is a condition that always holds.
    """
    bits = np.zeros((len(item_ids) + 1, -(-n_rows // 64)), np.uint64)
    octets = bits.view(np.uint8)[:, : -(-n_rows // 8)]
    octets[-1] = 255

    def pack_column(task: tuple[int, list]) -> None:
        column_id, items = task
        column, slots = vocabulary.columns[column_id], slots_of(column_id)
        for position, item in items:
            octets[position] = np.packbits(column.meets(item, slots), bitorder="little")

    list(in_threads(pack_column, list(vocabulary.by_column(item_ids)), n_rows > 5 * THREADED_ROWS))
    return bits


class Bitmaps:
    """Counts antecedents by class, among the rows that have not been removed.

    Rows are sorted by class and each class starts a new word, so one pass gives every class's count.
    An antecedent is a row of positions in `item_ids`, padded with -1.
    """

    bits: np.ndarray  # [items + 1, words]; the last bitmap holds the remaining rows
    class_starts: np.ndarray  # [classes + 1], in words
    class_counts: np.ndarray  # remaining rows
    _rows: np.ndarray  # the row behind each bit
    _n_packed: int

    def __init__(
        self,
        pack_rows: Callable[[np.ndarray], np.ndarray],
        classes: np.ndarray,
        n_classes: int,
        item_ids: np.ndarray,
        compiled: bool,
    ) -> None:
        """`pack_rows` gives the bitmaps over the given rows, with one to spare."""
        self.item_ids = item_ids
        self._pack_rows, self._classes, self._n_classes = pack_rows, classes, n_classes
        self._compiled = compiled or _KERNEL in sys.modules
        self._pack(np.argsort(classes, kind="stable"))

    def expect(self, n_antecedents: int, length: int) -> None:
        """Announce coming work, so that only a job large enough to gain from the kernel loads it."""
        self._compiled |= n_antecedents * length * self.bits.shape[1] > _KERNEL_PAYS_AT

    def count(self, antecedents: np.ndarray) -> np.ndarray:
        """Remaining rows per (class, antecedent)."""
        counts = np.zeros((len(self.class_counts), len(antecedents)), np.int32)
        if self._compiled:
            from rulelode.engine.rows.kernel import count_antecedents

            count_antecedents(self.bits, self.class_starts, np.ascontiguousarray(antecedents, np.int32), counts)
            return counts
        step = max(1, _NUMPY_BATCH_WORDS // self.bits.shape[1])
        for start in range(0, len(antecedents), step):
            counts[:, start : start + step] = self._per_class(self._matching(antecedents[start : start + step])).T
        return counts

    def cover(self, antecedents: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
        """Going down a short list of rules, remove the rows of each that is right about a remaining row.

        Without `classes`, any row will do. Returns the rows that each removed [rules, classes].
        """
        matching, remaining, starts = self._matching(antecedents), self.bits[-1], self.class_starts.tolist()
        for rule, rows in enumerate(matching):
            rows &= remaining
            if classes is None or np.count_nonzero(rows[starts[classes[rule]] : starts[classes[rule] + 1]]):
                remaining ^= rows
            else:
                rows.fill(0)
        removed = self._per_class(matching)
        self.class_counts = self.class_counts - removed.sum(axis=0)
        if self._n_packed > _WORTH_REPACKING and self.class_counts.sum() < _REPACK_BELOW * self._n_packed:
            self._pack(self._rows[np.unpackbits(remaining.view(np.uint8), bitorder="little").view(bool)])
        return removed

    def _per_class(self, bitmaps: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.bitwise_count(bitmaps), self.class_starts[:-1], axis=1, dtype=np.int32)

    def _matching(self, antecedents: np.ndarray) -> np.ndarray:
        matching = self.bits[antecedents[:, 0]]
        for items in antecedents.T[1:]:
            matching &= self.bits[items]
        matching &= self.bits[-1]
        return matching

    def _pack(self, rows: np.ndarray) -> None:
        """Pack `rows`, which are sorted by class. The last bitmap masks the padding after each class."""
        counts = np.bincount(self._classes[rows], minlength=self._n_classes)
        self.class_counts, self._n_packed = counts, len(rows)
        self.class_starts = np.cumsum([0, *np.maximum(1, -(-counts // 64))])
        remaining = np.zeros(self.class_starts[-1] * 64, bool)
        for start, count in zip(self.class_starts * 64, counts, strict=False):
            remaining[start : start + count] = True
        self._rows = np.zeros(len(remaining), np.intp)
        self._rows[remaining] = rows
        self.bits = self._pack_rows(self._rows)
        self.bits[-1] = np.packbits(remaining, bitorder="little").view(np.uint64)
