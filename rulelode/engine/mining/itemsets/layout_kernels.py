"""Compiled passes that lay baskets out for the depth-first searches.

A frequent item's *rank* is its place from rarest to commonest. `rank_of` gives other items the rank after the last.
"""

import numpy as np
from numba import njit

from rulelode.engine.runtime.compiling import inlined_kernel, kernel
from rulelode.engine.runtime.intrinsics import lowest_bit

START, OWN, STOP = range(3)
STRIDE = 16  # lines that are copied at once, so `ranks` needs as many to spare


@kernel
def count_items(offsets: np.ndarray, items: np.ndarray, n_items: int) -> np.ndarray:
    counts = np.zeros(n_items, np.int64)
    last_seen_in = np.full(n_items, -1, np.int64)
    for basket in range(len(offsets) - 1):
        for line in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            item = np.uint64(items[line])
            counts[item] += last_seen_in[item] != basket
            last_seen_in[item] = basket
    return counts


@kernel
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


@kernel
def transpose(
    offsets: np.ndarray,
    items: np.ndarray,
    rank_of: np.ndarray,
    firsts: np.ndarray,
    first_line: int,
    ranks: np.ndarray,
    visits: np.ndarray,
) -> None:
    """Write these baskets as ascending `ranks` from `first_line` on, and each rank's `visits` from `firsts` on.

    visits: uint32 [lines, 3]. A visit is a basket that holds the rank: where it starts in `ranks`, where the rank
    itself is, and where it stops.
    """
    n_ranks, filled = len(firsts), firsts.copy()
    last_seen_in = np.full(n_ranks + 1, -1, np.int64)
    own = np.empty(n_ranks + 1, np.int64)
    start = first_line
    for basket in range(len(offsets) - 1):
        size = 0
        for line in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            own[size] = rank = np.uint64(rank_of[np.uint64(items[line])])
            size += (rank < n_ranks) & (last_seen_in[rank] != basket)
            last_seen_in[rank] = basket
        for place in range(size):
            visit = np.uint64(filled[np.uint64(own[place])])
            filled[np.uint64(own[place])] += 1
            visits[visit, START], visits[visit, STOP] = start, start + size
        start += size
    placed = np.zeros(start - first_line + 1, np.uint32)
    for ascending in range(n_ranks):
        for entry in range(np.uint64(firsts[ascending]), np.uint64(filled[ascending])):
            first = np.uint64(visits[entry, START] - first_line)
            visits[entry, OWN] = line = visits[entry, START] + placed[first]
            ranks[line] = ascending
            placed[first] += 1


@kernel
def project(
    root: int, layout: tuple, min_count: int, with_rarer: bool, tallies: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ranks that are frequent with `root`, ascending and with it; their counts; and their flat bitmaps.

    Dense data has `all_bits`, which serve as they are; `with_rarer` includes those before the root.
    Sparse data gets short bitmaps over the root's baskets alone, and only for commoner items.
    `tallies` is scratch space for each rank, zero before and after.
    """
    rank_starts, all_bits, ranks, visits = layout
    if len(all_bits):
        first = 0 if with_rarer else root
        counts = rank_starts[first + 1 :] - rank_starts[first:-1]
        return np.arange(first, len(all_bits)), counts, all_bits[first:].ravel()

    # The baskets' tails go into one array, each starting with the root. Flat loops then have no branch to guess.
    begin = rank_starts[root]
    end = rank_starts[root + 1]
    n_lines = np.int64(0)
    for visit in range(np.uint64(begin), np.uint64(end)):
        n_lines += np.int64(visits[visit, STOP] - visits[visit, OWN])
    tails, at = np.empty(n_lines + STRIDE, np.uint32), np.uint64(0)
    for visit in range(np.uint64(begin), np.uint64(end)):
        line = np.uint64(visits[visit, OWN])
        size = np.uint64(visits[visit, STOP] - visits[visit, OWN])
        for place in range(np.uint64(STRIDE)):  # most tails are shorter, and the next overwrites the excess
            tails[at + place] = ranks[line + place]
        for place in range(np.uint64(STRIDE), size):
            tails[at + place] = ranks[line + place]
        at += size
    seen = np.empty(min(n_lines, np.int64(len(tallies))) + 1, np.int64)
    n_seen = 0
    if n_lines > len(tallies) - root:
        for rank in tails[:n_lines]:
            tallies[rank] += 1
        for rank in range(root, len(tallies)):
            seen[n_seen] = rank
            n_seen += tallies[rank] > 0
    else:
        for rank in tails[:n_lines]:
            seen[n_seen] = rank
            n_seen += tallies[rank] == 0
            tallies[rank] += 1
    n_kept = 0
    for rank in seen[:n_seen]:
        if tallies[rank] >= min_count:
            seen[n_kept] = rank
            n_kept += 1
        else:
            tallies[rank] = 0
    kept = seen[:n_kept]
    counts = np.empty(n_kept, np.int64)
    words = (end - begin + 63) // 64
    _sort(kept)
    for bin_code in range(n_kept):
        counts[bin_code] = tallies[kept[bin_code]]
        tallies[kept[bin_code]] = (bin_code + 1) * words
    bits = np.zeros((n_kept + 1) * words, np.uint64)  # the first bitmap takes the ranks that were not kept
    row = np.uint64(0) - np.uint64(1)
    for rank in tails[:n_lines]:
        row += np.uint64(rank == root)
        bits[np.uint64(tallies[rank]) + (row >> np.uint64(6))] |= np.uint64(1) << (row & np.uint64(63))
    for rank in kept:
        tallies[rank] = 0
    return kept, counts, bits[words:]


@inlined_kernel
def tally_baskets(root: int, layout: tuple, bitmap: np.ndarray, count: int, needed: int, tallies: np.ndarray) -> bool:
    """In sparse data, read the `count` baskets of a short bitmap. Tallies count up from `tallies[-1]` as it was.

    With `needed`: whether an item rarer than the root is in that many of them, which a few baskets usually settle.
    With 0: tally every commoner item, which beats intersecting bitmaps when the baskets are few and the items many.
    """
    rank_starts, _, ranks, visits = layout
    zero = best = tallies[-1]
    tallies[-1] += count
    for word in range(len(bitmap)):
        bits = bitmap[word]
        while bits:
            visit = np.uint64(rank_starts[root] + 64 * word + lowest_bit(bits))
            bits &= bits - np.uint64(1)
            first, stop = (
                (visits[visit, START], visits[visit, OWN]) if needed else (visits[visit, OWN], visits[visit, STOP])
            )
            for line in range(np.uint64(first), np.uint64(stop)):
                rank = ranks[line]
                tallies[rank] = tally = max(tallies[rank], zero) + 1
                best = max(best, tally)
            count -= 1
            if needed and (best - zero >= needed or best - zero + count < needed):
                return best - zero >= needed
    return False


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
