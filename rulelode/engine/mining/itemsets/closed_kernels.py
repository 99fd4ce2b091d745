"""The depth-first search for closed and maximal itemsets. `search_kernels` explains its terms."""

import numpy as np

from rulelode.engine.mining.itemsets.layout_kernels import project, tally_baskets
from rulelode.engine.mining.itemsets.search_kernels import (
    COUNT,
    LINK,
    RANK,
    grown,
    intersect,
    least_reading,
    with_bitmaps,
)
from rulelode.engine.runtime.compiling import inlined_kernel, kernel
from rulelode.engine.runtime.intrinsics import latest


@inlined_kernel
def _is_inside(pool: np.ndarray, inner: int, outer: int, words: int) -> bool:
    for word in range(np.uint64(words)):  # noqa: SIM110
        if pool[np.uint64(inner) + word] & ~pool[np.uint64(outer) + word]:
            return False
    return True


@inlined_kernel
def _has_passed_extension(
    pool: np.ndarray,
    entries: np.ndarray,
    frames: np.ndarray,
    depth: int,
    own: int,
    spare: int,
    words: int,
    needed: int,
    is_all: bool,
    readings: np.ndarray,
    least: int,
) -> bool:
    """Whether an item that the search has passed, in any open frame, is in `needed` of the baskets at `own`."""
    for level in range(depth, -1, -1):
        for entry in range(frames[level, 1] - 2, frames[level, 0] - 1, -1):
            if entries[entry, COUNT] >= needed and readings[np.uint64(entries[entry, RANK])] >= least:
                other = entries[entry, LINK]
                if (
                    _is_inside(pool, own, other, words)
                    if is_all
                    else intersect(pool, own, other, spare, words) >= needed
                ):
                    return True
    return False


@kernel
def closed_itemsets(
    first_root: int,
    stop_root: int,
    layout: tuple,
    code_of: np.ndarray,
    min_count: int,
    max_length: int,
    maximal: bool,
    limit: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Closed or maximal itemsets that start with these ranks: flat ascending codes, and (length, count) rows.

    Perfect items join the prefix at once. If a passed item is perfect too, this closure and all below it were
    found under that item. Stops after `limit` + 1 itemsets.
    """
    n_ranks = len(layout[0]) - 1
    found = np.empty(1024, np.int32)
    sizes = np.empty((1024, 2), np.int32)
    n_found = 0
    n_sizes = 0
    entries = np.empty((1024, 4), np.int64)
    pool = np.empty(1024, np.uint64)
    tallies = np.zeros(n_ranks, np.int64)
    prefix = np.empty(n_ranks, np.int32)
    readings = np.zeros(n_ranks + 1, np.int64)
    is_sparse = not len(layout[1])
    frames = np.empty((n_ranks + 1, 5), np.int64)  # first entry, next entry, stop entry, free pool, prefix length
    for root in range(first_root, stop_root):
        if latest(limit) < 0:
            break
        ranks, counts, bits = project(root, layout, min_count, True, tallies)
        pool, words = with_bitmaps(pool, bits), len(bits) // len(ranks)
        entries = entries if len(ranks) <= len(entries) else grown(entries, len(ranks))
        root_bin_code = 0
        for bin_code in range(len(ranks)):
            entries[bin_code, RANK] = ranks[bin_code]
            entries[bin_code, COUNT] = counts[bin_code]
            entries[bin_code, LINK] = bin_code * words
            root_bin_code += ranks[bin_code] < root
        frames[0, 0] = 0
        frames[0, 1] = root_bin_code
        frames[0, 2] = len(ranks)
        frames[0, 3] = len(bits)
        frames[0, 4] = 0
        depth = 0
        while (depth or frames[0, 1] == root_bin_code) and latest(limit) >= 0:
            entry, stop, top, length = frames[depth, 1], frames[depth, 2], frames[depth, 3], frames[depth, 4]
            if entry == stop:
                depth -= 1
                continue
            frames[depth, 1] += 1
            count, own = entries[entry, COUNT], entries[entry, LINK]
            if top + (stop - entry + 2) * words > len(pool):
                pool = grown(pool, top + (stop - entry + 2) * words)
            if 2 * stop - entry > len(entries):
                entries = grown(entries, 2 * stop - entry)
            if _has_passed_extension(pool, entries, frames, depth, own, top, words, count, True, readings, np.int64(0)):
                continue
            if is_sparse and tally_baskets(root, layout, pool[own : own + words], count, count, readings):
                continue
            prefix[length], length, end = entries[entry, RANK], length + 1, stop
            least = (
                least_reading(root, layout, pool, own, words, count, stop - entry, min_count, readings) if depth else 0
            )
            for sibling in range(entry + 1, stop):
                if readings[np.uint64(entries[sibling, RANK])] < least:
                    continue
                shared = intersect(pool, own, entries[sibling, LINK], top, words)
                if shared == count:
                    prefix[length], length = entries[sibling, RANK], length + 1
                elif shared >= min_count:  # kept rarest first, which finds closures soonest
                    place = end
                    while place > stop and entries[place - 1, COUNT] > shared:
                        for field in (RANK, COUNT, LINK):
                            entries[place, field] = entries[place - 1, field]
                        place -= 1
                    entries[place, RANK] = entries[sibling, RANK]
                    entries[place, COUNT] = shared
                    entries[place, LINK] = top
                    end, top = end + 1, top + words
            if maximal and end > stop:  # if all the extensions are frequent together, only their union can be maximal
                together = entries[stop, LINK]
                shared = entries[stop, COUNT]
                other = stop + 1
                while other < end and shared >= min_count:
                    shared = intersect(pool, together, entries[other, LINK], top, words)
                    together, other = top, other + 1
                if shared >= min_count:
                    for other in range(stop, end):
                        prefix[length], length = entries[other, RANK], length + 1
                    own, count, end = together, shared, stop
            if length > max_length:
                continue
            is_wanted = not maximal or end == stop
            if maximal and is_wanted and is_sparse:
                is_wanted = not tally_baskets(root, layout, pool[own : own + words], count, min_count, readings)
            if maximal and is_wanted:
                least = least_reading(root, layout, pool, own, words, count, stop // 2, min_count, readings)
                is_wanted = not _has_passed_extension(
                    pool, entries, frames, depth, own, top + words, words, min_count, False, readings, least
                )
            if is_wanted:
                found = found if n_found + length <= len(found) else grown(found, n_found + length)
                sizes = sizes if n_sizes < len(sizes) else grown(sizes, n_sizes)
                for place in range(length):
                    carried = code_of[np.uint64(prefix[place])]  # each code is merged into those before it
                    for before in range(np.uint64(n_found), np.uint64(n_found + place)):
                        found[before], carried = min(found[before], carried), max(found[before], carried)
                    found[n_found + place] = carried
                sizes[n_sizes, 0], sizes[n_sizes, 1] = length, count
                n_found, n_sizes = n_found + length, n_sizes + 1
                if n_sizes > limit[0]:
                    return found[:n_found], sizes[:n_sizes]
            if end > stop and length < max_length:
                depth += 1
                frames[depth, 0] = stop
                frames[depth, 1] = stop
                frames[depth, 2] = end
                frames[depth, 3] = top
                frames[depth, 4] = length
    return found[:n_found], sizes[:n_sizes]
