"""Exact one-dimensional k-means, and what is kept about each interval. Both work from a histogram."""

from collections.abc import Callable

import numpy as np

from rulelode.engine.arrays import spans
from rulelode.engine.items.columns import Column
from rulelode.engine.items.values import require_finite

STATISTICS = np.dtype([("minimum", float), ("maximum", float), ("mean", float), ("spread", float)])
LEAST_SPREAD = 0.05  # of the column's, so that an interval with one value still has a membership curve

Gain = Callable[[np.ndarray, np.ndarray], np.ndarray]


def statistics(column: Column, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`STATISTICS` for each bin, from sorted distinct values. NaN for a bin that no row is in."""
    values, counts = values[counts > 0], counts[counts > 0]
    found = np.full(column.n_values, np.nan, STATISTICS)
    if not len(values):
        return found
    require_finite(column.name, values)
    bins, firsts, sizes = np.unique(np.searchsorted(column.cuts, values), return_index=True, return_counts=True)
    rows = np.add.reduceat(counts, firsts)
    means = np.add.reduceat(values * counts, firsts) / rows
    variances = np.add.reduceat((values - means.repeat(sizes)) ** 2 * counts, firsts) / rows
    overall = (variances + (means - means @ rows / rows.sum()) ** 2) @ rows / rows.sum()
    found["minimum"][bins] = values[firsts]
    found["maximum"][bins] = values[firsts + sizes - 1]
    found["mean"][bins] = means
    found["spread"][bins] = np.sqrt(np.maximum(variances, LEAST_SPREAD**2 * overall))
    return found


def cluster_gaps(values: np.ndarray, counts: np.ndarray, n_clusters: int) -> list[int]:
    """The gaps between the clusters with the least squared error. Gap i lies between value i and value i + 1."""
    if len(values) <= n_clusters:
        return list(range(len(values) - 1))
    centred = values - values @ counts / counts.sum()
    rows, sums = (np.concatenate([[0.0], np.cumsum(terms)]) for terms in (counts, centred * counts))

    def gain(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The squared error that a cluster's own mean removes."""
        return (sums.take(stops) - sums.take(starts)) ** 2 / (rows.take(stops) - rows.take(starts))

    # best[stop] is the most that the clusters so far can gain on the first `stop` values.
    best, last_starts = np.append(0, sums[1:] ** 2 / rows[1:]), []
    for clusters in range(2, n_clusters + 1):
        best, starts = _add_cluster(best, gain, clusters, only_whole=clusters == n_clusters)
        last_starts.append(starts)
    gaps, stop = [], len(values)
    for starts in reversed(last_starts):
        stop = int(starts[stop])
        gaps.append(stop - 1)
    return gaps[::-1]


def _add_cluster(previous: np.ndarray, gain: Gain, clusters: int, only_whole: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each stop, the best gain with one more cluster, and where that cluster starts.

    The best start never falls as the stop rises. So a coarse grid of stops is solved first, and each finer grid
    searches only between its neighbours' answers.
    """
    n_values = len(previous) - 1
    best = np.zeros(n_values + 1)
    starts = np.full(n_values + 1, clusters - 1)

    def solve(stops: np.ndarray, lowest: np.ndarray, highest: np.ndarray) -> None:
        highest = np.minimum(highest, stops - 1)
        lowest = np.minimum(lowest, highest)
        owners, tried = spans(lowest, highest + 1)
        scores = previous.take(tried) + gain(tried, stops.take(owners))
        firsts = np.searchsorted(owners, np.arange(len(stops)))
        best[stops] = highs = np.maximum.reduceat(scores, firsts)
        starts[stops] = np.minimum.reduceat(np.where(scores == highs.take(owners), tried, n_values), firsts)

    solve(np.array([n_values]), starts[:1], np.array([n_values]))
    coarse, branching = 1, 16 if n_values <= 256 else 4  # with few values, each call costs more than its sums
    while coarse <= n_values - clusters and not only_whole:
        coarse *= branching
    while coarse > 1:
        back = np.arange(0, n_values - clusters + 1, coarse // branching)
        back = back[back % coarse > 0]
        above = n_values - back + back % coarse
        solve(n_values - back, starts[np.maximum(above - coarse, 0)], starts[above])
        coarse //= branching
    return best, starts
