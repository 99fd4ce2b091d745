"""A Spark DataFrame as a `Table` whose rows stay on the cluster."""

import os
import pickle
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.runtime.spark_partitions import (
    Keyed,
    SparkPartitions,
    mapped,
    n_cores,
    raised,
    reporting_spark_errors,
)
from rulelode.engine.runtime.threads import thread_limit
from rulelode.engine.sources import parquet
from rulelode.engine.sources.hive import key_and_value, partitions_of
from rulelode.engine.sources.precedent import Precedent
from rulelode.engine.sources.table import Answer, Batch, Table, require_same_columns, unmarked
from rulelode.messages import RulelodeError, UsageError

_FILES_IN_ORDER = 500  # more would make Spark's plan too large


@dataclass(frozen=True)
class SparkTable(Table):
    frame: Any = None  # with its columns named by position, since Spark reads dots and case in names
    is_remote: ClassVar[bool] = True

    @classmethod
    def of(cls, frame: Any, name: str = "the Spark data") -> "SparkTable":
        def stream(_names: Sequence[str], _size: int | None) -> Iterator[list[pl.Series]]:
            raise UsageError(f"This runs on one machine, and {name} is on Spark. Pass a file or a local frame.")

        return cls(name, list(frame.columns), stream, frame=frame.toDF(*map(_place, range(len(frame.columns)))))

    def head(self, names: Sequence[str], n_rows: int) -> dict[str, pl.Series]:
        """The first rows. For none, the schema is enough, and no job runs."""
        from pyspark.sql.pandas.types import to_arrow_schema

        own, frame = self._chosen(names)
        with reporting_spark_errors():
            rows = (
                frame.limit(n_rows).toArrow() if n_rows else to_arrow_schema(frame.schema, timezone="UTC").empty_table()
            )
            return _local(self, own, [rows]).read(names)

    def map(
        self, names: Sequence[str], question: Callable[[Batch], Answer], as_written: Collection[str] = ()
    ) -> Iterator[Answer]:
        """A partition's answers at a time, so that many need not fit here."""
        answers = self._each_batch(names, lambda batch: (None, question(batch))).localCheckpoint(eager=False)
        with reporting_spark_errors():
            if not answers.count():  # which computes them, on all executors at once
                yield question(self.head(names, 0))
            for row in answers.select("answer").toLocalIterator(prefetchPartitions=True):
                yield raised(pickle.loads(row[0]))

    def parts(
        self,
        names: Sequence[str],
        make: Callable[[Batch], Any],
        outline: Callable[[Any], Answer],
        as_written: Collection[str] = (),
    ) -> tuple[Partitions, Iterable[Answer]]:
        def work(batch: Batch) -> tuple[Any, Answer]:
            part = make(batch)
            return part, outline(part)

        session = self.frame.sparkSession
        with reporting_spark_errors():
            parts, outlines = SparkPartitions.of(self._each_batch(names, work).coalesce(n_cores(session)))
            if outlines:
                return parts, outlines
            only = (0, *work(self.head(names, 0)))
            return SparkPartitions.of(mapped(session.range(1, numPartitions=1), lambda _: [only]))

    def mapped(self, names: Sequence[str], make: Callable[[Batch], pl.DataFrame]) -> Any:
        """A Spark DataFrame of what is made of each batch."""
        from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

        own, frame = self._chosen(names)
        plain = replace(self, frame=None)
        size = self.batch_rows(names)
        schema = from_arrow_schema(_as_arrow(make(self.head(names, 0))).schema, prefer_timestamp_ntz=True)

        def run(batches: Iterable[Any]) -> Iterator[Any]:
            with thread_limit(1):
                for batch in _batches(plain, own, names, batches, size):
                    yield from _as_arrow(make(batch)).cast(to_arrow_schema(schema, timezone="UTC")).to_batches()

        return frame.mapInArrow(run, schema)

    def as_lists(self, key: str, names: Sequence[str]) -> "SparkTable":
        """One row for each value of `key`, with the distinct values of the other columns as lists."""
        from pyspark.sql.functions import collect_set

        _, frame = self._chosen([key, *names])
        grouped = frame.groupBy(frame.columns[0]).agg(*map(collect_set, frame.columns[1:]))
        return replace(self, column_names=[key, *names], frame=grouped.toDF(*map(_place, range(len(names) + 1))))

    def with_key(self, key: str, names: Sequence[str], separator: str) -> "SparkTable":
        """With one more column: the texts of some others, joined. It is missing where any of them is."""
        from pyspark.sql.functions import concat, lit, nullif, trim

        texts = (
            nullif(trim(self.frame[_place(self.column_names.index(name))].cast("string")), lit("")) for name in names
        )
        joined = reduce(lambda left, right: concat(left, lit(separator), right), texts)
        frame = self.frame.withColumn(_place(len(self.column_names)), joined)
        return replace(self, column_names=[*self.column_names, key], frame=frame)

    def _chosen(self, names: Sequence[str]) -> tuple[list[str], Any]:
        if self.plan.merge_case and not (self.precedent and self.precedent.columns):
            raise UsageError("--merge-case=True does not run on Spark. Change the case there first, with lower().")
        own = list(dict.fromkeys(self.find_all(map(unmarked, names))))
        return own, self.frame.select(*(_place(self.column_names.index(name)) for name in own))

    def _each_batch(self, names: Sequence[str], work: Callable[[Batch], tuple[Any, Any]]) -> Any:
        own, frame = self._chosen(names)
        plain = replace(self, frame=None)
        size = self.batch_rows(names)

        def run(batches: Iterable[Any]) -> Iterator[Keyed]:
            from pyspark import TaskContext

            # Coalescing runs several partitions in one task, so each row has said which it is from. The rows of a
            # small frame that was made on the driver all say 0, and only their tasks tell them apart.
            task = TaskContext.get().partitionId()
            for partition, own_batches in groupby(_by_partition(batches), key=itemgetter(0)):
                found = _batches(plain, own, names, map(itemgetter(1), own_batches), size)
                yield from ((partition << 40 | task << 20 | number, *work(batch)) for number, batch in enumerate(found))

        from pyspark.sql.functions import spark_partition_id

        return mapped(frame.withColumn("partition", spark_partition_id()), run)


