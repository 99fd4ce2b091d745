from collections import Counter
from functools import cache
from math import log2


def entropy(pairs):
    return -sum(n / len(pairs) * log2(n / len(pairs)) for n in Counter(label for _, label in pairs).values())


def mdl_cuts(pairs):
    """Fayyad and Irani's method on (value, class) pairs."""
    values = sorted({value for value, _ in pairs})
    splits = []
    for low, high in zip(values, values[1:], strict=False):  # noqa: RUF007
        left, right = [p for p in pairs if p[0] <= low], [p for p in pairs if p[0] > low]
        after = (len(left) * entropy(left) + len(right) * entropy(right)) / len(pairs)
        splits.append((round(after, 11), (low + high) / 2, left, right))
    if not splits:
        return []
    after, cut, left, right = min(splits)
    k, k_left, k_right = (len({label for _, label in part}) for part in (pairs, left, right))
    delta = log2(3**k - 2) - (k * entropy(pairs) - k_left * entropy(left) - k_right * entropy(right))
    if entropy(pairs) - after <= (log2(len(pairs) - 1) + delta) / len(pairs):
        return []
    return [*mdl_cuts(left), cut, *mdl_cuts(right)]


def squared_error(values):
    mean = sum(values) / len(values)
    return sum((value - mean) ** 2 for value in values)


def least_squared_error(values, n_clusters):
    """Tries every start of the last cluster."""
    distinct = sorted(set(values))

    @cache
    def best(stop, clusters):
        def error(start):
            return squared_error([value for value in values if distinct[start] <= value <= distinct[stop - 1]])

        if clusters == 1 or stop == 1:
            return error(0)
        return min(best(start, clusters - 1) + error(start) for start in range(1, stop))

    return best(len(distinct), n_clusters)
