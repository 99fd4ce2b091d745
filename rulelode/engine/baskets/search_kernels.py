"""Depth-first searches over packed bitmaps, from the rarest item to the commonest.

Both keep a stack of *frames*. A frame lists the items that extend one prefix, each with its count and its bitmap
in `pool`. An item is *perfect* there if every basket with the prefix has it.

`limit` is an array of one number, so that another thread can stop a search by making it negative.
"""

import numpy as np
from numba import njit

from rulelode.engine.baskets.layout_kernels import project, tally_baskets
from rulelode.engine.compiling import inlined_kernel, kernel
from rulelode.engine.rows.kernel import latest, popcount

# Costs, in words intersected: starting an intersection, and reading one basket.
_INTERSECTION_WORDS, _BASKET_WORDS = 8, 60

RANK, COUNT, CHILD, LINK = range(4)  # the fields of a node; LINK is the next sibling, or in a frame its bitmap


@inlined_kernel
def _intersect(pool: np.ndarray, left: int, right: int, both: int, words: int) -> int:
    count, first, second, into = 0, np.uint64(left), np.uint64(right), np.uint64(both)
    for word in range(np.uint64(words)):
        pool[into + word] = shared = pool[first + word] & pool[second + word]
        count += popcount(shared)
    return count


@inlined_kernel
def _least_reading(
    root: int,
    layout: tuple,
    pool: np.ndarray,
    own: int,
    words: int,
    count: int,
    n_siblings: int,
    min_count: int,
    readings: np.ndarray,
) -> int:
    """What a sibling's reading must reach for it to be frequent here; 0 where reading the baskets would not pay."""
    if len(layout[1]) or n_siblings * (words + _INTERSECTION_WORDS) < _BASKET_WORDS * count:
        return 0
    least = readings[-1] + min_count
    tally_baskets(root, layout, pool[own : own + words], count, np.int64(0), readings)
    return least


@kernel
def _grown(array: np.ndarray, needed: int) -> np.ndarray:
    larger = np.empty((2 * needed, *array.shape[1:]), array.dtype)
    source, into = array.ravel(), larger.ravel()
    for place in range(len(source)):
        into[place] = source[place]
    return larger


@njit(inline="always")
def _with_bitmaps(pool: np.ndarray, bits: np.ndarray) -> np.ndarray:
    pool = pool if len(pool) >= len(bits) else _grown(pool, len(bits))
    for word in range(len(bits)):
        pool[word] = bits[word]
    return pool


