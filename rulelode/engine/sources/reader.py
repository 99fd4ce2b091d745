"""From whatever the user names as a source to a `Table`. Every command reads through here."""

import glob
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from rulelode.engine.runtime.temporary import TemporaryFile
from rulelode.engine.sources import arff, basket_files, basket_signs, parquet, records, relations, spark, workbooks
from rulelode.engine.sources.delimited import delimited_table
from rulelode.engine.sources.frames import frame_table, is_spark
from rulelode.engine.sources.hive import partitions_of
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.precedent import Precedent, mark_for
from rulelode.engine.sources.table import Table, joined, with_constants
from rulelode.engine.sources.text import SourceFile, format_of
from rulelode.engine.store.file import Store
from rulelode.messages import RulelodeError, UsageError, flag, note, progress, suggestion

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_SIGNATURES = {b"\x1f\x8b": ".gz", b"PAR1": ".parquet", b"PK\x03\x04": ".xlsx", b"{": ".jsonl"}


@dataclass(frozen=True)
class Reader:
    """Opens the sources of one job."""

    plan: ReadPlan = field(default_factory=ReadPlan)
    store: Store | None = None
    cluster: spark.Cluster | None = None  # where files are to be read by Spark
    precedent: Precedent | None = None
    # Shared with the readers that are made from this one.
    _pipes: dict[str, TemporaryFile] = field(default_factory=dict)
    _opened: list[Table] = field(default_factory=list)

    def following(self, precedent: Precedent) -> "Reader":
        """One that reads values as an earlier run did, unless this job's options say otherwise."""
        return replace(self, plan=precedent.joined_to(self.plan), precedent=precedent)

    def laid_out(self, **layout: Any) -> "Reader":
        """With these choices of where the cells are, unless this job's options say otherwise."""
        return replace(self, plan=self.plan.laid_out_as(ReadPlan(**layout)))

    def text_file(self, source: Any) -> SourceFile | None:
        """The first, if the source is delimited text."""
        return next((file for file in self.files(source)[:1] if is_delimited(file.path)), None)

    def open(self, source: Any, ragged: bool | None = False) -> Table:
        """A file or glob, else a table or view in the store, else a folder, else data in memory.

        `ragged` says whether delimited text has a basket on each line. None looks at the file.
        """
        table = self._table(source, ragged)
        numeric = table.find_all(self.plan.numeric)
        categories = [name for name in table.categories if name not in numeric]
        self._opened[:] = [replace(table, precedent=self.precedent, categories=categories)]
        return self._opened[0]

    def worked_out(self) -> ReadPlan:
        """How the latest source was read."""
        return self._opened[0].worked_out() if self._opened else self.plan

    def files(self, source: Any) -> list[SourceFile]:
        """Those that it names, if any. A pipe gives its bytes once, and a job may need several passes."""
        if not isinstance(source, str | os.PathLike):
            return []
        name = os.fspath(source)
        if name == "-" or Path(name).expanduser().is_fifo():
            self._pipes[name] = self._pipes.get(name) or _spooled(name)
            paths, name = [self._pipes[name].path], "standard input" if name == "-" else name
        elif self.store and Path(name).is_dir() and self.store.relation_named(name):
            paths = []
        else:
            paths = matching_files(name)
        return [SourceFile(path, name if len(paths) == 1 else str(path), self.plan, self.precedent) for path in paths]

    def _table(self, source: Any, ragged: bool | None) -> Table:
        if isinstance(source, Table):  # made from others, which have been read by the plan
            return source
        if is_spark(source):
            return self._typed(spark.SparkTable.of(source))
        if self.cluster:
            return self._typed(self._on_spark(source, self.cluster))
        if not isinstance(source, str | os.PathLike):
            return self._typed(frame_table(source, lambda name: mark_for(name, self.plan, self.precedent)))
        name = os.fspath(source)
        progress(f"Reading {name}")
        if files := self.files(name):
            return self._file_table(files[0].name if len(files) == 1 else name, files, ragged)
        if (store := self.store) and (known := store.relation_named(name)):
            return self._typed(relations.relation_table(*known, lambda: store.reading(f"read {name}")))
        path = Path(name).expanduser()
        if path.is_dir():
            raise RulelodeError(
                f"{name} is a folder with no Parquet files. Name a file, or a glob such as '{path / '*.csv'}'."
            )
        neighbours = {entry.name: str(entry) for entry in path.parent.iterdir()} if path.parent.is_dir() else {}
        hint = suggestion(name, store.relations() if store else ())
        hint = hint or suggestion(path.name, neighbours, "Check the name and the folder.")
        raise RulelodeError(f"No file {'or table ' if store else ''}{name!r}. {hint}")

    def _typed(self, table: Table, used: str | None = None) -> Table:
        """For a source that has its own columns, to which the options for finding them do not apply."""
        if given := [flag(name) for name in self.plan.stated_layout if name != used]:
            note(f"{' and '.join(given)} had no effect: {table.name} says for itself where its columns are.")
        return replace(table, plan=self.plan)

    def _on_spark(self, source: Any, cluster: spark.Cluster) -> Table:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else ""
        paths = matching_files(name) if name else []
        if (
            not (Path(name).is_dir() or "://" in name or paths)
            or not name
            or any(format_of(path) not in parquet.SUFFIXES for path in paths)
        ):
            raise UsageError(
                f"--engine=spark reads Parquet files or a Spark DataFrame, and {name or 'the data'} is neither."
            )
        return cluster.read_parquet(name, paths, self.precedent)

    def _file_table(self, name: str, files: Sequence[SourceFile], ragged: bool | None) -> Table:
        plan, first, suffix = self.plan, files[0], format_of(files[0].path)
        for file in files:
            if file.path.stat().st_size == 0:
                raise RulelodeError(f"{file.name} is empty.")
            if format_of(file.path) != suffix and not (is_delimited(file.path) and is_delimited(first.path)):
                raise RulelodeError(f"{file.name} and {first.name} are of different formats. Narrow the glob.")
        if plan.sheet is not None and suffix not in workbooks.SUFFIXES:
            raise UsageError(f"--sheet is for workbooks, and {name} is not one.")
        if suffix in parquet.SUFFIXES:
            return self._typed(parquet.parquet_table(name, files))
        if suffix in _JSON_SUFFIXES:
            return self._typed(records.json_table(name, files))
        if suffix in workbooks.SUFFIXES:
            return _joined_files(name, files, list(map(workbooks.sheet_table, files)))
        if suffix == ".arff" or arff.is_arff(first):
            return self._typed(joined(name, list(map(arff.arff_table, files))), used="encoding")
        if basket_files.is_spmf(first) or (suffix in (".dat", ".num") and not (plan.separator or plan.columns)):
            return basket_files.spaced_table(name, files, last_is_class=suffix == ".num")
        if ragged is None and not (plan.columns or plan.header) and (ragged := basket_signs.looks_ragged(first)):
            note(f"Read {name} as one basket a line, with no header. --layout=table reads it as a table.")
        if ragged:
            return basket_files.ragged_table(name, files)
        return _joined_files(name, files, list(map(delimited_table, files)))


