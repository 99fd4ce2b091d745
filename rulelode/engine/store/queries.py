"""The user's own SQL."""

import re
from collections.abc import Sequence

import duckdb
import polars as pl

from rulelode.engine.store.file import Store, commit_transaction
from rulelode.engine.store.plain import with_infinite_dates_as_text
from rulelode.engine.store.scratch import Connection, fetch
from rulelode.messages import RulelodeError, UsageError

# A PIVOT starts by creating a temporary type. Any other CREATE fails on the read-only connection.
_READING_STATEMENTS = {getattr(duckdb.StatementType, kind) for kind in ("SELECT", "EXPLAIN", "CREATE", "MULTI")}


def run_query(store: Store, query: str, write: bool) -> pl.DataFrame:
    if not write and not store.path.exists():
        raise RulelodeError(f"There is no database {store.name}. Check --db, or store something first.")
    with (store.writing if write else store.reading)("run the query") as connection:
        statements = connection.extract_statements(query)
        if not statements:
            raise UsageError("The query is empty.")
        refusal = RulelodeError("Only queries run without --write=True. Add it to change the database or write a file.")
        if not write and not {statement.type for statement in statements} <= _READING_STATEMENTS:
            raise refusal
        try:
            if not write:
                connection.execute("BEGIN TRANSACTION READ ONLY")  # for the tables that are shown from memory too
            return with_infinite_dates_as_text(
                _all_or_nothing(connection, statements) if write else fetch(connection, query)
            )
        except duckdb.Error as error:
            if "single attached database" in str(error):
                raise RulelodeError(
                    "The script writes to two databases, which one transaction cannot. Nothing was changed. "
                    "Put BEGIN and COMMIT around the statements for each."
                ) from None
            raise refusal if "read-only mode" in str(error) else error from None


def _all_or_nothing(connection: Connection, statements: Sequence[duckdb.Statement]) -> pl.DataFrame:
    """In one transaction, unless the script has its own."""
    texts = [statement.query for statement in statements]
    controls = [each.query for each in statements if each.type == duckdb.StatementType.TRANSACTION]
    if controls:
        if re.match("begin|start", _uncommented(controls[-1]), re.I):
            raise UsageError("The script begins a transaction, and never ends it. Add COMMIT.")
        return fetch(connection, "\n;".join(texts))
    # A checkpoint cannot run inside a transaction, and closing the file makes one anyway.
    texts = [text for text in texts if not re.match(r"(force\s+)?checkpoint\b", _uncommented(text), re.I)]
    connection.execute("BEGIN")
    result = fetch(connection, "\n;".join(texts)) if texts else pl.DataFrame()
    commit_transaction(connection, "the query's changes")
    return result


def _uncommented(statement: str) -> str:
    """From its first word on."""
    words = (start for start, kind in duckdb.tokenize(statement) if kind == duckdb.token_type.keyword)
    return statement.encode()[next(words, 0) :].decode()
