"""The database file, attached only for as long as one read or one transaction takes."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import duckdb

from rulelode import sql
from rulelode.engine.runtime import commits
from rulelode.engine.runtime.temporary import TemporaryFile
from rulelode.engine.store.locks import keeping_locks
from rulelode.engine.store.outputs import beside
from rulelode.engine.store.scratch import Connection, reason, scratch
from rulelode.messages import RulelodeError, UsageError, note, progress
from rulelode.sql.schema import FORMAT_VERSION, overlay_script, upgrade_script

BUSY_SECONDS = 10.0
_PATIENCE_AFTER_WORK = 3  # times as long
_BUSY_SIGNS = ("could not set lock", "file handle conflict", "used by another process", "already open")
_STORAGE = "STORAGE_VERSION 'v1.4.0'"  # the oldest DuckDB that can open a new file


class Busy(RulelodeError):
    """Another connection has the file."""


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise UsageError(
                f"A database is named by its file, such as 'rules.duckdb', not by a {type(path).__name__}. "
                "If you have the file open, close that connection first."
            )
        self.name = os.fspath(path)
        if self.name in ("", ":memory:"):
            raise UsageError("The database must be a file, such as rules.duckdb.")
        self.path = Path(path).expanduser().resolve()
        if self.path.name.partition(".")[0].lower() == "lode":
            raise UsageError(
                f"A database cannot be named {self.path.name}: DuckDB would confuse it with the schema 'lode'. "
                "Choose another name, such as rules.duckdb."
            )
        if not self.path.parent.is_dir():
            raise RulelodeError(f"There is no folder {self.path.parent} for the database. Create it, or check --db.")
        self._lease: TemporaryFile | None = None

    @classmethod
    def temporary(cls) -> "Store":
        lease = TemporaryFile(".duckdb")
        lease.path.unlink()
        store = cls(lease.path)
        store._lease = lease
        return store

    @contextmanager
    def reading(self, doing: str) -> Iterator[Connection]:
        """A read-only connection. A file that does not exist reads as an empty database, and is not created."""
        with scratch(doing) as connection:
            if not self.path.exists():
                yield connection
                return
            try:
                if 0 < (version := self._attach(connection, True, BUSY_SECONDS)) < FORMAT_VERSION:
                    connection.execute(overlay_script(version))
                yield connection
            finally:
                with keeping_locks(self.path):
                    connection.close()

    @contextmanager
    def writing(self, doing: str, patience: float = 1) -> Iterator[Connection]:
        with scratch(doing) as connection:
            if self.path.exists():  # a file that we must refuse is never opened for writing
                try:
                    self._attach(connection, True, patience * BUSY_SECONDS)
                finally:
                    with keeping_locks(self.path):
                        connection.execute("USE memory; DETACH DATABASE IF EXISTS rulelode")
            else:
                self._create(connection)
            self._attach(connection, False, patience * BUSY_SECONDS)
            yield connection

    def check_writable(self, check: Callable[[Connection], None]) -> None:
        """Fail before long work, if its result could not be stored."""
        if not os.access(self.path if self.path.exists() else self.path.parent, os.W_OK):
            raise RulelodeError(f"Cannot write to {self.name}: no permission. Choose another --db.")
        with (self.writing if self.path.exists() else self.reading)(f"open {self.name}") as connection:
            check(connection)

    def change(self, doing: str, work: Callable[[Connection], str], rescued: str | None = None) -> None:
        """All or nothing, in today's format. `work` says what it stored.

        If the file stays busy, what is `rescued` goes beside it.
        """
        try:
            with self.writing(doing, _PATIENCE_AFTER_WORK if rescued else 1) as connection:
                connection.execute("BEGIN")
                if (version := format_version(connection)) < FORMAT_VERSION:
                    connection.execute(upgrade_script(version))
                commit_transaction(connection, work(connection))
            if 0 < version < FORMAT_VERSION:
                note(f"Upgraded {self.name} from format {version} to {FORMAT_VERSION}. Its runs are unchanged.")
            return
        except Busy:
            if rescued is None:
                raise
        spares = (self.path.with_name(f"{self.path.stem}-rescued-{number}.duckdb") for number in count(1))
        spare = Store(next(path for path in spares if not path.exists()))
        spare.change(doing, work)
        raise Busy(
            f"{self.name} stayed in use by another connection, so {rescued} was stored in {spare.name} instead. "
            f"Nothing is lost: use it with --db={spare.name!r}."
        )

    def relations(self) -> dict[str, str]:
        """The SQL name of each table and view, by the names that a user may call it."""
        if not self.path.exists():
            return {}
        with self.reading(f"read {self.name}") as connection:
            return relations(connection)

    def relation_named(self, name: str) -> tuple[str, str] | None:
        """Its own spelling, and its SQL name."""
        return next((entry for entry in self.relations().items() if entry[0].lower() == name.lower()), None)

    def _create(self, connection: Connection) -> None:
        """Made aside and then linked in, so that a kill leaves no half-made file, and of two makers one wins."""
        with suppress(OSError), beside(self.path) as draft:  # where there are no links, DuckDB makes it in place
            connection.execute(f"ATTACH {sql.text(str(draft))} AS draft (TYPE duckdb, {_STORAGE}); DETACH draft")
            os.link(draft, self.path)

    def _attach(self, connection: Connection, read_only: bool, seconds: float) -> int:
        """Returns the file's format."""
        options = f"READ_ONLY {read_only}" if self.path.exists() else _STORAGE
        attach = f"ATTACH {sql.text(str(self.path))} AS rulelode (TYPE duckdb, {options}); USE rulelode"
        deadline, pause = time.monotonic() + seconds, 0.02
        while True:
            try:
                connection.execute(attach)
                break
            except duckdb.Error as error:
                if not any(sign in str(error).lower() for sign in _BUSY_SIGNS):
                    raise RulelodeError(f"Cannot open {self.name}: {reason(error)} Check --db.") from None
                if time.monotonic() > deadline:
                    raise Busy(
                        f"{self.name} is in use by another connection. Close it there, or use another --db."
                    ) from None
            progress(f"Waiting for another connection to release {self.name}")
            time.sleep(pause)
            pause = min(pause * 2, 0.25)
        if (version := format_version(connection)) > FORMAT_VERSION:
            raise RulelodeError(
                f"{self.name} has format {version}, and this rulelode reads up to format {FORMAT_VERSION}. "
                "Upgrade rulelode."
            )
        return version


def commit_transaction(connection: Connection, stored: str) -> None:
    def finish() -> str:
        connection.execute("COMMIT")
        return stored

    commits.commit(finish)


def format_version(connection: Connection) -> int:
    """0 for a database with no runs' tables."""
    if not has_schema(connection):
        return 0
    return int(connection.sql("SELECT coalesce(max(version), 0) FROM rulelode.lode.format").fetchall()[0][0])


def has_schema(connection: Connection) -> bool:
    query = "FROM duckdb_tables() WHERE database_name = 'rulelode' AND schema_name = 'lode' AND table_name = 'format'"
    return bool(connection.execute(query).fetchall())


def relations(connection: Connection) -> dict[str, str]:
    query = "SELECT table_schema, table_name FROM information_schema.tables WHERE table_catalog = 'rulelode'"
    found = {}
    for schema, name in connection.execute(query).fetchall():
        quoted = f"rulelode.{sql.identifier(schema)}.{sql.identifier(name)}"
        found[f"{schema}.{name}"] = quoted
        if schema == "main":
            found[name] = quoted
    return found
