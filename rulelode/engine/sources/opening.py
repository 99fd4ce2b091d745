"""From whatever the user names as a source to a `Table`. Every command reads through here."""

import glob
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import IO, Any

from rulelode.engine.sources import arff, basket_files, basket_signs, records, relations, spark, workbooks
from rulelode.engine.sources.delimited import delimited_table
from rulelode.engine.sources.dialect import current_dialect
from rulelode.engine.sources.frames import frame_table, is_spark
from rulelode.engine.sources.table import Table, joined
from rulelode.engine.sources.text import format_of
from rulelode.engine.store.file import Store
from rulelode.engine.temporary import TemporaryFile
from rulelode.messages import RulelodeError, UsageError, note, progress, suggestion

PARQUET_SUFFIXES = (".parquet", ".pq")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_SIGNATURES = {b"\x1f\x8b": ".gz", b"PAR1": ".parquet", b"PK\x03\x04": ".xlsx", b"{": ".jsonl"}


def open_source(source: Any, store: Store | None = None, ragged: bool | None = False) -> Table:
    """A file or glob, else a table or view in the store, else data in memory.

    `ragged` says whether delimited text has a basket on each line. None looks at the file.
    """
    return replace(_table(source, store, ragged), dialect=current_dialect())


def _table(source: Any, store: Store | None, ragged: bool | None) -> Table:
    if is_spark(source) or spark.is_wanted():
        return _spark_table(source)
    if not isinstance(source, str | os.PathLike):
        return frame_table(source)
    name = os.fspath(source)
    progress(f"Reading {name}")
    if paths := matching_files(name):
        return _file_table("standard input" if name == "-" else name, paths, ragged)
    if store and (known := store.relation_named(name)):
        return relations.relation_table(*known, lambda: store.reading(f"read {name}"))
    path = Path(name).expanduser()
    if path.is_dir():
        raise RulelodeError(f"{name} is a folder. Name a file, or a glob such as '{path / '*.parquet'}'.")
    neighbours = {entry.name: str(entry) for entry in path.parent.iterdir()} if path.parent.is_dir() else {}
    hint = suggestion(name, store.relations() if store else ())
    hint = hint or suggestion(path.name, neighbours, "Check the name and the folder.")
    raise RulelodeError(f"No file {'or table ' if store else ''}{name!r}. {hint}")


def matching_files(source: str) -> list[Path]:
    """The file of that name, or else the files that the glob matches. `-` is standard input."""
    path = Path(source).expanduser()
    if source == "-":
        return [_spooled(sys.stdin.buffer).path]
    if path.is_fifo():
        return [_spooled_pipe(path).path]
    if path.is_file():
        return [path]
    return sorted(Path(found) for found in glob.glob(str(path), recursive=True) if Path(found).is_file())  # noqa: PTH207


def is_delimited(path: Path) -> bool:
    return format_of(path) not in (*PARQUET_SUFFIXES, *_JSON_SUFFIXES, *workbooks.SUFFIXES, ".arff", ".dat", ".num")


def _spark_table(source: Any) -> Table:
    if is_spark(source):
        return spark.SparkTable.of(source)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
    paths = matching_files(name) if name else []
    if (
        not (Path(name).is_dir() or "://" in name or paths)
        or not name
        or any(format_of(path) not in PARQUET_SUFFIXES for path in paths)
    ):
        raise UsageError(
            f"--engine spark reads Parquet files or a Spark DataFrame, and {name or 'the data'} is neither."
        )
    return spark.spark_parquet(name, paths)


def _file_table(name: str, paths: Sequence[Path], ragged: bool | None) -> Table:
    dialect = current_dialect()
    suffix = format_of(paths[0])
    names = [name] if len(paths) == 1 else list(map(str, paths))
    for path, own in zip(paths, names, strict=True):
        if path.stat().st_size == 0:
            raise RulelodeError(f"{own} is empty.")
        if format_of(path) != suffix and not (is_delimited(path) and is_delimited(paths[0])):
            raise RulelodeError(f"{own} and {names[0]} are of different formats. Narrow the glob.")
    if dialect.sheet is not None and suffix not in workbooks.SUFFIXES:
        raise UsageError(f"--sheet is for workbooks, and {name} is not one.")
    if suffix in PARQUET_SUFFIXES:
        return relations.parquet_table(name, paths)
    if suffix in _JSON_SUFFIXES:
        return records.json_table(name, paths)
    read = workbooks.sheet_table if suffix in workbooks.SUFFIXES else delimited_table
    if suffix not in workbooks.SUFFIXES and (suffix == ".arff" or arff.is_arff(paths[0], names[0])):
        read = arff.arff_table
    elif suffix in (".dat", ".num") and not (dialect.separator or dialect.columns):
        return basket_files.spaced_table(name, paths, last_is_class=suffix == ".num")
    elif read is delimited_table:
        if (
            ragged is None
            and not (dialect.columns or dialect.header)
            and (ragged := basket_signs.looks_ragged(paths[0], name))
        ):
            note(f"Read {name} as one basket a line, with no header. --layout table reads it as a table.")
        if ragged:
            return basket_files.ragged_table(name, paths)
    return joined(name, list(map(read, paths, names)))


@cache
def _spooled(stream: IO[bytes]) -> TemporaryFile:
    """A pipe gives its bytes once, and a job may need several passes. Its first bytes stand in for a suffix."""
    if stream.isatty():
        raise UsageError("- reads standard input, and nothing is piped to it.")
    start = stream.read(4)
    copy = TemporaryFile(next((suffix for signature, suffix in _SIGNATURES.items() if start.startswith(signature)), ""))
    with copy.writing() as file:
        file.write(start)
        shutil.copyfileobj(stream, file)
    return copy


@cache
def _spooled_pipe(path: Path) -> TemporaryFile:
    with path.open("rb") as stream:
        return _spooled(stream)
