"""A private in-memory DuckDB, and frames passing in and out of it."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import duckdb
import polars as pl

from rulelode.engine.threads import thread_count
from rulelode.messages import RulelodeError

Connection = duckdb.DuckDBPyConnection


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


def fetch(connection: Connection, query: str, parameters: Mapping[str, object] | None = None) -> pl.DataFrame:
    return connection.sql(query, params=parameters).pl()


@contextmanager
def registered(connection: Connection, name: str, frame: pl.DataFrame) -> Iterator[None]:
    connection.register(name, frame)
    yield
    connection.unregister(name)
