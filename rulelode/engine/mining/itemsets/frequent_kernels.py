"""The depth-first search for frequent itemsets. `search_kernels` explains its terms."""

import numpy as np

from rulelode.engine.mining.itemsets.layout_kernels import project
from rulelode.engine.mining.itemsets.search_kernels import (
    CHILD,
    COUNT,
    LINK,
    RANK,
    grown,
    intersect,
    least_reading,
    with_bitmaps,
)
from rulelode.engine.runtime.compiling import kernel
from rulelode.engine.runtime.intrinsics import latest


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
    frames = np.empty((n_ranks + 1, 5), np.int64)
    readings = np.zeros(n_ranks + 1, np.int64)
    shares = max_length >= n_ranks  # a shared subtree would be too deep under a length limit
    for root in range(first_root, stop_root):
        if latest(limit) < 0:
            break
        ranks, counts, bits = project(root, layout, min_count, False, tallies)
        pool, words = with_bitmaps(pool, bits), len(bits) // len(ranks)
        nodes = nodes if n_nodes + len(ranks) <= len(nodes) else grown(nodes, n_nodes + len(ranks))
        for bin_code in range(len(ranks)):
            nodes[n_nodes + bin_code, RANK], nodes[n_nodes + bin_code, COUNT] = ranks[bin_code], counts[bin_code]
            nodes[n_nodes + bin_code, CHILD] = nodes[n_nodes + bin_code, LINK] = -1
        if previous_root >= 0:
            nodes[previous_root, LINK] = n_nodes
        # The frame is its nodes from start to stop, where its bitmaps begin, and the count of its prefix.
        node = previous_root = start = n_nodes
        stop = n_nodes = n_nodes + len(ranks)
        base, prefix_count, depth = 0, -1, 0
        while (depth or node == start) and latest(limit) >= 0:
            if node == stop:
                depth -= 1
                node = frames[depth, 0]
                start = frames[depth, 1]
                stop = frames[depth, 2]
                base = frames[depth, 3]
                prefix_count = frames[depth, 4]
                continue
            count, node = nodes[node, COUNT], node + 1
            if count == prefix_count:
                nodes[node - 1, CHILD] = nodes[node - 1, LINK]
                continue
            if node == stop or depth + 1 >= max_length:
                continue
            top, first_child = base + (stop - start) * words, n_nodes
            if top + (stop - node) * words > len(pool):
                pool = grown(pool, top + (stop - node) * words)
            if n_nodes + stop - node > len(nodes):
                if n_nodes > limit[0] + len(ranks) * (root - first_root + 1) + n_ranks * (root - first_root):
                    return nodes[:0]
                nodes = grown(nodes, n_nodes + stop - node)
            own = base + (node - 1 - start) * words
            least = (
                least_reading(root, layout, pool, own, words, np.int64(count), stop - node, min_count, readings)
                if depth
                else 0
            )
            for sibling in range(node, stop):
                if readings[np.uint64(nodes[sibling, RANK])] < least:
                    continue
                shared = count
                if nodes[sibling, COUNT] != prefix_count:
                    shared = intersect(
                        pool, own, base + (sibling - start) * words, top + (n_nodes - first_child) * words, words
                    )
                nodes[n_nodes, RANK], nodes[n_nodes, COUNT] = nodes[sibling, RANK], shared
                nodes[n_nodes, CHILD], nodes[n_nodes, LINK] = -1, n_nodes + 1
                n_nodes += shared >= min_count
            if n_nodes > first_child:
                nodes[node - 1, CHILD], nodes[n_nodes - 1, LINK] = first_child, -1
                frames[depth, 0] = node
                frames[depth, 1] = start
                frames[depth, 2] = stop
                frames[depth, 3] = base
                frames[depth, 4] = prefix_count
                node = first_child
                start = first_child
                stop = n_nodes
                base = top
                prefix_count = count if shares else -1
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
    path = np.empty(len(code_of) + 1, np.int64)
    prefix_at = np.empty(len(code_of) + 1, np.uint64)
    node, depth, written, at, one = 0, 0, 0, np.uint64(start), np.uint64(1)
    while True:
        # The prefix is written already. Carrying the larger of each pair along merges the new code into it.
        carried = code_of[np.uint64(nodes[node, RANK])]
        prefix = prefix_at[depth]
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
