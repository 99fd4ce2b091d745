"""Summing rows into a table for every two and every three columns.

A column's *slots* are its bins. Its commonest slot, the *mode*, is skipped as rows are added and filled in afterwards
by subtraction, so a row costs only the combinations of its unusual values. Tables are int64 [cells, 2] of weight and
excess. Slots i < j < k of three columns are at `pair_rows[i] + j` and at `triple_rows[i] + pair_rows[j] + k`.
"""

from typing import NamedTuple

import numpy as np

from rulelode.engine.runtime.compiling import inlined_kernel, inner_kernel, kernel


class Layout(NamedTuple):
    starts: np.ndarray  # [columns + 1]: each column's first slot
    modes: np.ndarray  # [columns]
    pair_rows: np.ndarray  # [slots]
    triple_rows: np.ndarray  # [slots]


@kernel
def add_cells(cells: np.ndarray, amounts: np.ndarray, table: np.ndarray) -> None:
    """cells: int32 [columns, rows]; amounts: int64 [rows, 3]; table: int64 [cells, 3]."""
    for column in range(cells.shape[0]):
        for row in range(cells.shape[1]):
            cell = cells[column, row]
            for figure in range(3):
                table[cell, figure] += amounts[row, figure]


@kernel
def unusual_slots(cells: np.ndarray, slot_of: np.ndarray, entries: np.ndarray, stops: np.ndarray) -> None:
    """List each row's slots but the modes, whose `slot_of` is -1. A cell becomes its place in that list, or -1."""
    n_entries = 0
    for row in range(cells.shape[1]):
        for column in range(cells.shape[0]):
            slot = slot_of[cells[column, row]]
            entries[n_entries] = slot
            cells[column, row] = n_entries if slot >= 0 else -1
            n_entries += slot >= 0
        stops[row] = n_entries


@kernel
def add_combinations(
    columns: np.ndarray,
    length: int,
    places: np.ndarray,
    entries: np.ndarray,
    stops: np.ndarray,
    amounts: np.ndarray,
    layout: Layout,
    table: np.ndarray,
) -> None:
    """Add the rows to the pairs or the triples whose first slot is in one of `columns`."""
    for column in columns:
        for row in range(len(stops)):
            place, stop = places[column, row], stops[row]
            if place < 0:
                continue
            first, weight, excess = entries[place], amounts[row, 0], amounts[row, 1]
            if length == 2:
                _add(table, layout.pair_rows[first], entries[place + 1 : stop], weight, excess)
                continue
            for second in range(place + 1, stop - 1):
                base = layout.triple_rows[first] + layout.pair_rows[entries[second]]
                _add(table, base, entries[second + 1 : stop], weight, excess)


@inlined_kernel
def _add(table: np.ndarray, base: int, slots: np.ndarray, weight: int, excess: int) -> None:
    for slot in slots:
        cell = np.uint64(base + slot)
        table[cell, 0] += weight
        table[cell, 1] += excess


@kernel
def fill_pair_modes(layout: Layout, singles: np.ndarray, pairs: np.ndarray) -> None:
    _fill_modes(layout, 0, singles, 0, pairs, 0)


@kernel
def fill_triple_modes(column: int, layout: Layout, pairs: np.ndarray, triples: np.ndarray) -> None:
    """Each slot of the first column has a table of pairs of its own. The mode's is what the others leave of all."""
    starts, mode = layout.starts, layout.modes[column]
    first, mode_base = layout.pair_rows[starts[column + 1]] + starts[column + 2], layout.triple_rows[mode]
    _copy(triples, mode_base + first, pairs, first, len(pairs) - first)
    for slot in range(starts[column], starts[column + 1]):
        if slot != mode:
            _fill_modes(layout, column + 1, pairs, layout.pair_rows[slot], triples, layout.triple_rows[slot])
            _subtract(triples, mode_base + first, layout.triple_rows[slot] + first, len(pairs) - first)


@inner_kernel
def _fill_modes(layout: Layout, first: int, singles: np.ndarray, at: int, pairs: np.ndarray, base: int) -> None:
    """Complete a table of pairs over the columns from `first` on, given its margins."""
    starts, modes = layout.starts, layout.modes
    for column in range(first, len(modes) - 1):
        later, mode_row = starts[column + 1], base + layout.pair_rows[modes[column]]
        _copy(pairs, mode_row + later, singles, at + later, starts[-1] - later)
        for slot in range(starts[column], later):
            if slot == modes[column]:
                continue
            row = base + layout.pair_rows[slot]
            for other in range(column + 1, len(modes)):
                mode = row + modes[other]
                weight, excess = singles[at + slot, 0] + pairs[mode, 0], singles[at + slot, 1] + pairs[mode, 1]
                for cell in range(np.uint64(row + starts[other]), np.uint64(row + starts[other + 1])):
                    weight, excess = weight - pairs[cell, 0], excess - pairs[cell, 1]
                pairs[mode, 0], pairs[mode, 1] = weight, excess
            _subtract(pairs, mode_row + later, row + later, starts[-1] - later)


@inlined_kernel
def _copy(table: np.ndarray, to: int, source: np.ndarray, start: int, n_cells: int) -> None:
    own, given = table[to : to + n_cells], source[start : start + n_cells]
    for cell in range(n_cells):
        own[cell, 0], own[cell, 1] = given[cell, 0], given[cell, 1]


@inlined_kernel
def _subtract(table: np.ndarray, of: int, start: int, n_cells: int) -> None:
    own, less = table[of : of + n_cells], table[start : start + n_cells]
    for cell in range(n_cells):
        own[cell, 0] -= less[cell, 0]
        own[cell, 1] -= less[cell, 1]
