"""Exact one-dimensional k-means, from a histogram that may be on disk."""

from typing import NamedTuple

import numpy as np

from rulelode.engine.data.items.intervals import in_stretches
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import even_edges, spans, stretches

_BLOCKS_PER_CLUSTER = 128
_PIECES = 32  # into which a block is cut
_FEW_VALUES = 12  # for each block, and then searching them all is quicker
_BYTES_PER_PLACE = 20  # for each cluster
_ROUNDS_BESIDE_ENDS = 12
_ROUNDING = 1e-14


class _Curve(NamedTuple):
    """The rows, and the sum of their centred values, before each place where a cluster may end."""

    rows: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, sums: np.ndarray) -> "_Curve":
        return cls(*(np.concatenate([[0.0], np.cumsum(terms)]) for terms in (rows, sums)))

    def gain(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """The squared error that a cluster's own mean removes."""
        return (self.sums.take(stops) - self.sums.take(starts)) ** 2 / (self.rows.take(stops) - self.rows.take(starts))

    def mirrored(self) -> "_Curve":
        return _Curve(self.rows[-1] - self.rows[::-1], self.sums[::-1] - self.sums[-1])


def cluster_gaps(values: np.ndarray, counts: np.ndarray, n_clusters: int) -> list[int]:
    """The gaps between the clusters with the least squared error. Gap i lies between value i and value i + 1.

    Very many values are taken in *blocks*, and only the blocks inside which a cluster could end are opened.
    """
    if len(values) <= n_clusters:
        return list(range(len(values) - 1))
    total, n_rows = np.sum([(own @ rows, rows.sum()) for own, rows in in_stretches(values, counts)], axis=0)
    n_blocks = _BLOCKS_PER_CLUSTER * n_clusters
    size = _BYTES_PER_PLACE * n_clusters * min(len(values), _FEW_VALUES * n_blocks)
    memory.require(size, f"Finding {n_clusters:,} clusters among {len(values):,} values", "lower --n-bins")
    if len(values) <= _FEW_VALUES * n_blocks:
        rows = counts[:].sum(axis=1)
        return [stop - 1 for stop in _best(_Curve.of(rows, (values[:] - total / n_rows) * rows), n_clusters)[1]]

    def blocks_of(start: int, stop: int, n_pieces: int) -> np.ndarray:
        """[blocks, 5]: each one's first place, rows, sum, and lowest and highest value."""
        found = []
        for part in stretches(start, stop):
            own, rows = values[part] - total / n_rows, counts[part].sum(axis=1)
            edges = even_edges(len(own), -(-n_pieces * len(own) // (stop - start)))
            firsts = edges[:-1]
            sums = (np.add.reduceat(terms, firsts) for terms in (rows, own * rows))
            found.append(np.column_stack([part.start + firsts, *sums, own[firsts], own[edges[1:] - 1]]))
        return np.vstack(found)

    blocks = blocks_of(0, len(values), n_blocks)
    n_rounds = 0
    while True:
        edges = np.append(blocks[:, 0], len(values)).astype(np.int64)
        curve = _Curve.of(blocks[:, 1], blocks[:, 2])
        gain, stops = _best(curve, n_clusters)
        is_promising = _bounds(curve, blocks, n_clusters) > gain * (1 + _ROUNDING)
        if (n_rounds := n_rounds + 1) <= _ROUNDS_BESIDE_ENDS:  # a far outlier's gain hides small ones in its rounding
            is_promising[np.subtract.outer(stops, [0, 1])] = True
        opened = np.flatnonzero(is_promising & (np.diff(edges) > 1))
        if not len(opened):
            return (edges[stops] - 1).tolist()
        # One wide block raises the bounds of all the others, so the widest go first.
        widths = (blocks[:, 1] * (blocks[:, 4] - blocks[:, 3]) ** 2)[opened]
        opened = opened[np.argsort(-widths, kind="stable")[: 2 * len(blocks) // _PIECES]]
        blocks = np.vstack(
            [np.delete(blocks, opened, axis=0), *(blocks_of(edges[i], edges[i + 1], _PIECES) for i in opened)]
        )
        blocks = blocks[np.argsort(blocks[:, 0])]


def _bounds(curve: _Curve, blocks: np.ndarray, n_clusters: int) -> np.ndarray:
    """For each block, a gain that no clustering with an end inside it can pass.

    Moving a block's rows to its lowest and highest value, with their mean kept, can only raise the best gain.
    """
    _, rows, sums, lows, highs = blocks.T
    at_low = np.divide(highs * rows - sums, highs - lows, out=rows / 2, where=highs > lows)
    at_low = at_low.clip(0.5, rows - 0.5)  # as it is, but for rounding
    spread = _Curve(*(np.repeat(own, 2)[:-1] for own in curve))
    spread.rows[1::2] += at_low
    spread.sums[1::2] += at_low * lows
    before, after = (_layers(side, n_clusters - 1)[0] for side in (spread, spread.mirrored()))
    return np.max([one + other[::-1] for one, other in zip(before, reversed(after), strict=True)], axis=0)[1::2]


def _best(curve: _Curve, n_clusters: int) -> tuple[float, list[int]]:
    """The gain, and the places where all but the last cluster end."""
    gains, last_starts = _layers(curve, n_clusters - 1)
    best, starts = _add_cluster(gains[-1], curve, n_clusters, only_whole=True)
    stops = [int(starts[-1])]
    for starts in reversed(last_starts):
        stops.append(int(starts[stops[-1]]))
    return best[-1], stops[::-1]


def _layers(curve: _Curve, most: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """For 1 to `most` clusters, the best gain up to each place; and from 2 on, where the last cluster then starts."""
    gains, last_starts = [np.append(0, curve.sums[1:] ** 2 / curve.rows[1:])], []
    for clusters in range(2, most + 1):
        best, starts = _add_cluster(gains[-1], curve, clusters, only_whole=False)
        best[:clusters] = gains[-1][:clusters]  # too few places for another cluster
        gains.append(best)
        last_starts.append(starts)
    return gains, last_starts


def _add_cluster(previous: np.ndarray, curve: _Curve, clusters: int, only_whole: bool) -> tuple[np.ndarray, np.ndarray]:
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
        scores = previous.take(tried) + curve.gain(tried, stops.take(owners))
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
