"""An item as a label for people, and as a SQL condition on the source table."""

import numpy as np

from rulelode import sql
from rulelode.engine.data.items.columns import Column, Item


def label(column: Column, item: Item, gap: str = "") -> str:
    """
    >>> label(Column("age", "number", "integer"), Item(0, "range", (), 30.5, 41.5))
    '30.5<age<=41.5'
    """
    name = column.name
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
    if item.upper is None:
        return f"{name} is not missing" if item.lower is None else f"{name}{gap}>{gap}{bound(column, item.lower)}"
    below = f"{name}{gap}<={gap}{bound(column, item.upper)}"
    return below if item.lower is None else f"{bound(column, item.lower)}{gap}<{gap}{below}"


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
    if item.values:
        if len(item.values) > 1:
            return f"{name} {item.operator.upper()} ({values})"
        return f"{name} {'=' if item.operator == 'in' else '<>'} {values}"
    bounds = [(">", item.lower), ("<=", item.upper)]
    tests = [f"{name} {sign} {_literal(column, cut)}" for sign, cut in bounds if cut is not None]
    return " AND ".join(tests) or f"{name} IS NOT NULL"


def _literal(column: Column, cut: float) -> str:
    if column.kind == "number":
        return sql.double(cut)
    moment = _moment(cut)
    return f"TIMESTAMPTZ '{moment}+00'" if column.value_type == "timestamptz" else f"TIMESTAMP '{moment}'"


def _moment(microseconds: float) -> str:
    return str(np.datetime64(int(microseconds), "us")).replace("T", " ").removesuffix(".000000")
