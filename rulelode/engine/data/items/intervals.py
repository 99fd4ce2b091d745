"""What is kept about each interval of a column, worked out from its histogram a stretch at a time."""

from collections.abc import Iterator

import numpy as np

from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.items.values import require_finite
from rulelode.engine.runtime.arrays import stretches

STATISTICS = np.dtype([("minimum", float), ("maximum", float), ("mean", float), ("spread", float)])
LEAST_SPREAD = 0.05  # of the column's, so that an interval with one value still has a membership curve


def in_stretches(values: np.ndarray, counts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A histogram's values and their counts over all classes. It may be on disk."""
    return ((values[rows], counts[rows].sum(axis=1)) for rows in stretches(0, len(values)))


def statistics(column: Column, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`STATISTICS` for each bin, from the sorted values that occur. NaN for a bin that no row is in."""
    found = np.full(column.n_values, np.nan, STATISTICS)
    if not len(values):
        return found
    require_finite(column.name, values[[0, -1]])
    rows, sums, squares = np.zeros((3, column.n_values))

    def runs() -> Iterator[tuple[np.ndarray, ...]]:
        """Each stretch, with the bins that it has, and where each starts and how long it is."""
        for own, weights in in_stretches(values, counts):
            yield own, weights, *np.unique(np.searchsorted(column.cuts, own), return_index=True, return_counts=True)

    for own, weights, bins, firsts, sizes in runs():
        rows[bins] += np.add.reduceat(weights, firsts)
        sums[bins] += np.add.reduceat(own * weights, firsts)
        found["minimum"][bins] = np.fmin(found["minimum"][bins], own[firsts])
        found["maximum"][bins] = own[firsts + sizes - 1]
    filled = np.flatnonzero(rows)
    rows = rows[filled]
    found["mean"][filled] = means = sums[filled] / rows
    for own, weights, bins, firsts, sizes in runs():
        squares[bins] += np.add.reduceat((own - found["mean"][bins].repeat(sizes)) ** 2 * weights, firsts)
    variances = squares[filled] / rows
    overall = (variances + (means - means @ rows / rows.sum()) ** 2) @ rows / rows.sum()
    found["spread"][filled] = np.sqrt(np.maximum(variances, LEAST_SPREAD**2 * overall))
    return found
