"""Conditions as people write them: a value, a range between any two cuts, a run of hours, present or missing.

Each is a *span* of a column's bin codes: its first, and how many.
"""

import numpy as np

from rulelode.engine.data.items.columns import Column, Item


def spans(column: Column, counts: np.ndarray, total: int) -> np.ndarray:
    """[conditions, 2] in order, from the count of each bin code. None holds for every row, or ends in an empty bin."""
    n_values, counts = column.n_values, np.append(counts, 0)[: column.n_values + 1]
    if column.is_binned or column.is_calendar:
        firsts, lengths = np.arange(n_values).repeat(n_values), np.tile(np.arange(1, n_values + 1), n_values)
        lasts = (firsts + lengths - 1) % n_values
        is_occupied = counts[:n_values] > 0
        n_occupied = np.diff(np.append(0, np.tile(is_occupied, 2).cumsum())[[firsts, firsts + lengths]], axis=0)[0]
        is_span = is_occupied[firsts] & is_occupied[lasts] & (n_occupied < is_occupied.sum())
        found = np.column_stack([firsts, lengths])[is_span & (column.is_calendar | (firsts <= lasts))]
    else:
        occupied = np.flatnonzero((counts[:n_values] > 0) & (counts[:n_values] < total))
        found = np.column_stack([occupied, np.ones_like(occupied)])
    if column.kind != "basket" and 0 < counts[n_values] < total:
        is_new = column.is_binned or column.is_calendar or n_values > 1
        found = np.vstack([found, np.array([[0, n_values]] * is_new + [[n_values, 1]])])
    return found[np.lexsort(found.T[::-1])]


def item_of(column: Column, column_id: int, first: int, length: int) -> Item:
    """
    >>> item_of(Column("age", "number", "integer", cuts=(30.0, 50.0)), 0, 1, 2)
    Item(column_id=0, operator='range', values=(), lower=30.0, upper=None)
    """
    if first == column.missing_bin_code:
        return Item(column_id, "missing")
    if column.is_binned:
        bounds = (None, *column.cuts, None)
        return Item(column_id, "range", (), bounds[first], bounds[first + length])
    if length == column.n_values > 1:
        return Item(column_id, "not in")
    return Item(column_id, "in", tuple(column.categories[(first + step) % column.n_values] for step in range(length)))
