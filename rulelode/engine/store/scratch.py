"""A private in-memory DuckDB, and frames passing in and out of it."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import polars as pl

from rulelode import sql
from rulelode.engine.threads import thread_count
from rulelode.messages import RulelodeError

Connection = duckdb.DuckDBPyConnection

_BATCH_ROWS = 500_000
_FOREIGN_TYPE = re.compile(r"(?!ENUM).*\b(INTERVAL|BIT|BIGNUM|UNION|VARIANT|GEOMETRY|TIME WITH TIME ZONE)\b")


@contextmanager
def scratch(doing: str) -> Iterator[Connection]:
    """A connection whose errors come out as "Cannot <doing>: <DuckDB's reason>"."""
    with tempfile.TemporaryDirectory(prefix="rulelode-") as spill:
        config: dict[str, Any] = {
            "threads": thread_count(),
            "temp_directory": spill,
            "autoinstall_known_extensions": False,  # nothing touches the network unasked
            "python_enable_replacements": False,  # a mistyped table must not resolve to a Python variable
        }
        try:
            with duckdb.connect(config=config) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield connection
        except duckdb.InterruptException:
            raise KeyboardInterrupt from None
        except duckdb.Error as error:
            raise RulelodeError(f"Cannot {doing}: {reason(error)}") from None


def reason(error: duckdb.Error) -> str:
    """DuckDB's message on one line, without its echo of the statement or its advice about its own options."""
    message = re.split(r"\n\s*(?:LINE \d+:|Possible (?:fixes|Solution)|The search space)", str(error))[0]
    return " ".join(re.sub(r"^[\w ]*Error: ", "", message).split())


def fetch(connection: Connection, query: str) -> pl.DataFrame:
    """The result as a frame. A type that Polars lacks comes as text."""
    relation = connection.sql(query)
    types = [str(column_type) for column_type in relation.types]
    if any(map(_FOREIGN_TYPE.match, types)):
        columns = [
            f"CAST(#{number} AS VARCHAR) AS {sql.identifier(name)}" if _FOREIGN_TYPE.match(kind) else f"#{number}"
            for number, (name, kind) in enumerate(zip(relation.columns, types, strict=True), start=1)
        ]
        relation = relation.project(", ".join(columns))
    frame: pl.DataFrame = relation.pl()
    for position, kind in enumerate(types):
        if kind == "HUGEINT":  # what sum() gives, which would otherwise be a decimal
            with suppress(pl.exceptions.InvalidOperationError):
                frame.replace_column(position, frame.to_series(position).cast(pl.Int64))
    return frame


def fetch_batches(connection: Connection, query: str) -> Iterator[pl.DataFrame]:
    try:
        for batch in connection.sql(query).to_arrow_reader(_BATCH_ROWS):
            yield pl.DataFrame(batch)
    except OSError as error:  # how Arrow passes DuckDB's errors on
        raise duckdb.IOException(str(error)) from None


@contextmanager
def registered(connection: Connection, name: str, frame: Any) -> Iterator[None]:
    connection.register(name, frame)
    yield
    connection.unregister(name)
