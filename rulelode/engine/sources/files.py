"""Files and SQL relations as a `Table`."""

import csv
import glob
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import polars as pl

from rulelode import sql
from rulelode.engine.sources import basket_files
from rulelode.engine.sources.table import Table
from rulelode.engine.sources.text import PARQUET_SUFFIXES, SEPARATORS, format_of, opened
from rulelode.engine.store.scratch import Connection, fetch, fetch_batches, scratch
from rulelode.messages import RulelodeError, listing, note


def matching_files(source: str) -> list[Path]:
    """The file of that name, or else the files that the glob matches."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    return sorted(Path(found) for found in glob.glob(str(path), recursive=True) if Path(found).is_file())  # noqa: PTH207


def file_table(name: str, paths: Sequence[Path], ragged: bool | None) -> Table:
    """`ragged` says whether delimited text has a basket on each line. None looks at the file."""
    for path in paths:
        if path.stat().st_size == 0:
            raise RulelodeError(f"{path} is empty.")
    suffix = format_of(paths[0])
    if suffix in basket_files.SPACED_SUFFIXES:
        return basket_files.spaced_table(name, paths, last_is_class=suffix == ".num")
    if suffix in PARQUET_SUFFIXES:
        files = ", ".join(map(_literal, paths))
        relation = f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"
        return relation_table(name, relation, lambda: scratch(f"read {name}"))
    if ragged is None and (ragged := basket_files.looks_ragged(paths[0])):
        note(f"Read {name} as one basket a line, with no header. --layout table reads it as a table.")
    return basket_files.ragged_table(name, paths) if ragged else _delimited_table(name, paths)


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

    def query(names: Sequence[str]) -> str:
        return f"SELECT {', '.join(sql.identifier(sql_names[column]) for column in names)} FROM {relation}"

    def named(frame: pl.DataFrame, names: Sequence[str]) -> list[pl.Series]:
        return [column.alias(own_name) for column, own_name in zip(frame, names, strict=True)]

    def read(names: Sequence[str]) -> list[pl.Series]:
        with connect() as connection:
            return named(fetch(connection, query(names)), names)

    def stream(names: Sequence[str]) -> Iterator[list[pl.Series]]:
        with connect() as connection:
            yield from (named(frame, names) for frame in fetch_batches(connection, query(names)))

    return Table(name, list(sql_names), read, stream)


def _literal(path: Path) -> str:
    # DuckDB would expand `*` and `[` in a file's own name.
    return sql.text(glob.escape(str(path.resolve())))


def _delimited_table(name: str, paths: Sequence[Path]) -> Table:
    headers = [_header(path) for path in paths]
    # Columns go by number, since SQL would confuse names that differ only in case.
    sql_names = {column: f"c{number}" for number, column in enumerate(headers[0][1])}
    scans = []
    for path, (separator, names) in zip(paths, headers, strict=True):
        if differing := set(names) ^ set(sql_names):
            raise RulelodeError(f"{path} and {paths[0]} differ in the columns {listing(sorted(differing))}.")
        columns = ", ".join(f"{sql_names[column]}: 'VARCHAR'" for column in names)
        scans.append(sql.statement("read_csv", file=_literal(path), columns=columns, separator=sql.text(separator)))
    table = relation_table(name, f"({' UNION ALL BY NAME '.join(scans)})", lambda: scratch(f"read {name}"), sql_names)
    return replace(table, column_names=headers[0][1], is_text=True)


def _header(path: Path) -> tuple[str, list[str]]:
    """The separator that splits the first line into the most names, and those names."""
    splits = {}
    with opened(path) as file:
        for separator in SEPARATORS:
            file.seek(0)
            splits[separator] = next(csv.reader(file, delimiter=separator), [])
    separator = max(splits, key=lambda separator: len(splits[separator]))
    return separator, [name.strip() or f"column{number}" for number, name in enumerate(splits[separator])]
