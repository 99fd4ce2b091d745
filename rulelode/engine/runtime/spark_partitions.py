"""Partitions that stay on a Spark cluster, each pickled in one row of a checkpointed DataFrame.

Keep them out of reference cycles. Spark Connect frees a checkpoint with a remote call, which can deadlock if the
garbage collector makes it in the middle of another.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from typing import Any

from rulelode.engine.runtime.partitions import Answer, New, Part, Partitions
from rulelode.engine.runtime.threads import thread_limit
from rulelode.messages import RulelodeError, quietly

Keyed = tuple[int, Any, Any]  # a key, a part and an answer
_MOST_CORES = 100_000


class SparkPartitions(Partitions[Part]):
    is_remote = True

    def __init__(self, frame: Any, keys: list[int]) -> None:
        self._frame, self._keys = frame, keys
        self.n_slots = n_cores(frame.sparkSession)

    @classmethod
    def of(cls, frame: Any) -> tuple["SparkPartitions", list[Any]]:
        """From the result of `mapped`. It is computed once, by the job that brings back the answers."""
        kept = frame.localCheckpoint(eager=False)
        found = answers_in(kept)
        return cls(kept.select("key", "part"), list(found)), list(found.values())

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Part]:
        with reporting_spark_errors():
            for row in self._frame.repartitionByRange(len(self), "key").sortWithinPartitions("key").toLocalIterator():
                yield pickle.loads(row["part"])

    def map(self, question: Callable[[Part], Answer]) -> Iterator[Answer]:
        asked = mapped(self._frame, lambda batches: ((key, None, question(part)) for key, part in _parts_in(batches)))
        return iter(answers_in(asked).values())

    def map_partitions(
        self, work: Callable[[int, Part], tuple[New, Answer]], merge: Callable[[Answer, Answer], Answer] | None = None
    ) -> tuple[Partitions[New], list[Answer]]:
        numbers = {key: number for number, key in enumerate(self._keys)}
        made, answers = self.of(
            mapped(self._frame, lambda batches: ((key, *work(numbers[key], part)) for key, part in _parts_in(batches)))
        )
        return made, [reduce(merge, answers)] if merge else answers

    def shuffle(
        self, split: Callable[[Part], Iterable[New]], work: Callable[[int, Iterable[New]], Answer], n_groups: int
    ) -> Iterator[Answer]:
        def pieces(batches: Iterable[Any]) -> Iterator[Keyed]:
            return ((group, piece, None) for _, part in _parts_in(batches) for group, piece in enumerate(split(part)))

        def answer(batches: Iterable[Any]) -> Iterator[Keyed]:
            if found := list(_parts_in(batches)):
                yield found[0][0], None, work(found[0][0], [piece for _, piece in found])

        split_up = mapped(self._frame, pieces)
        grouped = split_up.repartitionById(n_groups, split_up["key"].cast("int"))
        return iter(answers_in(mapped(grouped, answer)).values())


@lru_cache(maxsize=1)
def n_cores(session: Any) -> int:
    """Spark Connect has no `sparkContext` to ask, but a range gets a partition for each core."""
    from pyspark.sql.functions import max as greatest
    from pyspark.sql.functions import spark_partition_id

    with reporting_spark_errors():
        partitions = session.range(_MOST_CORES).select(spark_partition_id().alias("id"))
        return int(partitions.select(greatest("id")).first()[0]) + 1


def mapped(frame: Any, work: Callable[[Iterable[Any]], Iterable[Keyed]]) -> Any:
    """Run `work` on each partition's Arrow batches. A fault in the input comes back as an answer, to be raised here."""

    def run(batches: Iterable[Any]) -> Iterator[Any]:
        import pyarrow as pa

        def row(key: int, *values: Any) -> Any:
            pickled = (pa.array([pickle.dumps(value, protocol=5)], pa.binary()) for value in values)
            return pa.RecordBatch.from_arrays([pa.array([key], pa.int64()), *pickled], ["key", "part", "answer"])

        try:
            with thread_limit(1), quietly():  # Spark gives each task one core
                yield from (row(*keyed) for keyed in work(batches))
        except RulelodeError as error:
            yield row(-1, None, error)

    return frame.mapInArrow(run, "key long, part binary, answer binary")


def answers_in(frame: Any) -> dict[int, Any]:
    """By key, in order."""
    with reporting_spark_errors():
        rows = frame.select("key", "answer").toArrow().sort_by("key")
    return {key.as_py(): raised(pickle.loads(answer.as_buffer())) for key, answer in zip(*rows.columns, strict=True)}


def raised(answer: Any) -> Any:
    if isinstance(answer, RulelodeError):
        raise answer
    return answer


@contextmanager
def reporting_spark_errors() -> Iterator[None]:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        yield
    except (PySparkException, Py4JError) as error:
        if "No module named" in str(error):
            raise RulelodeError(
                "Spark's executors lack rulelode or a library of it. Install it in their Python."
            ) from None
        lines = [
            line.strip() for line in str(error).splitlines() if line.strip() and not line.strip().startswith("at ")
        ]
        raise RulelodeError(f"Spark failed: {' '.join(lines[:2] + lines[2:][-1:])[:600]}") from error


def _parts_in(batches: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    for batch in batches:
        for key, part in zip(batch["key"], batch["part"], strict=True):
            yield key.as_py(), pickle.loads(part.as_buffer())
