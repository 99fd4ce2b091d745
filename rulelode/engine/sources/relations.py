"""Whatever DuckDB can select from, as a `Table`."""

import glob
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from rulelode import sql
from rulelode.engine.sources.table import Table
from rulelode.engine.store.scratch import Connection, execute, fetch, fetch_batches

_EXACT_TYPES = ("BIGINT", "DECIMAL(38, 0)")


def relation_table(
    name: str,
    relation: str,
    connect: Callable[[], AbstractContextManager[Connection]],
    sql_names: Mapping[str, str] | None = None,
) -> Table:
    """Each read has its own connection, so no lock outlives it. `sql_names` are the columns' names in the relation."""
    wide: Collection[str] = ()
    if sql_names is None:
        with connect() as connection:
            found = connection.sql(f"FROM {relation}")
            sql_names = {column: column for column in found.columns}
            wide = {
                column for column, kind in zip(found.columns, found.types, strict=True) if "HUGEINT" in kind.id.upper()
            }

    def stream(names: Sequence[str], size: int | None) -> Iterator[list[pl.Series]]:
        with connect() as connection:
            types = _whole_number_types(connection, relation, [name for name in names if name in wide])
            columns = (
                f"CAST({own} AS {types[name]}) AS {own}" if name in types else own
                for name, own in ((name, sql.identifier(sql_names[name])) for name in names)
            )
            query = f"SELECT {', '.join(columns)} FROM {relation}"
            for frame in [fetch(connection, query)] if size is None else fetch_batches(connection, query, size):
                yield frame.get_columns()

    return Table(name, list(sql_names), stream)


def _whole_number_types(connection: Connection, relation: str, names: Sequence[str]) -> dict[str, str]:
    """For columns of 128-bit integers, the narrowest type that holds every value exactly."""
    if not names:
        return {}
    tests = (
        f"bool_and(TRY_CAST({name} AS {kind}) IS NOT NULL OR {name} IS NULL) IS NOT false"
        for name in map(sql.identifier, names)
        for kind in _EXACT_TYPES
    )
    fits = iter(execute(connection, f"SELECT {', '.join(tests)} FROM {relation}")[0])
    return {name: next(iter([kind for kind in _EXACT_TYPES if next(fits)]), "VARCHAR") for name in names}


def file_literal(path: Path) -> str:
    # DuckDB would expand `*` and `[` in a file's own name.
    return sql.text(glob.escape(str(path.resolve())))
