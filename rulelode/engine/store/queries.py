"""The user's own SQL."""

import duckdb
import polars as pl

from rulelode.engine.store.file import Store
from rulelode.engine.store.plain import with_infinite_dates_as_text
from rulelode.engine.store.scratch import fetch
from rulelode.messages import RulelodeError, UsageError

# A PIVOT starts by creating a temporary type. Any other CREATE fails on the read-only connection.
_READING_STATEMENTS = {getattr(duckdb.StatementType, kind) for kind in ("SELECT", "EXPLAIN", "CREATE", "MULTI")}


def run_query(store: Store, query: str, write: bool) -> pl.DataFrame:
    if not write and not store.path.exists():
        raise RulelodeError(f"There is no database {store.name}. Check --db, or store something first.")
    with (store.writing if write else store.reading)("run the query") as connection:
        kinds = {statement.type for statement in connection.extract_statements(query)}
        if not kinds:
            raise UsageError("The query is empty.")
        refusal = RulelodeError("Only queries run without --write. Add it to change the database or write a file.")
        if not write and not kinds <= _READING_STATEMENTS:
            raise refusal
        try:
            return with_infinite_dates_as_text(fetch(connection, query))
        except duckdb.Error as error:
            raise refusal if "read-only mode" in str(error) else error from None