@kernel
def frequent_graph(
    first_root: int, stop_root: int, layout: tuple, min_count: int, max_length: int, limit: np.ndarray
) -> np.ndarray:
    """The frequent itemsets that start with these ranks, as nodes: int32 [n, 4]. Empty past `limit` nodes.

    Each path down the CHILD and LINK fields from node 0 is an itemset. What extends a perfect item is exactly what
    follows it among its siblings, so its CHILD is its next sibling, and nothing below it is counted or stored.
    """
    n_ranks = len(layout[0]) - 1
    nodes, n_nodes, previous_root = np.empty((1024, 4), np.int32), 0, -1
    pool, tallies = np.empty(1024, np.uint64), np.zeros(n_ranks, np.int64)
    frames, readings = np.empty((n_ranks + 1, 5), np.int64), np.zeros(n_ranks + 1, np.int64)
    shares = max_length >= n_ranks  # a shared subtree would be too deep under a length limit
    for root in range(first_root, stop_root):
        if latest(limit) < 0:
            break
        ranks, counts, bits = project(root, layout, min_count, False, tallies)
        pool, words = _with_bitmaps(pool, bits), len(bits) // len(ranks)
        nodes = nodes if n_nodes + len(ranks) <= len(nodes) else _grown(nodes, n_nodes + len(ranks))
        for slot in range(len(ranks)):
            nodes[n_nodes + slot, RANK], nodes[n_nodes + slot, COUNT] = ranks[slot], counts[slot]
            nodes[n_nodes + slot, CHILD] = nodes[n_nodes + slot, LINK] = -1
        if previous_root >= 0:
            nodes[previous_root, LINK] = n_nodes
        # The frame is its nodes from start to stop, where its bitmaps begin, and the count of its prefix.
        node = previous_root = start = n_nodes
        stop = n_nodes = n_nodes + len(ranks)
        base, prefix_count, depth = 0, -1, 0
        while (depth or node == start) and latest(limit) >= 0:
            if node == stop:
                depth -= 1
                node, start, stop, base, prefix_count = (
                    frames[depth, 0],
                    frames[depth, 1],
                    frames[depth, 2],
                    frames[depth, 3],
                    frames[depth, 4],
                )
                continue
            count, node = nodes[node, COUNT], node + 1
            if count == prefix_count:
                nodes[node - 1, CHILD] = nodes[node - 1, LINK]
                continue
            if node == stop or depth + 1 >= max_length:
                continue
            top, first_child = base + (stop - start) * words, n_nodes
            if top + (stop - node) * words > len(pool):
                pool = _grown(pool, top + (stop - node) * words)
            if n_nodes + stop - node > len(nodes):
                if n_nodes > limit[0] + len(ranks) * (root - first_root + 1) + n_ranks * (root - first_root):
                    return nodes[:0]
                nodes = _grown(nodes, n_nodes + stop - node)
            own = base + (node - 1 - start) * words
            least = (
                _least_reading(root, layout, pool, own, words, np.int64(count), stop - node, min_count, readings)
                if depth
                else 0
            )
            for sibling in range(node, stop):
                if readings[np.uint64(nodes[sibling, RANK])] < least:
                    continue
                shared = count
                if nodes[sibling, COUNT] != prefix_count:
                    shared = _intersect(
                        pool, own, base + (sibling - start) * words, top + (n_nodes - first_child) * words, words
                    )
                nodes[n_nodes, RANK], nodes[n_nodes, COUNT] = nodes[sibling, RANK], shared
                nodes[n_nodes, CHILD], nodes[n_nodes, LINK] = -1, n_nodes + 1
                n_nodes += shared >= min_count
            if n_nodes > first_child:
                nodes[node - 1, CHILD], nodes[n_nodes - 1, LINK] = first_child, -1
                frames[depth, 0], frames[depth, 1], frames[depth, 2], frames[depth, 3], frames[depth, 4] = (
                    node,
                    start,
                    stop,
                    base,
                    prefix_count,
                )
                node, start, stop, base, prefix_count = first_child, first_child, n_nodes, top, count if shares else -1
                depth += 1
    return nodes[:n_nodes]


@kernel
def graph_size(nodes: np.ndarray) -> tuple[float, float]:
    """How many itemsets the nodes stand for, and their total length. As floats, since there may be 2**100."""
    sets, items = np.zeros(len(nodes) + 1), np.zeros(len(nodes) + 1)  # for a node and its later siblings; -1 has none
    for node in range(len(nodes) - 1, -1, -1):
        child, sibling = nodes[node, CHILD], nodes[node, LINK]
        sets[node] = 1 + sets[child] + sets[sibling]
        items[node] = 1 + sets[child] + items[child] + items[sibling]
    return sets[0], items[0]


