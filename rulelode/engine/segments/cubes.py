"""The sums of rows for every two and every three columns' slots, from which any conjunction's sums follow."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import offsets_of
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.runtime.threads import Result, in_pieces, in_threads, thread_count
from rulelode.engine.segments import cube_kernels
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.quality import Objective
from rulelode.engine.segments.samples import Sample

BYTES_PER_CELL = 16
_PIECE_CELLS = 2_000_000
_THREADED_ROWS = 2_000


def pieces(
    parts: Partitions[Sample],
    conditions: Conditions,
    places: Sequence[int],
    quality: Objective,
    work: Callable[[np.ndarray, np.ndarray], Result],
) -> Iterator[Result]:
    """`work` gets a piece of the rows at a time: their cells [columns, rows] at these places, and their amounts."""
    for sample in parts:

        def piece(rows: slice, sample: Sample = sample) -> Result:
            own = sample.at(sample.rows[rows])
            cells = np.empty((len(places), len(own.rows)), np.int32)
            for row, place in zip(cells, places, strict=True):
                codes = own.binned.columns[conditions.column_ids[place]].take(own.rows)
                np.add(codes, conditions.cell_starts[place], out=row, casting="unsafe")
            return work(cells, quality.amounts(own))

        yield from in_threads(piece, in_pieces(len(sample.rows), 1 + _PIECE_CELLS // max(1, len(places))), ahead=1)


def cell_sums(
    parts: Partitions[Sample], conditions: Conditions, places: Sequence[int], quality: Objective
) -> np.ndarray:
    """The rows' amounts for each cell of the columns at these places [cells, 3]."""
    shape = conditions.cell_starts[-1], 3

    def summed(cells: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        cube_kernels.add_cells(cells, amounts, table := np.zeros(shape, np.int64))
        return table

    return sum(pieces(parts, conditions, places, quality, summed), np.zeros(shape, np.int64))


class Slots:
    """The bins that the tables keep apart. Categories that no wanted condition singles out share one slot."""

    def __init__(self, conditions: Conditions, wanted: np.ndarray, by_cell: np.ndarray) -> None:
        self.conditions, self.places = conditions, np.unique(conditions.places[wanted]).tolist()
        self.of_cell, self.holds = np.zeros(len(by_cell), np.int32), np.zeros(len(conditions), bool)
        self.spans, sizes = conditions.spans.copy(), [0]
        for place in self.places:
            column, own = conditions.columns[place], np.arange(*np.searchsorted(conditions.places, [place, place + 1]))
            slots, (firsts, lengths) = np.arange(column.n_values + 1), conditions.spans[own].T
            self.holds[own] = True
            if column.kind == "category":
                is_apart = np.isin(slots, firsts[wanted[own] & (lengths == 1)])[:-1]
                shared, n_present = np.count_nonzero(is_apart), np.count_nonzero(is_apart) + (not is_apart.all())
                slots = np.append(np.where(is_apart, np.cumsum(is_apart) - 1, shared), n_present)
                self.holds[own] = np.append(is_apart, True)[firsts] | (lengths > 1)
                self.spans[own] = np.column_stack([slots[firsts] * (lengths == 1), np.where(lengths > 1, n_present, 1)])
            self.of_cell[conditions.cell_starts[place] : conditions.cell_starts[place + 1]] = sum(sizes) + slots
            sizes.append(int(slots[-1]) + 1)
        self.starts = np.cumsum(sizes)
        self._cells = np.flatnonzero(
            np.isin(np.arange(len(conditions.columns)), self.places).repeat(np.diff(conditions.cell_starts))
        )

    def singles(self, by_cell: np.ndarray) -> np.ndarray:
        """Weight and excess by slot."""
        table = np.zeros((self.starts[-1], 2), np.int64)
        np.add.at(table, self.of_cell[self._cells], by_cell[self._cells, :2])
        return table


class Cubes:
    """Triples are kept for a span of first columns at a time, since all may not fit in memory."""

    def __init__(self, slots: Slots, by_cell: np.ndarray, quality: Objective) -> None:
        self.slots, self._quality, starts = slots, quality, slots.starts
        sizes, weights = np.diff(starts), slots.singles(by_cell)[:, 0]
        modes = np.array([start + weights[start:stop].argmax() for start, stop in pairwise(starts)], np.int64)
        later = starts[1:].repeat(sizes)
        pair_starts = offsets_of(starts[-1] - later)
        self._n_pairs, self._first_pairs = int(pair_starts[-1]), pair_starts[later]
        self._triple_starts = offsets_of(self._n_pairs - self._first_pairs)
        self.n_triples = np.diff(self._triple_starts[starts])  # for each first column
        self.layout = cube_kernels.Layout(starts, modes, pair_starts[:-1] - later, self._triple_starts[:-1])
        self._unusual = np.where(np.isin(slots.of_cell, modes), -1, slots.of_cell).astype(np.int32)
        self.pairs = self.triples = np.zeros((0, 2), np.int64)
        self.first_columns = range(0)

    def count_pairs(self, parts: Partitions[Sample]) -> None:
        self.pairs = _table(self._n_pairs)
        self._add(parts, 1, [(2, range(len(self.layout.modes) - 1), self.pairs)])

    def count_triples(self, parts: Partitions[Sample], first_columns: range) -> None:
        """In place of those that it had."""
        first, stop = self._triple_starts[self.layout.starts[[first_columns.start, first_columns.stop]]]
        self.layout = self.layout._replace(triple_rows=self._triple_starts[:-1] - first - self._first_pairs)
        self.triples = self.triples[:0].copy()
        self.triples, self.first_columns = _table(int(stop - first)), first_columns
        self._add(parts, 1, [(3, first_columns, self.triples)])

    def remove(self, parts: Partitions[Sample]) -> None:
        pairs = range(len(self.layout.modes) - 1 if len(self.pairs) else 0)
        self._add(parts, -1, [(2, pairs, self.pairs), (3, self.first_columns, self.triples)])

    def _add(self, parts: Partitions[Sample], sign: int, tables: list[tuple[int, range, np.ndarray]]) -> None:
        n_tasks = 2 * thread_count()  # each has first columns of its own, so no two write one cell

        def listed(cells: np.ndarray, amounts: np.ndarray) -> tuple:
            entries, stops = np.empty(cells.size + 1, np.int32), np.empty(cells.shape[1], np.int32)
            cube_kernels.unusual_slots(cells, self._unusual, entries, stops)
            return cells, entries, stops, sign * amounts, self.layout

        for rows in pieces(parts, self.slots.conditions, self.slots.places, self._quality, listed):
            tasks = [
                partial(cube_kernels.add_combinations, np.array(columns[task::n_tasks], np.int64), length, *rows, table)
                for length, columns, table in tables
                for task in range(min(n_tasks, len(columns)))
            ]
            list(in_threads(lambda task: task(), tasks, len(rows[2]) > _THREADED_ROWS))


def _table(n_cells: int) -> np.ndarray:
    remedy = "raise --min-support, lower --max-conditions, or --ignore a column of very many values"
    memory.require(2 * BYTES_PER_CELL * n_cells, f"A table of {n_cells:,} combinations", remedy)
    return np.zeros((n_cells, 2), np.int64)
