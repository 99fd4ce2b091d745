"""CSV, Parquet and LUCS-KDD files as a `Table`."""

import glob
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
from rulelode.messages import RulelodeError, counted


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
    # DuckDB would expand `*` and `[` in a file's own name.
    files = "[" + ", ".join(sql.text(glob.escape(str(path.resolve()))) for path in paths) + "]"
    if suffix in (".parquet", ".pq"):
        relation = f"read_parquet({files}, union_by_name = true, hive_partitioning = false)"
        return relation_table(name, relation, lambda: scratch(f"read {name}"))
    relation = sql.statement("read_csv", files=files)
    return replace(relation_table(name, relation, lambda: scratch(f"read {name}")), is_text=True)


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
    columns = {"items": records.list.head(records.list.len() - 1), "class": records.list.last()}
    return replace(frame_table(columns), name=name, default_target="class")
