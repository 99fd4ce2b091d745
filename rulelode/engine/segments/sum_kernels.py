"""Summing the rows of given conjunctions."""

import numpy as np

from rulelode.engine.runtime.compiling import kernel
from rulelode.engine.runtime.intrinsics import popcount


@kernel
def sum_rows(
    bits: np.ndarray, segments: np.ndarray, values: np.ndarray, weights: np.ndarray, centre: float, sums: np.ndarray
) -> None:
    """The fields of `Sums` for each segment: of its rows that an earlier one has too, and of those that are new.

    bits: uint64 [items + 1, words], the last of all rows; segments: int32 [n, longest], padded with -1;
    values and weights: float64 [rows]; sums: float64 [n, 2, 6].
    """
    left, matching = bits[-1].copy(), bits[-1].copy()
    for segment in range(len(segments)):
        for word in range(len(left)):
            matching[word] = bits[-1, word]
            for item in segments[segment]:
                matching[word] &= bits[item, word]
        for is_new in range(2):
            rows = weight = squared_weights = total = squares = positives = 0.0
            for word in range(len(left)):
                own = matching[word] & (left[word] if is_new else ~left[word])
                while own:
                    below = own - np.uint64(1)
                    row = 64 * word + np.int64(popcount(below & ~own))
                    own &= below
                    heft, offset = weights[row], values[row] - centre
                    rows, weight, squared_weights = rows + 1, weight + heft, squared_weights + heft * heft
                    total, squares = total + heft * offset, squares + heft * offset * offset
                    positives += heft * max(values[row], 0.0)
            for field, own_sum in enumerate((rows, weight, squared_weights, total, squares, positives)):
                sums[segment, is_new, field] = own_sum
        for word in range(len(left)):
            left[word] &= ~matching[word]
