"""The compiled count. Importing this module loads numba, so only large jobs do."""

import numpy as np
from numba import njit

from rulelode.engine.runtime.compiling import kernel
from rulelode.engine.runtime.intrinsics import popcount

_TILE_WORDS = 512  # every item's slice of this width fits in the L2 cache together


@kernel
def count_antecedents(
    bits: np.ndarray, remaining: np.ndarray, strata: np.ndarray, antecedents: np.ndarray, counts: np.ndarray
) -> None:
    """Add the weight of each antecedent's remaining rows to `counts`.

    bits: uint64 [items + 1, words]; remaining: uint64 [words]; strata: int64 [strata, 4] of first word, stop, class
    and weight; antecedents: int32 [n, length]; counts: integers [classes, n].
    """
    last = antecedents.shape[1] - 1
    # prefixes[d] holds the remaining rows that meet the first d items of the previous antecedent.
    prefixes = np.empty((last + 1, _TILE_WORDS), np.uint64)
    for stratum in range(len(strata)):
        class_id, bit_weight = strata[stratum, 2], strata[stratum, 3]
        for start in range(strata[stratum, 0], strata[stratum, 1], _TILE_WORDS):
            stop = min(start + _TILE_WORDS, strata[stratum, 1])
            _intersect(remaining[start:stop], remaining[start:stop], prefixes[0])
            for row in range(len(antecedents)):
                shared = 0
                while row and shared < last and antecedents[row, shared] == antecedents[row - 1, shared]:
                    shared += 1
                for depth in range(shared, last):
                    _intersect(bits[antecedents[row, depth], start:stop], prefixes[depth], prefixes[depth + 1])
                counts[class_id, row] += bit_weight * _count_both(
                    bits[antecedents[row, last], start:stop], prefixes[last]
                )


@njit(inline="always")
def _intersect(item: np.ndarray, prefix: np.ndarray, both: np.ndarray) -> None:
    for word in range(len(item)):
        both[word] = item[word] & prefix[word]


@njit(inline="always")
def _count_both(item: np.ndarray, prefix: np.ndarray) -> int:
    rows = 0
    for word in range(len(item)):
        rows += popcount(item[word] & prefix[word])
    return rows
