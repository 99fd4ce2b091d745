"""The database file, attached only for as long as one read or one transaction takes."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from rulelode import sql
from rulelode.engine.store.scratch import Connection, reason, registered, scratch
from rulelode.messages import RulelodeError, UsageError, listing, note, progress
from rulelode.sql.schema import FORMAT_VERSION, upgrade_script

BUSY_SECONDS = 30.0
_BUSY_SIGNS = ("could not set lock", "file handle conflict", "used by another process", "already open")


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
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

    @contextmanager
    def reading(self, doing: str) -> Iterator[Connection]:
        """A read-only connection. A file that does not exist reads as an empty database, and is not created."""
        with scratch(doing) as connection:
            if self.path.exists():
                self._attach(connection, read_only=True)
            yield connection

    @contextmanager
    def writing(self, doing: str) -> Iterator[Connection]:
        with scratch(doing) as connection:
            if self.path.exists():  # a file that we must refuse is never opened for writing
                self._attach(connection, read_only=True)
                connection.execute("USE memory; DETACH rulelode")
            self._attach(connection, read_only=False)
            yield connection

    @contextmanager
    def transaction(self, doing: str) -> Iterator[Connection]:
        """All or nothing, with the `lode` schema in place."""
        with self.writing(doing) as connection:
            connection.execute("BEGIN")
            if not has_schema(connection):
                connection.execute(upgrade_script(0))
            yield connection
            connection.execute("COMMIT")

    def relations(self) -> dict[str, str]:
        """The SQL name of each table and view, by the names that a user may call it."""
        if not self.path.exists():
            return {}
        with self.reading(f"read {self.name}") as connection:
            return relations(connection)

    def check_table_name(self, name: str, replace: bool) -> None:
        _check_table_name(name, replace, self.relations())

    def save_table(self, name: str, frame: pl.DataFrame, replace: bool) -> None:
        spellings = [column.lower() for column in frame.columns]
        if len(set(spellings)) < len(spellings):
            clashing = [column for column in frame.columns if spellings.count(column.lower()) > 1]
            raise RulelodeError(f"Columns {listing(clashing)} differ only in case, which SQL ignores. Rename one.")
        with self.transaction(f"write table {name!r}") as connection:
            _check_table_name(name, replace, relations(connection))
            with registered(connection, "rulelode_rows", frame):
                connection.execute(
                    f"CREATE OR REPLACE TABLE rulelode.main.{sql.identifier(name)} AS FROM rulelode_rows"
                )

    def _attach(self, connection: Connection, read_only: bool) -> None:
        attach = f"ATTACH {sql.text(str(self.path))} AS rulelode (TYPE duckdb, READ_ONLY {read_only}); USE rulelode"
        deadline, pause = time.monotonic() + BUSY_SECONDS, 0.02
        while True:
            try:
                connection.execute(attach)
                break
            except duckdb.Error as error:
                if not any(sign in str(error).lower() for sign in _BUSY_SIGNS):
                    raise RulelodeError(f"Cannot open {self.name}: {reason(error)} Check --db.") from None
                if time.monotonic() > deadline:
                    raise RulelodeError(
                        f"{self.name} is in use by another connection. Close it there, or use another --db."
                    ) from None
            progress(f"Waiting for another connection to release {self.name}")
            time.sleep(pause)
            pause = min(pause * 2, 0.5)
        version = (
            connection.sql("SELECT max(version) FROM lode.format").fetchall()[0][0] if has_schema(connection) else None
        )
        if version is None or version == FORMAT_VERSION:
            return
        if version not in range(1, FORMAT_VERSION):
            raise RulelodeError(
                f"{self.name} has format {version}, and this rulelode reads up to format {FORMAT_VERSION}. "
                "Upgrade rulelode."
            )
        if read_only:
            for is_read_only in (False, True):
                connection.execute("USE memory; DETACH rulelode")
                self._attach(connection, is_read_only)
        else:
            connection.execute(f"BEGIN; {upgrade_script(version)} COMMIT")
            note(f"Upgraded {self.name} from format {version} to {FORMAT_VERSION}. Its runs are unchanged.")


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


def _check_table_name(name: str, replace: bool, existing: dict[str, str]) -> None:
    if not name.strip():
        raise UsageError("A table needs a name.")
    if not replace and name.lower() in (known.lower() for known in existing):
        raise RulelodeError(f"Table {name!r} already exists. Add --replace, or choose another name.")
