"""A private in-memory DuckDB, and frames passing in and out of it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import duckdb
import polars as pl

from rulelode import forks, sql
from rulelode.engine.runtime import memory, temporary
from rulelode.engine.runtime.threads import aside, thread_count
from rulelode.messages import RulelodeError

Connection = duckdb.DuckDBPyConnection
Result = TypeVar("Result")

_LEAST_MEMORY = 125_000_000
_FOREIGN_TYPE = re.compile(r"(?!ENUM).*\b(INTERVAL|BIT|BIGNUM|UNION|VARIANT|GEOMETRY|TIME WITH TIME ZONE)\b")


@contextmanager
def scratch(doing: str) -> Iterator[Connection]:
    """A connection whose errors come out as "Cannot <doing>: <DuckDB's reason>"."""
    forks.require_threads()
    with temporary.reporting_a_full_disk():
        folder = temporary.Folder()
    with folder as spill:
        config: dict[str, Any] = {
            "threads": thread_count(),
            "memory_limit": f"{int(max(_LEAST_MEMORY, memory.share(memory.DATABASE_SHARE)))}B",
            "temp_directory": str(spill),
            "autoinstall_known_extensions": False,  # nothing touches the network unasked
            "python_enable_replacements": False,  # a mistyped table must not resolve to a Python variable
        }
        try:
            with duckdb.connect(config=config) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield connection
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.OutOfMemoryException:
            raise RulelodeError(
                f"Cannot {doing} within {memory.spelt(memory.limit())} of memory. Raise --memory-limit."
            ) from None
        except RuntimeError as error:
            raise KeyboardInterrupt if "interrupted" in str(error) else error from None
        except duckdb.Error as error:
            raise RulelodeError(f"Cannot {doing}: {reason(error)}") from None


def reason(error: duckdb.Error) -> str:
    """DuckDB's message on one line, without its echo of the statement or its advice about its own options."""
    message = re.split(r"\n\s*(?:LINE \d+:|Possible (?:fixes|Solution)|The search space)", str(error))[0]
    return " ".join(re.sub(r"^[\w ]*Error: ", "", message).split())


def heeding(connection: Connection, work: Callable[[], Result]) -> Result:
    """For any call that may be long. DuckDB can wait for its own threads without hearing Ctrl-C, so the call runs on
    another thread, and this one stays free to stop it.
    """
    return aside(work, on_exit=connection.interrupt)


def execute(connection: Connection, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
    return heeding(connection, lambda: connection.execute(statement, parameters).fetchall())


def fetch(connection: Connection, query: str) -> pl.DataFrame:
    """The result as a frame."""

    def run() -> tuple[pl.DataFrame, list[str]]:
        relation, types = _readable(connection, query)
        return relation.pl(), types

    frame, types = heeding(connection, run)
    for position, kind in enumerate(types):
        if kind in ("HUGEINT", "UHUGEINT"):  # what sum() gives, which would otherwise be a decimal
            with suppress(pl.exceptions.InvalidOperationError):
                frame.replace_column(position, frame.to_series(position).cast(pl.Int64))
    return frame


def fetch_batches(connection: Connection, query: str, size: int) -> Iterator[pl.DataFrame]:
    """At least one frame, with the result's columns."""
    relation, _ = heeding(connection, partial(_readable, connection, query))
    is_empty = True
    try:
        frames = map(pl.DataFrame, heeding(connection, partial(relation.to_arrow_reader, size)))
        while (frame := heeding(connection, partial(next, frames, None))) is not None:
            is_empty = False
            yield frame
    except OSError as error:  # how Arrow passes DuckDB's errors on
        raise duckdb.IOException(str(error)) from None
    if is_empty:
        yield fetch(connection, query)


def queried(doing: str, frames: Iterable[pl.DataFrame], query: Callable[[], str], size: int) -> Iterator[pl.DataFrame]:
    """For grouping or sorting more rows than memory holds: DuckDB spills them.

    The frames become the table `given`. `query` is asked for its text once they all have.
    """
    with scratch(doing) as connection:
        for number, frame in enumerate(frames):
            with registered(connection, "batch", frame):
                execute(connection, "INSERT INTO given FROM batch" if number else "CREATE TABLE given AS FROM batch")
        yield from fetch_batches(connection, query(), size)


def _readable(connection: Connection, query: str) -> tuple[duckdb.DuckDBPyRelation, list[str]]:
    """A type that Polars lacks comes as text."""
    relation = connection.sql(query)
    types = [str(column_type) for column_type in relation.types]
    if any(map(_FOREIGN_TYPE.match, types)):
        columns = [
            f"CAST(#{number} AS VARCHAR) AS {sql.identifier(name)}" if _FOREIGN_TYPE.match(kind) else f"#{number}"
            for number, (name, kind) in enumerate(zip(relation.columns, types, strict=True), start=1)
        ]
        relation = relation.project(", ".join(columns))
    return relation, types


@contextmanager
def registered(connection: Connection, name: str, frame: Any) -> Iterator[None]:
    connection.register(name, frame)
    yield
    connection.unregister(name)
