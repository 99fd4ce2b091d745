"""The user's own tables, which change only when they ask."""

import json
from collections.abc import Iterable
from contextlib import nullcontext

import polars as pl

from rulelode import sql
from rulelode.engine.runtime.partitions import peeked
from rulelode.engine.store.file import Store, relations
from rulelode.engine.store.outputs import staged
from rulelode.engine.store.scratch import Connection, execute, registered
from rulelode.messages import RulelodeError, UsageError, listing


def check_table_name(store: Store, name: str, replace: bool, source: str | None = None) -> None:
    """`source` is the job's input, which may be a view of the table."""

    def check(connection: Connection) -> None:
        _check_name(connection, name, replace)
        known = {own.lower(): relation for own, relation in relations(connection).items()}
        if source and source.lower() in known and name.lower() in known:
            plan = connection.execute(f"EXPLAIN (FORMAT json) FROM {known[source.lower()]}").fetchall()[0][1]
            if known[source.lower()] == known[name.lower()] or name.lower() in _scanned(json.loads(plan)):
                raise RulelodeError(f"Table {name!r} is the input, and is never overwritten. Choose another --into.")

    store.check_writable(check)


def save_table(store: Store, name: str, frames: Iterable[pl.DataFrame], replace: bool) -> None:
    """Several frames wait in a temporary file, so that the database is held only while they are copied."""
    only, frames = peeked(map(_with_distinct_names, frames))
    waiting = staged(frames) if only is None else None

    def create(connection: Connection) -> str:
        _check_name(connection, name, replace)
        rows = "rulelode_rows" if waiting is None else f"read_parquet({sql.text(str(waiting.path))})"
        with nullcontext() if only is None else registered(connection, "rulelode_rows", only):
            execute(connection, f"CREATE OR REPLACE TABLE rulelode.main.{sql.identifier(name)} AS FROM {rows}")
        return f"table {name!r}"

    store.change(f"write table {name!r}", create, rescued="the table")


def _with_distinct_names(frame: pl.DataFrame) -> pl.DataFrame:
    spellings = [column.lower() for column in frame.columns]
    if len(set(spellings)) < len(spellings):
        clashing = [column for column in frame.columns if spellings.count(column.lower()) > 1]
        raise RulelodeError(f"Columns {listing(clashing)} differ only in case, which SQL ignores. Rename one.")
    return frame


def _check_name(connection: Connection, name: str, replace: bool) -> None:
    if not name.strip():
        raise UsageError("A table needs a name.")
    if not replace and name.lower() in (known.lower() for known in relations(connection)):
        raise RulelodeError(f"Table {name!r} already exists. Add --replace=True, or choose another name.")


def _scanned(steps: list[dict]) -> set[str]:
    """The tables that a query plan reads."""
    own = {
        step.get("extra_info", {}).get("Table", "").lower().removeprefix("rulelode.main.").strip('"') for step in steps
    }
    return own.union(*(_scanned(step["children"]) for step in steps))
