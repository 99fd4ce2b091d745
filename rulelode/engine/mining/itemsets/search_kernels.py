"""What the depth-first searches share. They go over packed bitmaps, from the rarest item to the commonest.

Both keep a stack of *frames*. A frame lists the items that extend one prefix, each with its count and its bitmap
in `pool`. An item is *perfect* there if every basket with the prefix has it.

`limit` is an array of one number, so that another thread can stop a search by making it negative.
"""

import numpy as np
from numba import njit

from rulelode.engine.mining.itemsets.layout_kernels import tally_baskets
from rulelode.engine.runtime.compiling import inlined_kernel, kernel
from rulelode.engine.runtime.intrinsics import popcount

# Costs, in words intersected: starting an intersection, and reading one basket.
_INTERSECTION_WORDS, _BASKET_WORDS = 8, 60

RANK, COUNT, CHILD, LINK = range(4)  # the fields of a node; LINK is the next sibling, or in a frame its bitmap


@inlined_kernel
def intersect(pool: np.ndarray, left: int, right: int, both: int, words: int) -> int:
    count = 0
    first = np.uint64(left)
    second = np.uint64(right)
    into = np.uint64(both)
    for word in range(np.uint64(words)):
        pool[into + word] = shared = pool[first + word] & pool[second + word]
        count += popcount(shared)
    return count


@inlined_kernel
def least_reading(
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
def grown(array: np.ndarray, needed: int) -> np.ndarray:
    larger = np.empty((2 * needed, *array.shape[1:]), array.dtype)
    source, into = array.ravel(), larger.ravel()
    for place in range(len(source)):
        into[place] = source[place]
    return larger


@njit(inline="always")
def with_bitmaps(pool: np.ndarray, bits: np.ndarray) -> np.ndarray:
    pool = pool if len(pool) >= len(bits) else grown(pool, len(bits))
    for word in range(len(bits)):
        pool[word] = bits[word]
    return pool