@kernel
def write_itemsets(
    nodes: np.ndarray, code_of: np.ndarray, codes: np.ndarray, ends: np.ndarray, counts: np.ndarray, start: int
) -> None:
    """Spell out every path, with its codes ascending, from `codes[start]` on. `ends` gets where each one stops."""
    path, prefix_at = np.empty(len(code_of) + 1, np.int64), np.empty(len(code_of) + 1, np.uint64)
    node, depth, written, at, one = 0, 0, 0, np.uint64(start), np.uint64(1)
    while True:
        # The prefix is written already. Carrying the larger of each pair along merges the new code into it.
        carried, prefix = code_of[np.uint64(nodes[node, RANK])], prefix_at[depth]
        for place in range(np.uint64(depth)):
            code = codes[prefix + place]
            codes[at + place], carried = min(code, carried), max(code, carried)
        codes[at + np.uint64(depth)] = carried
        path[depth], prefix_at[depth + 1] = nodes[node, LINK], at
        at += np.uint64(depth) + one
        ends[written], counts[written] = at, nodes[node, COUNT]
        written += 1
        node, depth = nodes[node, CHILD], depth + 1
        while node < 0:
            if depth == 0:
                return
            depth -= 1
            node = path[depth]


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
                    else _intersect(pool, own, other, spare, words) >= needed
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
    found, sizes, n_found, n_sizes = np.empty(1024, np.int32), np.empty((1024, 2), np.int32), 0, 0
    entries, pool, tallies = np.empty((1024, 4), np.int64), np.empty(1024, np.uint64), np.zeros(n_ranks, np.int64)
    prefix, readings, is_sparse = np.empty(n_ranks, np.int32), np.zeros(n_ranks + 1, np.int64), not len(layout[1])
    frames = np.empty((n_ranks + 1, 5), np.int64)  # first entry, next entry, stop entry, free pool, prefix length
    for root in range(first_root, stop_root):
        if latest(limit) < 0:
            break
        ranks, counts, bits = project(root, layout, min_count, True, tallies)
        pool, words = _with_bitmaps(pool, bits), len(bits) // len(ranks)
        entries = entries if len(ranks) <= len(entries) else _grown(entries, len(ranks))
        root_slot = 0
        for slot in range(len(ranks)):
            entries[slot, RANK], entries[slot, COUNT], entries[slot, LINK] = ranks[slot], counts[slot], slot * words
            root_slot += ranks[slot] < root
        frames[0, 0], frames[0, 1], frames[0, 2], frames[0, 3], frames[0, 4] = 0, root_slot, len(ranks), len(bits), 0
        depth = 0
        while (depth or frames[0, 1] == root_slot) and latest(limit) >= 0:
            entry, stop, top, length = frames[depth, 1], frames[depth, 2], frames[depth, 3], frames[depth, 4]
            if entry == stop:
                depth -= 1
                continue
            frames[depth, 1] += 1
            count, own = entries[entry, COUNT], entries[entry, LINK]
            if top + (stop - entry + 2) * words > len(pool):
                pool = _grown(pool, top + (stop - entry + 2) * words)
            if 2 * stop - entry > len(entries):
                entries = _grown(entries, 2 * stop - entry)
            if _has_passed_extension(pool, entries, frames, depth, own, top, words, count, True, readings, np.int64(0)):
                continue
            if is_sparse and tally_baskets(root, layout, pool[own : own + words], count, count, readings):
                continue
            prefix[length], length, end = entries[entry, RANK], length + 1, stop
            least = (
                _least_reading(root, layout, pool, own, words, count, stop - entry, min_count, readings) if depth else 0
            )
            for sibling in range(entry + 1, stop):
                if readings[np.uint64(entries[sibling, RANK])] < least:
                    continue
                shared = _intersect(pool, own, entries[sibling, LINK], top, words)
                if shared == count:
                    prefix[length], length = entries[sibling, RANK], length + 1
                elif shared >= min_count:  # kept rarest first, which finds closures soonest
                    place = end
                    while place > stop and entries[place - 1, COUNT] > shared:
                        for field in (RANK, COUNT, LINK):
                            entries[place, field] = entries[place - 1, field]
                        place -= 1
                    entries[place, RANK], entries[place, COUNT], entries[place, LINK] = (
                        entries[sibling, RANK],
                        shared,
                        top,
                    )
                    end, top = end + 1, top + words
            if maximal and end > stop:  # if all the extensions are frequent together, only their union can be maximal
                together, shared, other = entries[stop, LINK], entries[stop, COUNT], stop + 1
                while other < end and shared >= min_count:
                    shared = _intersect(pool, together, entries[other, LINK], top, words)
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
                least = _least_reading(root, layout, pool, own, words, count, stop // 2, min_count, readings)
                is_wanted = not _has_passed_extension(
                    pool, entries, frames, depth, own, top + words, words, min_count, False, readings, least
                )
            if is_wanted:
                found = found if n_found + length <= len(found) else _grown(found, n_found + length)
                sizes = sizes if n_sizes < len(sizes) else _grown(sizes, n_sizes)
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
                frames[depth, 0], frames[depth, 1], frames[depth, 2], frames[depth, 3], frames[depth, 4] = (
                    stop,
                    stop,
                    end,
                    top,
                    length,
                )
    return found[:n_found], sizes[:n_sizes]
