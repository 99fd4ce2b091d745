"""Whatever DuckDB can select from, as a `Table`."""

import glob
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import polars as pl

from rulelode import sql
from rulelode.engine.sources.cells import Typing
from rulelode.engine.sources.dialect import current_dialect
from rulelode.engine.sources.table import Table
from rulelode.engine.store.scratch import Connection, fetch, fetch_batches, scratch
from rulelode.messages import RulelodeError


def relation_table(
    name: str,
    relation: str,
    connect: Callable[[], AbstractContextManager[Connection]],
    sql_names: Mapping[str, str] | None = None,
) -> Table:
    """Each read has its own connection, so no lock outlives it. `sql_names` are the columns' names in the relation."""
    if sql_names is None:
        with connect() as connection:
            sql_names = {column: column for column in connection.sql(f"FROM {relation}").columns}

    def stream(names: Sequence[str], size: int | None) -> Iterator[list[pl.Series]]:
        query = f"SELECT {', '.join(sql.identifier(sql_names[column]) for column in names)} FROM {relation}"
        with connect() as connection:
            for frame in [fetch(connection, query)] if size is None else fetch_batches(connection, query, size):
                yield frame.get_columns()

    return Table(name, list(sql_names), stream)


def parquet_table(name: str, paths: Sequence[Path]) -> Table:
    relation = f"read_parquet([{', '.join(map(file_literal, paths))}], union_by_name = true, hive_partitioning = false)"
    return relation_table(name, relation, lambda: scratch(f"read {name}"))


def json_table(name: str, paths: Sequence[Path]) -> Table:
    """JSON Lines, or an array. Types come from every record; a field of several types is read as CSV cells are."""
    scan = f"read_json([{', '.join(map(file_literal, paths))}], hive_partitioning = false"
    scan += ", dateformat = 'iso', timestampformat = 'iso'"
    with scratch(f"read {name}") as connection:
        found = connection.sql(f"FROM {scan}, sample_size = -1, union_by_name = true, map_inference_threshold = -1)")
        types = {
            column: str(kind).replace("JSON", "VARCHAR")
            for column, kind in zip(found.columns, found.types, strict=True)
        }
        mixed = {column for column, kind in zip(found.columns, found.types, strict=True) if str(kind) == "JSON"}
    columns = ", ".join(f"{sql.text(column)}: {sql.text(kind)}" for column, kind in types.items())
    relation = f"{scan}, columns = {{{columns}}}, records = {sql.text(str(list(types) != ['json']).lower())})"
    table = relation_table(name, relation, lambda: scratch(f"read {name}"), {column: column for column in types})
    # DuckDB gives a second spelling of a key a number, and then finds no values under that name.
    for column in types:
        key, _, number = column.rpartition("_")
        is_numbered = number.isdecimal() and key not in types and table.has(key)
        if is_numbered and not any(table.ask([column], lambda batch: next(iter(batch.values())).count())):
            raise RulelodeError(
                f"{name} has the keys {table.find(key)!r} and {key!r}. Spell them alike, or rename one."
            )
    return replace(table, typing=Typing(current_dialect()) if mixed else None, typed=set(types) - mixed)


def file_literal(path: Path) -> str:
    # DuckDB would expand `*` and `[` in a file's own name.
    return sql.text(glob.escape(str(path.resolve())))
