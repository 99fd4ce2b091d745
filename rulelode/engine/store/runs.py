"""A run as a set of frames, one for each stored table."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any

import polars as pl

from rulelode import sql
from rulelode.engine.runtime import memory
from rulelode.engine.store.file import Store, has_schema
from rulelode.engine.store.scratch import Connection, execute, fetch, registered
from rulelode.messages import RulelodeError, UsageError, listing, note, progress, suggestion
from rulelode.sql.schema import upgrade_script

RunTables = Mapping[str, pl.DataFrame | Iterable[pl.DataFrame]]  # by name, without `stored_` or the column `run`


def check_run_name(store: Store, name: str | None, replace: bool) -> None:
    """Fail before long work, if its result could not be stored."""
    store.check_writable(lambda connection: _check_name(name, replace, _run_names(connection)))


def save_run(store: Store, tables: RunTables, name: str | None, stem: str, replace: bool, doing: str = "") -> str:
    """Write the run in one transaction. Without a name it gets the first free one of stem_1, stem_2, ..."""

    own = ""

    def write(connection: Connection) -> str:
        nonlocal own
        taken = _run_names(connection)
        if name in taken and not replace:  # taken during the work, which must not be lost for that
            note(f"Another run took the name {name!r} meanwhile, so this one has a number after it.")
        numbered = (f"{name or stem}_{number}" for number in count(1))
        own = name if name and (replace or name not in taken) else next(each for each in numbered if each not in taken)
        if own in taken:
            _delete(connection, own)
        rows = f"SELECT {sql.text(own)} AS run, * FROM rulelode_rows"
        for table, frames in tables.items():
            for batch in [frames] if isinstance(frames, pl.DataFrame) else _in_chunks(frames):
                with registered(connection, "rulelode_rows", batch):
                    execute(connection, f"INSERT INTO lode.stored_{table} BY NAME {rows}")
        return f"run {own!r}"

    progress(f"Writing to {store.name}")
    store.change(doing or f"write to {store.name}", write, rescued="the run")
    return own


def drop_run(store: Store, name: str) -> None:
    def drop(connection: Connection) -> str:
        _delete(connection, name)
        return f"the database without run {name!r}"

    with reading_run(store, name):
        pass
    store.change(f"drop {name!r}", drop)


def names_in(store: Store) -> list[str]:
    with store.reading(f"read {store.name}") as connection:
        return _run_names(connection)


def list_runs(store: Store) -> pl.DataFrame:
    with store.reading(f"read {store.name}") as connection:
        if not has_schema(connection):
            connection.execute(f"USE memory; {upgrade_script(0)}")
        return fetch(connection, "FROM lode.runs ORDER BY created_at, run")


@contextmanager
def reading_run(store: Store, name: str, doing: str | None = None) -> Iterator[Connection]:
    """A read-only connection to a store that has the run."""
    if not store.path.exists():
        raise RulelodeError(f"No run {name!r}: there is no database {store.name}. Check --db.")
    with store.reading(doing or f"read run {name!r}") as connection:
        known = _run_names(connection)
        if name not in known:
            hint = suggestion(name, known, f"It has {listing(known)}." if known else "It has no runs yet.")
            raise RulelodeError(f"No run {name!r} in {store.name}. {hint}")
        yield connection


def stored(connection: Connection, name: str, table: str, by_id: bool = True) -> pl.DataFrame:
    """In the order of its first column after `run`, or else as it was written."""
    query = f"SELECT * EXCLUDE (run) FROM lode.stored_{table} WHERE run = {sql.text(name)}"
    return fetch(connection, query + " ORDER BY 1" * by_id)


def chosen(view: str, name: str, where: str | None) -> str:
    """A FROM clause for a run's rows in a view. `where` is the user's own SQL, and cannot reach other runs."""
    view = sql.identifier(view)
    return f"FROM (FROM lode.{view} WHERE run = {sql.text(name)}) AS {view} WHERE ({where or 'true'}\n)"


def ordering(order_by: str | None, key: str) -> str:
    """An ORDER BY clause: the user's own SQL, if any, and then `key` for ties."""
    return f"ORDER BY {order_by}\n, {key}" if order_by else f"ORDER BY {key}"


def _in_chunks(frames: Iterable[pl.DataFrame]) -> Iterator[Any]:
    """Several frames as one Arrow table, whose chunks DuckDB's threads compress side by side."""
    import pyarrow as pa

    chunks = []
    for frame in frames:
        chunks.append(frame.to_arrow())
        if sum(map(len, chunks)) >= memory.batch_rows(frame.width):
            yield pa.concat_tables(chunks, promote_options="permissive")
            chunks = []
    if chunks:
        yield pa.concat_tables(chunks, promote_options="permissive")


def _run_names(connection: Connection) -> list[str]:
    if not has_schema(connection):
        return []
    return [name for (name,) in connection.execute("SELECT run FROM lode.stored_runs ORDER BY run").fetchall()]


def _check_name(name: str | None, replace: bool, taken: Collection[str]) -> None:
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise UsageError(f"--name must be some text, not {name!r}.")
    if name in taken and not replace:
        raise RulelodeError(f"Run {name!r} already exists. Add --replace=True, or choose another --name.")


def _delete(connection: Connection, name: str) -> None:
    query = "SELECT table_name FROM duckdb_tables() WHERE schema_name = 'lode' AND starts_with(table_name, 'stored_')"
    for (table,) in connection.execute(query).fetchall():
        execute(connection, f"DELETE FROM lode.{sql.identifier(table)} WHERE run = ?", name)
