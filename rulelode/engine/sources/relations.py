"""Whatever DuckDB can select from, as a `Table`."""

import glob
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from rulelode import sql
from rulelode.engine.sources.table import Table
from rulelode.engine.store.scratch import Connection, fetch, fetch_batches, scratch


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


def file_literal(path: Path) -> str:
    # DuckDB would expand `*` and `[` in a file's own name.
    return sql.text(glob.escape(str(path.resolve())))
