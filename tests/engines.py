"""Running a query on real engines, over a table whose columns have given SQL types."""

import os
import sqlite3
from contextlib import closing

import duckdb
import pytest

ZONE = "America/New_York"


class Refused(Exception):
    """The engine stopped the query, and did not merely fail to take the table."""


def on_duckdb(types, rows, query, setup=""):
    with duckdb.connect() as connection:
        connection.execute(f"set TimeZone = '{ZONE}'; {setup}; create table t ({listed(types)})")
        connection.executemany(f"insert into t values ({', '.join('?' * len(types))})", rows)
        return answer(connection, query, duckdb.Error)


def on_sqlite(types, rows, query, setup=""):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(f"{setup}; create table t ({listed(types)})")
        connection.executemany(f"insert into t values ({', '.join('?' * len(types))})", rows)
        return answer(connection, query, sqlite3.Error)


def on_postgres(types, rows, query, setup=""):
    if not os.environ.get("RULELODE_POSTGRES"):
        pytest.skip("set RULELODE_POSTGRES to the address of a PostgreSQL server, as .ci/run does")
    import psycopg

    options = f"-c jit=off -c TimeZone={ZONE} -c DateStyle=SQL,DMY"
    with closing(psycopg.connect(os.environ["RULELODE_POSTGRES"], options=options)) as connection:  # never committed
        connection.execute(f"{setup}; create temp table t ({listed(types)})".encode())
        with connection.cursor().copy("copy t from stdin") as copy:
            for row in rows:
                copy.write_row(row)
        return answer(connection, query.encode(), psycopg.Error)


ENGINES = {"duckdb": on_duckdb, "sqlite": on_sqlite, "postgres": on_postgres}


def listed(types):
    return ", ".join(f'"{name}" {kind}' for name, kind in types.items())


def answer(connection, query, error):
    try:
        return connection.execute(query).fetchall()
    except error as refusal:
        raise Refused(str(refusal)) from None
