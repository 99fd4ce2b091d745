"""Sources whose baskets are not in plain columns: a key of several columns, or several items in one cell."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.data.items.values import as_labels
from rulelode.engine.sources import cells
from rulelode.engine.sources.delimited import SEPARATORS, Opening
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.spark import SparkTable
from rulelode.engine.sources.table import Table
from rulelode.messages import UsageError, listing, note

_BETWEEN_KEYS = "\x1f"  # ASCII's unit separator
_BRACKETED = r"(?s)^\s*[\[{](.*)[\]}]\s*$"  # as Python, JSON and PostgreSQL write a list
_QUOTED = """(?s)^(?:'(.*)'|"(.*)")$"""
_AROUND_AN_ITEM = " \"'"
_SAMPLED_ROWS = 1_000

Columns = dict[str, pl.Series]


def with_key(table: Table, names: Sequence[str]) -> tuple[Table, str]:
    """With one more column that stands for several, and its name. It is missing where any of them is."""
    key = " and ".join(names)
    while table.has(key):
        key += "_"
    if isinstance(table, SparkTable):
        return table.with_key(key, names, _BETWEEN_KEYS), key

    def add(columns: Columns) -> Columns:
        labels = (as_labels(columns[name]).alias("") for name in names)
        parts = (cells.without(cells.trimmed(own), ["", *table.plan.missing_value]) for own in labels)
        return {**columns, key: pl.select(pl.concat_str(*map(pl.lit, parts), separator=_BETWEEN_KEYS)).to_series()}

    return replace(_changed(table, key, names, add), column_names=[*table.column_names, key]), key


def key_columns(keys: pl.Series, names: Sequence[str]) -> Columns:
    """The columns behind a key, as text."""
    return keys.str.splitn(_BETWEEN_KEYS, len(names)).struct.rename_fields(names).struct.unnest().to_dict()


def as_one_column(source: Any, reader: Reader, separator: str) -> tuple[Any, Reader]:
    """For a source that is nothing but cells of items: a list or a series, or a file with a header of one name."""
    if isinstance(source, list | tuple) or getattr(source, "ndim", None) == 1 or isinstance(source, pl.Series):
        return {"items": source}, reader
    if (file := reader.text_file(source)) and (sample := Opening.of(file)).separator == separator:
        other = next(each for each in SEPARATORS if each != separator)
        return source, reader.laid_out(separator=other) if len(sample.first) == 1 else reader
    return source, reader


def with_items_split(table: Table, item: str, separator: str, as_lines: bool) -> Table:
    """With a list of items in each of the column's cells, or `as_lines` a row for each item."""
    if table.is_remote:
        raise UsageError("--item-separator does not run on Spark. Make the column an array there first, with split().")

    def split(columns: Columns) -> Columns:
        if columns[item].dtype.is_nested():
            raise UsageError(f"{item!r} holds lists already. Leave out --item-separator.")
        texts = as_labels(columns[item]).alias("")
        inside = texts.str.extract(_BRACKETED)
        # In a written list, a quoted item may hold the separator.
        lists = inside.str.extract_all(_item_pattern(separator)).fill_null(texts.str.split(separator))
        lists = cells.on_text(lists, lambda items: cells.without(_unquoted(cells.trimmed(items)), cells.MISSING))
        if not as_lines:
            return {**columns, item: lists}
        rows = np.arange(len(lists)).repeat(lists.list.len().fill_null(0).clip(1).to_numpy())
        others = {name: column.alias("").gather(rows) for name, column in columns.items() if name != item}
        return {**others, item: lists.explode(empty_as_null=True)}

    return _changed(table, item, [item], split, always=as_lines)


def items_in_sql(column: str, separator: str) -> str:
    """The same list in DuckDB, for cells whose items do not hold the separator."""
    items = f"string_split(trim(CAST({sql.identifier(column)} AS VARCHAR), ' []{{}}'), {sql.text(separator)})"
    return f"list_transform({items}, lambda item: trim(item, {sql.text(_AROUND_AN_ITEM)}))"


def column_with(table: Table, names: Sequence[str], separator: str) -> str:
    """The one column whose first cells hold the separator."""
    first = next(table.batches(names, as_written=names, size=_SAMPLED_ROWS))
    texts = {name: own.alias("") for name, own in first.items() if own.dtype != pl.List and cells.is_text(own)}
    found = [name for name, own in texts.items() if own.cast(pl.String).str.contains(separator, literal=True).any()]
    if len(names) == 1:
        return names[0]
    if len(found) != 1:
        raise UsageError(f"Name the column that --item-separator splits with --item: {listing(found or names)}.")
    note(f"Took the items from {found[0]!r}, the column that holds {separator!r}. --item names another.")
    return found[0]


def _item_pattern(separator: str) -> str:
    other = f"[^{pl.escape_regex(separator.strip() or separator)}]"
    return rf"""\s*(?:'[^']*'|"[^"]*"){other}*|{other}+"""


def _unquoted(items: pl.Series) -> pl.Series:
    return items.str.replace(_QUOTED, "${1}${2}")


def _changed(
    table: Table, made: str, needed: Sequence[str], change: Callable[[Columns], Columns], always: bool = False
) -> Table:
    """`change` gives the column `made` from the cells of those `needed`. It runs if that is asked for, or `always`."""

    def stream(names: Sequence[str], size: int | None) -> Iterator[list[pl.Series]]:
        if made not in names and not always:
            yield from table.stream(names, size)
            return
        read = list(dict.fromkeys([*needed, *(name for name in names if name != made)]))
        for columns in table.stream(read, size):
            changed = change(dict(zip(read, columns, strict=True)))
            yield [changed[name] for name in names]

    return replace(table, stream=stream, typed={*table.typed, made})
