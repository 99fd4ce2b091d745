"""Segments by trying every conjunction. A condition is (column, set of row numbers)."""

from datetime import datetime
from itertools import combinations, product
from math import inf

import polars as pl


def conditions(frame, cuts):
    """For each input column, the distinct sets of rows that one condition on it can select."""
    found = []
    for column in frame:
        values = column.to_list()
        if column.name in cuts:
            lowest, highest = (datetime.min, datetime.max) if column.dtype == pl.Datetime else (-inf, inf)
            edges = [lowest, *cuts[column.name], highest]
            tests = [lambda value, low=low, high=high: low < value <= high for low, high in combinations(edges, 2)]
            found.append((column.name, _selected(values, tests)))
        else:
            found.append((column.name, _selected(values, [own.__eq__ for own in set(values) - {None}])))
        if column.dtype == pl.Datetime:
            for part, period in ((column.dt.hour(), 24), (column.dt.weekday(), 7), (column.dt.month(), 12)):
                runs = [
                    {(first + step) % period for step in range(n)} for first in range(period) for n in range(1, period)
                ]
                found.append((column.name, _selected((part % period).to_list(), [run.__contains__ for run in runs])))
    return found


def _selected(values, tests):
    present = frozenset(row for row, value in enumerate(values) if value is not None)
    sets = {frozenset(row for row in present if test(values[row])) for test in tests}
    return (sets | {present, frozenset(range(len(values))) - present}) - {frozenset(), frozenset(range(len(values)))}


def conjunctions(by_column, max_conditions, required=None):
    """Each as (number of conditions, rows)."""
    return [
        (length, frozenset.intersection(*sets))
        for length in range(1, max_conditions + 1)
        for chosen in combinations(by_column, length)
        if required is None or required in [name for name, _ in chosen]
        for sets in product(*(sets for _, sets in chosen))
    ]


def quality_of(values, weights, size_weight, sign):
    overall = sum(weight * value for weight, value in zip(weights, values, strict=True)) / sum(weights)

    def quality(rows):
        size = sum(weights[row] for row in rows)
        return size and size**size_weight * sign * (sum(weights[row] * values[row] for row in rows) / size - overall)

    return quality
