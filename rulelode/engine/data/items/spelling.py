"""An item as a label for people, and as a SQL condition on the source table."""

import math

import numpy as np

from rulelode import sql
from rulelode.engine.data.items import calendar, round_cuts
from rulelode.engine.data.items.columns import Column, Item


def label(column: Column, item: Item, gap: str = "") -> str:
    """
    >>> label(Column("age", "number", "integer"), Item(0, "range", (), 30.5, 41.5))
    '30.5<age<=41.5'
    >>> label(Column("at", "hour", "timestamp"), Item(0, "in", ("22", "23", "0")))
    'hour(at) in 22..0'
    """
    name, zone = column.name, ", UTC" * (column.value_type == "timestamptz")
    if column.is_calendar and item.values:
        name = f"{column.kind}({name}{zone})"
        if item.operator == "in" and len(item.values) > 1 and calendar.is_run(item.values, column.kind):
            return f"{name} in {item.values[0]}..{item.values[-1]}"
    if item.operator == "missing":
        return f"{name} is missing"
    if column.kind == "basket":
        return item.values[0] if item.operator == "in" else f"not {item.values[0]}"
    if item.operator != "range":
        if not item.values:
            return f"{name} is present"
        listed = f"in {{{', '.join(item.values)}}}" if len(item.values) > 1 else item.values[0]
        if item.operator == "not in" and column.has_missing:  # != alone would seem to hold for missing values too
            return f"{name} is present and not {listed}"
        if len(item.values) > 1:
            return f"{name} {'not ' * (item.operator == 'not in')}{listed}"
        return f"{name}{'=' if item.operator == 'in' else '!='}{item.values[0]}"
    return _range_label(column, item, gap)


def _range_label(column: Column, item: Item, gap: str) -> str:
    name, tests = column.name, comparisons(column, item)
    if len(tests) < 2:
        return "".join(f"{name}{gap}{sign}{gap}{bound(column, value)}" for sign, value in tests) or f"{name} is present"
    (above, low), (below, high) = tests
    if column.value_type == "integer" and (above, below) != (">", "<="):
        first, last = math.floor(item.lower or 0) + 1, math.floor(item.upper or 0)
        if first == last:
            return f"{name}={first}"
    return gap.join([bound(column, low), above.replace(">", "<"), name, below, bound(column, high)])


def comparisons(column: Column, item: Item) -> list[tuple[str, float]]:
    """A range as a sign and a value for each of its bounds."""
    tests = []
    for cut, sign, at_round in ((item.lower, ">", ">="), (item.upper, "<=", "<")):
        if cut is not None:
            start = round_cuts.opening(cut, column.kind)
            tests.append((sign, cut) if start is None else (at_round, start))
    return tests


def bound(column: Column, cut: float) -> str:
    """A cut in full, so that a label can be checked by hand."""
    if column.kind == "number":
        return repr(cut).removesuffix(".0")
    return _moment(cut).removesuffix(" 00:00:00")


def condition(column: Column, item: Item) -> str:
    """True for exactly the rows that meet the item."""
    name = sql.identifier(column.name)
    values = ", ".join(map(sql.text, item.values))
    if column.kind == "basket":
        contains = f"list_contains({name}, {values})"
        return contains if item.operator == "in" else f"NOT coalesce({contains}, false)"
    if column.kind == "number" or (column.value_type == "float" and not item.values):
        name = f"nullif(TRY_CAST({name} AS DOUBLE), 'NaN')"  # DuckDB sorts NaN above every number; to us it is missing
    if item.operator == "missing":
        return f"{name} IS NULL"
    if column.is_calendar and item.values:
        moment = (
            f"timezone('UTC', CAST({name} AS TIMESTAMPTZ))"
            if column.value_type == "timestamptz"
            else f"CAST({name} AS TIMESTAMP)"
        )
        name = f"{column.kind.replace('weekday', 'isodow')}({moment})"
        values = ", ".join(map(str, calendar.numbers_of(item.values, column.kind)))
    if item.values:
        if len(item.values) > 1:
            return f"{name} {item.operator.upper()} ({values})"
        return f"{name} {'=' if item.operator == 'in' else '<>'} {values}"
    tests = [f"{name} {sign} {_literal(column, value)}" for sign, value in comparisons(column, item)]
    return " AND ".join(tests) or f"{name} IS NOT NULL"


def _literal(column: Column, cut: float) -> str:
    if column.kind == "number":
        return sql.double(cut)
    moment = _moment(cut)
    return f"TIMESTAMPTZ '{moment}+00'" if column.value_type == "timestamptz" else f"TIMESTAMP '{moment}'"


def _moment(microseconds: float) -> str:
    return str(np.datetime64(int(microseconds), "us")).replace("T", " ").removesuffix(".000000")