@dataclass(frozen=True)
class Cluster:
    master: str | None = None  # by default, Spark's own setting

    def read_parquet(self, name: str, paths: Sequence[Path], precedent: Precedent | None) -> SparkTable:
        """Files here are read in name order. Any other path, such as one on HDFS, is Spark's to find."""
        session = _session(self.master)
        with reporting_spark_errors():
            if not paths:
                return SparkTable.of(session.read.parquet(name), name)
            require_same_columns({str(path): parquet.column_names(path) for path in paths})
            reader, partitions = session.read, partitions_of(name, paths, precedent)
            if partitions:  # Spark makes columns of the folders below this one
                first = next(
                    each
                    for each in reversed(paths[0].parents)
                    if "=" in each.name and key_and_value(each.name)[0] in partitions
                )
                reader = reader.option("basePath", f"file://{first.parent.resolve().as_posix()}")
            places = list(map(_uri, paths))
            # The type of a partition column comes from all its values, so those files are read together.
            is_together = partitions or len(places) > _FILES_IN_ORDER
            frames = [reader.parquet(*places)] if is_together else map(reader.parquet, places)
            return SparkTable.of(reduce(lambda one, other: one.unionByName(other), frames), name)


def _uri(path: Path) -> str:
    return "file://" + "".join(f"\\{letter}" if letter in "*?[]{}" else letter for letter in path.resolve().as_posix())


def _session(master: str | None) -> Any:
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise RulelodeError("Spark needs an extra. In the clone, run: pip install '.[spark]'") from None
    if active := SparkSession.getActiveSession():
        if master not in (None, running := active.conf.get("spark.master"), active.conf.get("spark.remote", None)):
            raise UsageError(f"Spark is already running on {running}. Leave out --master, or stop it.")
        return active
    if master and master.startswith("sc://"):  # Spark Connect, whose client needs no Java
        with reporting_spark_errors():
            return SparkSession.builder.remote(master).getOrCreate()
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        raise RulelodeError(
            "Spark needs Java 17 or newer. Install it (on Debian: apt install default-jre-headless), or set JAVA_HOME."
        )
    builder = (
        SparkSession.builder.appName("rulelode")
        .config("spark.ui.showConsoleProgress", False)
        .config("spark.log.level", "ERROR")
    )
    if (master or "local").startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.config(map={"spark.driver.host": "127.0.0.1", "spark.ui.enabled": False})
    with reporting_spark_errors():
        return (builder.master(master) if master else builder).getOrCreate()


def _place(number: int) -> str:
    return f"c{number}"


def _by_partition(batches: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        start = 0
        for size, partition in pl.Series(batch["partition"]).rle().struct.unnest().rows():
            yield partition, batch.slice(start, size).drop_columns("partition")
            start += size


def _local(table: Table, own: list[str], batches: Iterable[Any]) -> Table:
    def stream(wanted: Sequence[str], _size: int | None) -> Iterator[list[pl.Series]]:
        return ([pl.Series(batch.column(own.index(name))) for name in wanted] for batch in batches)

    return Table(table.name, own, stream, plan=table.plan, precedent=table.precedent)


def _batches(table: Table, own: list[str], names: Sequence[str], batches: Iterable[Any], size: int) -> Iterator[Batch]:
    batches = iter(batches)
    first = next(batches, None)
    return iter(()) if first is None else _local(table, own, chain([first], batches)).batches(names, size=size)


def _as_arrow(frame: pl.DataFrame) -> Any:
    """In the types that Spark has."""
    plain = {pl.UInt32: pl.Int64, pl.Enum: pl.String}
    columns = [c.cast(pl.List(pl.String)) if c.dtype == pl.List and c.dtype.inner == pl.Enum else c for c in frame]  # type: ignore[attr-defined]
    return pl.DataFrame([c.cast(plain.get(c.dtype.base_type(), c.dtype)) for c in columns]).to_arrow(
        compat_level=pl.CompatLevel.oldest()
    )
