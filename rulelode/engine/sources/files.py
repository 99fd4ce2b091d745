"""CSV, Parquet and LUCS-KDD files as a `Table`."""

import csv
import glob
import gzip
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

import polars as pl

from rulelode import sql
from rulelode.engine.sources import cells
from rulelode.engine.sources.frames import frame_table
from rulelode.engine.sources.table import Table
from rulelode.engine.store.scratch import Connection, fetch, scratch
from rulelode.messages import RulelodeError, counted, listing

SEPARATORS = ",\t;|"


def matching_files(source: str) -> list[Path]:
    """The file of that name, or else the files that the glob matches."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    return sorted(Path(found) for found in glob.glob(str(path), recursive=True) if Path(found).is_file())  # noqa: PTH207


def file_table(name: str, paths: Sequence[Path]) -> Table:
    for path in paths:
        if path.stat().st_size == 0:
            raise RulelodeError(f"{path} is empty.")
    suffix = paths[0].suffix.lower()
    if suffix == ".num":
        return _lucs_table(name, paths)
    if suffix in (".parquet", ".pq"):
        files = ", ".join(map(_literal, paths))
        relation = f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"
        return relation_table(name, relation, lambda: scratch(f"read {name}"))
    return _delimited_table(name, paths)


def _literal(path: Path) -> str:
    # DuckDB would expand `*` and `[` in a file's own name.
    return sql.text(glob.escape(str(path.resolve())))


def _delimited_table(name: str, paths: Sequence[Path]) -> Table:
    headers = [_header(path) for path in paths]
    scans = []
    for path, (separator, names) in zip(paths, headers, strict=True):
        if differing := set(names) ^ set(headers[0][1]):
            raise RulelodeError(f"{path} and {paths[0]} differ in the columns {listing(sorted(differing))}.")
        columns = ", ".join(f"c{headers[0][1].index(column)}: 'VARCHAR'" for column in names)
        scans.append(sql.statement("read_csv", file=_literal(path), columns=columns, separator=sql.text(separator)))
    column_names = headers[0][1]

    def read(names: Sequence[str]) -> list[pl.Series]:
        # Columns go by number, since SQL would confuse names that differ only in case.
        numbers = {column: number for number, column in enumerate(column_names)}
        wanted = ", ".join(f"c{numbers[column]}" for column in names)
        with scratch(f"read {name}") as connection:
            frame = fetch(connection, f"SELECT {wanted} FROM ({' UNION ALL BY NAME '.join(scans)})")
        return [column.alias(own_name) for column, own_name in zip(frame, names, strict=True)]

    return Table(name, column_names, read, is_text=True)


def _header(path: Path) -> tuple[str, list[str]]:
    """The separator that splits the first line into the most names, and those names."""
    splits = {}
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(
            path, "rt", encoding="utf-8-sig", newline=""
        ) as file:
            for separator in SEPARATORS:
                file.seek(0)
                splits[separator] = next(csv.reader(file, delimiter=separator), [])
    except UnicodeDecodeError:
        raise RulelodeError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8 CSV, or as Parquet.") from None
    except (csv.Error, OSError, EOFError) as error:
        raise RulelodeError(f"Cannot read {path}: {error}.") from None
    separator = max(splits, key=lambda separator: len(splits[separator]))
    return separator, [name.strip() or f"column{number}" for number, name in enumerate(splits[separator])]


def relation_table(name: str, relation: str, connect: Callable[[], AbstractContextManager[Connection]]) -> Table:
    """A table over a SQL relation. Each read has its own connection, so no lock outlives it."""
    with connect() as connection:
        column_names = connection.sql(f"FROM {relation}").columns

    def read(names: Sequence[str]) -> list[pl.Series]:
        with connect() as connection:
            query = f"SELECT {', '.join(map(sql.identifier, names))} FROM {relation}"
            return fetch(connection, query).get_columns()

    return Table(name, column_names, read)


def _lucs_table(name: str, paths: Sequence[Path]) -> Table:
    """One record a line: the basket `items`, then `class`."""
    try:
        lines = [line for path in paths for line in path.read_text(encoding="utf-8-sig").splitlines()]
    except UnicodeDecodeError:
        raise RulelodeError(f"Cannot read {name}: it is not UTF-8 text.") from None
    records = pl.Series(lines, dtype=pl.String).str.extract_all(r"[^\s\x1a]+")
    records = records.filter(records.list.len() > 0)
    if records.is_empty():
        raise RulelodeError(f"{name} has {counted(len(lines), 'blank line')} and no record.")
    if cells.typed(records.explode()).dtype == pl.Int64:
        records = records.cast(pl.List(pl.Int64))
    columns = {"items": records.list.eval(pl.element().head(pl.len() - 1)), "class": records.list.last()}
    return replace(frame_table(columns), name=name, default_target="class")