def matching_files(source: str) -> list[Path]:
    """The file of that name, the Parquet files in that folder, or else the files that the glob matches."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    if source and path.is_dir():
        return parquet.files_in(path)
    return sorted(Path(found) for found in glob.glob(str(path), recursive=True) if Path(found).is_file())  # noqa: PTH207


def is_delimited(path: Path) -> bool:
    return format_of(path) not in (*parquet.SUFFIXES, *_JSON_SUFFIXES, *workbooks.SUFFIXES, ".arff", ".dat", ".num")


def _joined_files(name: str, files: Sequence[SourceFile], tables: Sequence[Table]) -> Table:
    """With the columns that their folders' names hold."""
    if partitions := partitions_of(name, [file.path for file in files], files[0].precedent, tables[0].has):
        tables = [
            with_constants(table, {key: values[place] for key, values in partitions.items()})
            for place, table in enumerate(tables)
        ]
    return joined(name, tables)


def _spooled(name: str) -> TemporaryFile:
    if name != "-":
        with Path(name).expanduser().open("rb") as stream:
            return _copied(stream)
    if sys.stdin.isatty():
        raise UsageError("- reads standard input, and nothing is piped to it.")
    return _copied(sys.stdin.buffer)


def _copied(stream: IO[bytes]) -> TemporaryFile:
    """Its first bytes stand in for a suffix."""
    start = stream.read(4)
    copy = TemporaryFile(next((suffix for signature, suffix in _SIGNATURES.items() if start.startswith(signature)), ""))
    with copy.writing() as file:
        file.write(start)
        shutil.copyfileobj(stream, file)
    return copy
