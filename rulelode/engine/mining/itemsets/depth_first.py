"""The compiled itemset search: lay the baskets out, then search from each rarest item in parallel."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.items.values import code_type
from rulelode.engine.mining.itemsets import closed_kernels, frequent_kernels, layout_kernels
from rulelode.engine.mining.itemsets.itemsets import Itemsets, require_room
from rulelode.engine.mining.thresholds import TooManyResults
from rulelode.engine.runtime.arrays import even_edges, offsets_of
from rulelode.engine.runtime.threads import in_threads, thread_count
from rulelode.messages import progress

_TASKS_PER_THREAD = 12
_TASK_LINES = 200_000
_THREADED_LINES = 200_000


def depth_first(
    baskets: Baskets,
    min_count: int,
    max_length: int | None,
    kind: str,
    limit: int,
    portion: tuple[np.ndarray, tuple[int, int]] | None = None,
) -> Itemsets:
    """Frequent itemsets come in search order; closed and maximal ones commonest first.

    For a `portion` of a larger search: its item counts, and the span of ranks to start from.
    """
    items = baskets.items.view()
    items.flags.writeable = False  # as Polars' arrays are, so that the kernels compile once
    baskets = replace(baskets, items=items)
    shares = [baskets.offsets[start : stop + 1] for start, stop in _spans(len(baskets), thread_count())]
    counting = partial(layout_kernels.count_items, items=items, n_items=baskets.n_items)
    share_counts = np.array(list(in_threads(counting, shares, len(items) > _THREADED_LINES)), np.int64)
    share_counts = share_counts.reshape(len(shares), baskets.n_items)
    counts = share_counts.sum(axis=0) if portion is None else portion[0]
    item_ids = np.flatnonzero(counts >= min_count)
    code_of = np.argsort(counts[item_ids], kind="stable").astype(code_type(len(item_ids)))  # by rank
    layout = _layout(baskets, item_ids[code_of], shares, share_counts[:, item_ids[code_of]])
    roots = _tasks(layout[0], *((0, len(item_ids)) if portion is None else portion[1]))
    bound = np.array([min(limit, 2**60)])
    longest = len(item_ids) if max_length is None else min(max_length, len(item_ids))
    if kind == "frequent":
        return Itemsets(item_ids, *_frequent(roots, layout, code_of, min_count, longest, bound))

    # Joined raw: with `Itemsets.joined`, so many small parts slow a short search by 5 to 8%.
    found = [(np.zeros(0, np.int32), np.zeros((0, 2), np.int32))]
    n_found = n_codes = 0
    arguments = (layout, code_of.astype(np.int32), min_count, longest, kind == "maximal", bound)
    for part in in_threads(
        lambda span: closed_kernels.closed_itemsets(*span, *arguments), roots, on_exit=partial(bound.fill, -1)
    ):
        found.append(part)
        n_found, n_codes = n_found + len(part[1]), n_codes + len(part[0])
        if n_found > limit:
            raise TooManyResults("itemsets")
        require_room(n_found, n_codes, len(item_ids))
        progress(f"Searching: {n_found:,} itemsets so far")
    codes, sizes = (np.concatenate(same) for same in zip(*found, strict=True))
    padded = Itemsets(item_ids, codes, offsets_of(sizes[:, 0]), sizes[:, 1]).padded()
    return Itemsets.by_count(item_ids, padded, sizes[:, 1].astype(np.int64))


def _spans(size: int, n_spans: int) -> list[tuple[int, int]]:
    return list(pairwise(even_edges(size, n_spans).tolist()))


def _tasks(rank_starts: np.ndarray, first: int, stop: int) -> list[tuple[int, int]]:
    """Spans of few ranks, and of few lines: in a long tail of rare items, the commonest few have most of the work."""
    n_tasks = _TASKS_PER_THREAD * thread_count()
    by_lines = np.searchsorted(rank_starts, np.arange(rank_starts[first], rank_starts[stop], _TASK_LINES))
    edges = np.union1d(first + even_edges(stop - first, n_tasks), by_lines.clip(first, stop))
    return list(pairwise(edges.tolist()))


def _layout(baskets: Baskets, by_rank: np.ndarray, shares: list[np.ndarray], share_counts: np.ndarray) -> tuple:
    """Whichever makes counting all pairs cheaper: whole bitmaps, or lists from which short ones are made.

    Each thread has a share of the baskets, given as their offsets, in which the ranks have `share_counts`.
    """
    n_ranks, words = len(by_rank), -(-len(baskets) // 64)
    rank_of = np.full(baskets.n_items, n_ranks, np.int32)
    rank_of[by_rank] = np.arange(n_ranks)
    rank_starts = offsets_of(share_counts.sum(axis=0))
    if n_ranks**2 * words > 8 * int(rank_starts[-1]) ** 2 / max(1, len(baskets)):
        ranks = np.zeros(rank_starts[-1] + layout_kernels.STRIDE, np.uint32)
        visits = np.empty((rank_starts[-1], 3), np.uint32)

        def transpose(share: int) -> None:
            before = share_counts[:share].sum(axis=0)
            layout_kernels.transpose(
                shares[share], baskets.items, rank_of, rank_starts[:-1] + before, int(before.sum()), ranks, visits
            )

        list(in_threads(transpose, range(len(shares)), len(baskets.items) > _THREADED_LINES))
        return rank_starts, np.zeros((0, 0), np.uint64), ranks, visits
    bits = np.empty((n_ranks, words), np.uint64)
    filling = in_threads(
        lambda span: layout_kernels.fill_bitmaps(baskets.offsets, baskets.items, rank_of, bits, *span),
        _spans(words, thread_count()),
        len(baskets.items) > _THREADED_LINES,
    )
    list(filling)
    return rank_starts, bits, np.zeros(0, np.uint32), np.zeros((0, 3), np.uint32)


def _frequent(
    roots: list[tuple[int, int]], layout: tuple, code_of: np.ndarray, min_count: int, longest: int, bound: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The graphs are small and tell the result's size, so the result is refused early or written once, in place."""

    def search(span: tuple[int, int]) -> tuple[np.ndarray, float, float]:
        nodes = frequent_kernels.frequent_graph(*span, layout, min_count, longest, bound)
        return nodes, *(frequent_kernels.graph_size(nodes) if len(nodes) else (np.inf, np.inf))

    graphs, n_sets, n_codes = [], 0, 0
    for nodes, sets, items in in_threads(search, roots, on_exit=partial(bound.fill, -1)):
        if n_sets + sets > bound[0]:
            raise TooManyResults("itemsets")
        graphs.append((nodes, n_sets, n_codes))
        n_sets, n_codes = n_sets + int(sets), n_codes + int(items)
        progress(f"Searching: {n_sets:,} itemsets so far")
    require_room(n_sets, n_codes, len(code_of))
    codes = np.empty(n_codes, code_of.dtype)
    offsets = np.empty(n_sets + 1, np.int64)
    counts = np.empty(n_sets, np.int64)
    offsets[0] = 0

    def write(graph: tuple[np.ndarray, int, int]) -> None:
        nodes, first_set, first_code = graph
        frequent_kernels.write_itemsets(nodes, code_of, codes, offsets[first_set + 1 :], counts[first_set:], first_code)

    list(in_threads(write, graphs, n_codes > _THREADED_LINES))
    return codes, offsets, counts
