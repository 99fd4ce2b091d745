"""Explaining a change, with or without a database."""

import re
from dataclasses import replace
from typing import Any

import polars as pl

from rulelode.api.jobs import job
from rulelode.api.keywords import function_of
from rulelode.engine.changes.sides import AFTER, BEFORE, SIDE, split_by
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.reading import DatasetReader
from rulelode.engine.sources import derived
from rulelode.engine.sources.frames import Sparse, basket_source
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.table import Table
from rulelode.messages import UsageError, flag, folded, note
from rulelode.options.commands import ExplainChange
from rulelode.options.declaring import checked, values_of
from rulelode.options.groups import BasketLayout, Binning

_FOR_TABLES = {"target", "weight", "cuts", "categorical", "holdout"}


@function_of(ExplainChange)
def explain_change(arguments: ExplainChange) -> pl.DataFrame:
    """Why a mean, sum or ratio moved: a few segments and then everything else, whose contributions add up to it.

    With no target, the kinds of row that became commoner or rarer; for baskets, the items and rules that changed.

    >>> june = {"shop": ["north", "south"] * 200, "sales": [10, 10] * 200}
    >>> july = {"shop": ["north", "south"] * 200, "sales": [10, 16] * 200}
    >>> explain_change(june, july, target="sales", measure="sum").select("antecedent", "contribution").rows()
    [(['shop=south'], 1200.0), ([], 0.0)]
    """
    with job(arguments) as reader:
        return explained(arguments, reader)[2]


def explained(arguments: ExplainChange, reader: Reader) -> tuple[str, dict[str, Any], pl.DataFrame]:
    """The sources' names, the change as a whole, and its rows."""
    sources = [arguments.before] if arguments.split else [arguments.before, arguments.after]
    layout = {name: value for name, value in values_of(arguments, BasketLayout).items() if value}
    is_baskets = bool(layout) and layout != {"layout": "table"}
    if not (arguments.target or layout == {"layout": "table"}):
        sources = [basket_source(own, arguments.ignore) for own in sources]
        is_baskets = is_baskets or _holds_baskets(sources[0], arguments, reader)
    if is_baskets:
        return _of_baskets(sources, arguments, reader, layout)
    from rulelode.engine.changes import tables

    opened = list(map(reader.open, sources))
    for side, table in zip((BEFORE, AFTER), opened, strict=False):
        named = table if len(opened) == 1 else replace(table, name=f"{table.name} ({side})")
        named.find_all(filter(None, (arguments.target, arguments.per, arguments.weight)))
    if not (arguments.target or layout):
        note("Took each row as one case. For baskets, give --basket and --item, or --layout.")
    if arguments.split:
        table = split_by(opened[0], arguments.split, opened[0].find_all(arguments.categorical))
    else:
        sides = dict(zip((BEFORE, AFTER), opened, strict=True))
        table = derived.stacked(sides, SIDE, arguments.categorical, arguments.ignore)
        arguments.ignore = [
            own for own in arguments.ignore if table.has(own) or not any(each.has(own) for each in opened)
        ]
    return table.name, *tables.explain(table, arguments)


def _holds_baskets(source: Any, arguments: ExplainChange, reader: Reader) -> bool:
    """Whether it has one column of lists, or only flags."""
    if isinstance(source, Sparse):
        return True
    table = reader.open(source, ragged=None)
    if len(table.column_names) == 1:
        return next(table.batches(table.column_names, size=1))[table.column_names[0]].dtype.is_nested()
    aside = {*map(folded, arguments.ignore), *map(folded, _split_columns(table, arguments))}
    names = [name for name in table.column_names if folded(name) not in aside]
    if not names or arguments.given & _FOR_TABLES:
        return False
    return all(all(map(_is_flags, batch.values())) for batch in table.batches(names))


def _is_flags(column: pl.Series) -> bool:
    return column.dtype == pl.Boolean or (column.dtype.is_integer() and bool(column.alias("").is_in([0, 1]).all()))


def _split_columns(table: Table, arguments: ExplainChange) -> list[str]:
    """Those that --split names, which are no items."""
    condition = re.sub("'[^']*'", "", arguments.split or "")
    return [name for name in table.column_names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", condition, re.I)]


def _of_baskets(
    sources: list[Any], arguments: ExplainChange, reader: Reader, layout: dict[str, Any]
) -> tuple[str, dict[str, Any], pl.DataFrame]:
    from rulelode.engine.changes import baskets

    for name in sorted(arguments.given & _FOR_TABLES):
        raise UsageError(f"{flag(name)} is for tables. Baskets are compared by how many hold each item.")
    ignore = list(arguments.ignore)
    if arguments.split:
        table = reader.open(sources[0])
        ignore += [] if arguments.item or arguments.basket else _split_columns(table, arguments)
        as_written = table.find_all([*arguments.basket, *filter(None, [arguments.item])])
        sources = [split_by(table, arguments.split, as_written, side) for side in (BEFORE, AFTER)]
    reading = checked(DatasetReader(ignore=ignore, **layout))
    before, after = (reading.read(source, reader, Binning(bins="quantile")) for source in sources)
    if not (isinstance(before, Transactions) and isinstance(after, Transactions)):
        raise UsageError("Cannot tell where the items are in both sources. Say so with --basket, --item or --layout.")
    names = " and ".join(dict.fromkeys((before.origin.name, after.origin.name)))
    return names, *baskets.explain(before, after, arguments, reader.plan.merge_case)
