"""The distinct training rows, a block at a time, in an order that depends only on what they hold."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from rulelode.engine.data.rows.encoded import EncodedRows, EncodedTable
from rulelode.engine.runtime.arrays import offsets_of
from rulelode.messages import progress

_HASH_BITS = 54  # the class is above them


class Keyed(NamedTuple):
    """Rows, each of which may stand for several that are the same."""

    keys: np.ndarray
    cells: np.ndarray  # uint8 [rows, columns], in whole words
    design: np.ndarray  # [rows, terms], which may be none
    weights: np.ndarray  # in fixed point
    n_rows: np.ndarray

    @classmethod
    def of(cls, part: EncodedRows, cells: np.ndarray, design: np.ndarray, seed: int) -> "Keyed":
        hashes = _hashes([*cells.view(np.uint64).T, *design.view(np.uint64).T], seed)
        keys = hashes >> 64 - _HASH_BITS | part.classes.astype(np.uint64) << _HASH_BITS
        ones = np.ones(len(part))
        return cls(keys, cells, design, ones if part.weights is None else part.weights, ones).distinct()

    @classmethod
    def joined(cls, pieces: list["Keyed"]) -> "Keyed":
        return pieces[0] if len(pieces) == 1 else cls(*map(np.concatenate, zip(*pieces, strict=True))).distinct()

    @property
    def classes(self) -> np.ndarray:
        return (self.keys >> _HASH_BITS).astype(np.uint16)

    def distinct(self) -> "Keyed":
        """In key order."""
        keys, places = np.unique(self.keys, return_inverse=True)
        examples = np.empty(len(keys), np.intp)
        examples[places] = np.arange(len(places))
        sums = (np.bincount(places, each) for each in (self.weights, self.n_rows))
        return Keyed(keys, self.cells.take(examples, axis=0), self.design.take(examples, axis=0), *sums)


def in_blocks(table: EncodedTable, keyed: Callable[[EncodedRows], Keyed], size: int) -> Iterator[Keyed]:
    """Blocks of up to about `size` rows. Where they end does not depend on the table's parts."""
    n_ranges = -(-len(table) // size)
    class_rows = table.class_rows
    class_starts = offsets_of(class_rows)

    def split(part: EncodedRows) -> Iterator[Keyed]:
        rows = keyed(part)
        # Hashes are even, so this is about each key's place among all the rows.
        within = (rows.keys & 2**_HASH_BITS - 1) / 2**_HASH_BITS * class_rows.take(rows.classes)
        ranges = ((class_starts.take(rows.classes) + within) * (n_ranges / len(table))).astype(np.int64)
        edges = np.searchsorted(ranges, np.arange(1, n_ranges))
        return map(Keyed._make, zip(*(np.split(column, edges) for column in rows), strict=True))

    def join(number: int, pieces: Iterable[Keyed]) -> Keyed:
        progress(f"Sorting {len(table):,} rows: {number / n_ranges:.0%}")
        return Keyed.joined(list(pieces))

    waiting: list[Keyed] = []  # repeats can leave a range with few rows
    for found in table.parts.shuffle(split, join, n_ranges):
        n_waiting = sum(len(each.keys) for each in waiting)
        if n_waiting and len(found.keys) and n_waiting + len(found.keys) > size:
            yield Keyed.joined(waiting)
            waiting = []
        waiting.append(found)
    yield Keyed.joined(waiting)


def _hashes(words: list[np.ndarray], seed: int) -> np.ndarray:
    """SplitMix64's mixing, one word at a time."""
    mixed = np.full(len(words[0]), seed + 1, np.uint64)
    for word in words:
        mixed += word
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mixed ^= mixed >> np.uint64(shift)
            mixed *= np.uint64(factor)
    return mixed
