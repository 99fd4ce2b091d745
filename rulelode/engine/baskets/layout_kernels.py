"""Compiled passes that lay baskets out for the depth-first searches.

A frequent item's *rank* is its place from rarest to commonest. `rank_of` gives other items the rank after the last.
"""

import numpy as np
from numba import njit


@njit(nogil=True, cache=True)
def count_items(offsets: np.ndarray, items: np.ndarray, n_items: int) -> np.ndarray:
    counts, last_seen_in = np.zeros(n_items, np.int64), np.full(n_items, -1, np.int64)
    for basket in range(len(offsets) - 1):
        for line in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            item = np.uint64(items[line])
            counts[item] += last_seen_in[item] != basket
            last_seen_in[item] = basket
    return counts


@njit(nogil=True, cache=True)
def fill_bitmaps(
    offsets: np.ndarray, items: np.ndarray, rank_of: np.ndarray, bits: np.ndarray, first: int, stop: int
) -> None:
    """Set the words from `first` to `stop` in bits: uint64 [ranks, words]."""
    column = np.zeros(len(rank_of), np.uint64)  # one word for each item, frequent or not, so no line needs a test
    ranked = np.flatnonzero(rank_of < len(bits))
    for word in range(first, stop):
        for basket in range(64 * word, min(64 * word + 64, len(offsets) - 1)):
            bit = np.uint64(1) << np.uint64(basket & 63)
            for line in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
                column[np.uint64(items[line])] |= bit
        for item in ranked:
            bits[rank_of[item], word], column[item] = column[item], 0


@njit(nogil=True, cache=True)
def transpose(
    offsets: np.ndarray, items: np.ndarray, rank_of: np.ndarray, rank_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Baskets as ascending ranks (offsets, ranks), and for each rank its baskets and its place in each."""
    n_ranks, n_baskets = len(rank_starts) - 1, len(offsets) - 1
    holders, filled = np.empty(rank_starts[-1], np.int32), rank_starts.copy()
    last_seen_in, ranked_offsets = np.full(n_ranks, -1, np.int64), np.zeros(n_baskets + 1, np.int64)
    for basket in range(n_baskets):
        ranked_offsets[basket + 1] = ranked_offsets[basket]
        for line in range(offsets[basket], offsets[basket + 1]):
            rank = rank_of[items[line]]
            if rank < n_ranks and last_seen_in[rank] != basket:
                last_seen_in[rank], holders[filled[rank]] = basket, basket
                filled[rank] += 1
                ranked_offsets[basket + 1] += 1
    ranks, places, filled = np.empty(len(holders), np.int32), np.empty(len(holders), np.int32), ranked_offsets.copy()
    for rank in range(n_ranks):
        for entry in range(rank_starts[rank], rank_starts[rank + 1]):
            basket = holders[entry]
            ranks[filled[basket]], places[entry] = rank, filled[basket] - ranked_offsets[basket]
            filled[basket] += 1
    return ranked_offsets, ranks, holders, places


@njit(nogil=True, cache=True)
def project(
    root: int, layout: tuple, min_count: int, with_rarer: bool, tallies: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ranks that are frequent with `root`, ascending and with it; their counts; and their flat bitmaps.

    Dense data has `all_bits`, which serve as they are. Sparse data gets short bitmaps over the root's baskets alone.
    `tallies` is scratch space for each rank, zero before and after.
    """
    rank_starts, all_bits, offsets, ranks, holders, places = layout
    if len(all_bits):
        first = 0 if with_rarer else root
        counts = rank_starts[first + 1 :] - rank_starts[first:-1]
        return np.arange(first, len(all_bits)), counts, all_bits[first:].ravel()

    begin, end = rank_starts[root], rank_starts[root + 1]
    n_lines = 0
    for entry in range(begin, end):
        n_lines += offsets[holders[entry] + 1] - offsets[holders[entry]]
    seen, n_seen = np.empty(min(n_lines, len(tallies)) + 1, np.int64), 0
    for entry in range(begin, end):
        for line in range(offsets[holders[entry]] + (0 if with_rarer else places[entry]), offsets[holders[entry] + 1]):
            seen[n_seen] = rank = np.uint64(ranks[line])
            n_seen += tallies[rank] == 0
            tallies[rank] += 1
    n_kept = 0
    for rank in seen[:n_seen]:
        if tallies[rank] >= min_count:
            seen[n_kept] = rank
            n_kept += 1
        else:
            tallies[rank] = 0
    kept, counts, words = seen[:n_kept], np.empty(n_kept, np.int64), (end - begin + 63) // 64
    _sort(kept)
    for slot in range(n_kept):
        counts[slot], tallies[kept[slot]] = tallies[kept[slot]], (slot + 1) * words
    bits = np.zeros((n_kept + 1) * words, np.uint64)  # the first bitmap takes the ranks that were not kept
    for entry in range(begin, end):
        word, bit = (entry - begin) >> 6, np.uint64(1) << np.uint64((entry - begin) & 63)
        for line in range(offsets[holders[entry]] + (0 if with_rarer else places[entry]), offsets[holders[entry] + 1]):
            bits[np.uint64(tallies[np.uint64(ranks[line])] + word)] |= bit
    for rank in kept:
        tallies[rank] = 0
    return kept, counts, bits[words:]


@njit(inline="always")
def _sort(values: np.ndarray) -> None:
    """Shell sort. numba's own sort would double the time that these kernels take to compile."""
    gap = len(values)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for end in range(gap, len(values)):
            value, place = values[end], end
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
