"""Exported SQL equals `predict`, row for row, on real engines. Spark's turn is in `test_spark.py`."""

import json
import os
import re
import sqlite3
from contextlib import closing

import duckdb
import polars as pl
import pytest

import rulelode
from rulelode import Note

import exported

TABLE = 'my "rows"'
QUOTED = '"my ""rows"""'


def on_duckdb(rows, query):
    with duckdb.connect() as connection:
        connection.register("frame", rows)
        connection.execute(f"create table {QUOTED} as from frame")
        result = connection.sql(query)
        return result.columns, result.fetchall()


def columns_of(rows, types):
    return ", ".join(f'"{name.replace(chr(34), chr(34) * 2)}" {types(dtype)}' for name, dtype in rows.schema.items())


def on_sqlite(rows, query):
    """Dates are ISO text there, and lists are JSON."""
    plain = rows.with_columns(pl.selectors.temporal().cast(pl.String)).rows()
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"create table {QUOTED} ({columns_of(rows, lambda _: '')})")
        cells = [[json.dumps(cell) if isinstance(cell, list) else cell for cell in row] for row in plain]
        connection.executemany(f"insert into {QUOTED} values ({', '.join('?' * rows.width)})", cells)
        result = connection.execute(query)
        return [column[0] for column in result.description], result.fetchall()


def on_postgres(rows, query):
    if not os.environ.get("RULELODE_POSTGRES"):
        pytest.skip("set RULELODE_POSTGRES to the address of a PostgreSQL server, as .ci/run does")
    import psycopg

    types = {pl.Int64: "bigint", pl.Float64: "float8", pl.String: "text", pl.Boolean: "boolean", pl.Date: "date"}
    types |= {pl.Datetime: "timestamp", pl.List: "text[]"}
    with psycopg.connect(os.environ["RULELODE_POSTGRES"], options="-c jit=off") as connection:
        connection.execute(f"create temp table {QUOTED} ({columns_of(rows, lambda dtype: types[dtype.base_type()])})")
        with connection.cursor().copy(f"copy {QUOTED} from stdin") as copy:
            for row in rows.rows():
                copy.write_row(row)
        result = connection.execute(query.encode())
        return [column.name for column in result.description], result.fetchall()


ENGINES = {"duckdb": on_duckdb, "sqlite": on_sqlite, "postgres": on_postgres}


@pytest.mark.parametrize("keep", [None, ["id", exported.TEXT]], ids=["all", "keep"])
@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("name", exported.MODELS)
def test_every_learner(name, dialect, keep):
    model, rows = exported.case(name)
    query = model.to_sql(TABLE, dialect, keep)
    assert not re.search(r"\b(join|group by)\b", query, re.I)
    exported.assert_agrees(model, rows, *ENGINES[dialect](rows, query), keep)


def test_the_cases_reach_fuzzy_inference():
    for name in ("crqar", "crqar-numbers"):
        model, rows = exported.case(name)
        assert 0.02 < model.explain(rows)["fuzzy"].mean() < 0.9


@pytest.mark.parametrize("dialect", ENGINES)
def test_ten_thousand_rules(dialect):
    model, rows = exported.large_case()
    exported.assert_agrees(model, rows, *ENGINES[dialect](rows, model.to_sql(TABLE, dialect)))


@pytest.mark.parametrize("dialect", ENGINES)
def test_a_source_column_with_an_outputs_name_gives_way(dialect):
    rows = pl.DataFrame({"id": range(20), "Prediction": ["a", "b"] * 10, "rule_id": [1] * 20})
    model = rulelode.CBAClassifier().fit(rows, ["p", "q"] * 10)
    with pytest.warns(Note, match="source_Prediction"):
        query = model.to_sql(TABLE, dialect, rows.columns)
    exported.assert_agrees(model, rows, *ENGINES[dialect](rows, query), ["id", "source_Prediction", "source_rule_id"])


def test_the_command_prints_a_query_for_the_runs_own_table(cli, db, customers):
    db.load("customers.csv", name="people")
    db.train("people", target="churned", model="cba", name="m")
    found = db.sql(cli("export m --format sql").stdout)
    assert found.drop(customers.columns).rows() == db.score("m", "people").rows()
    db.sql("create schema mart; create view mart.everyone as from people", write=True)
    cli("export m --table mart.everyone --keep customer_id --output m.sql")
    assert db.sql(db.path.with_name("m.sql").read_text()).columns[:2] == ["customer_id", "prediction"]
    assert "must be one of" in cli("export m --format sql --dialect oracle", 2).stderr


def test_yes_and_no_still_match_once_an_engine_has_made_them_booleans(db):
    pl.DataFrame({"smokes": ["yes", "no"] * 9, "ill": ["t", "f"] * 9, "y": ["p", "q"] * 9}).write_csv("t.csv")
    db.train("t.csv", target="y", max_rules=2, name="m")
    db.sql("create table t as from 't.csv'", write=True)
    assert db.sql("from t")["smokes"].dtype == pl.Boolean
    for scores in (db.sql(db.export("m", format="sql", table="t")), db.score("m", "t")):
        assert scores["prediction"].to_list() == ["p", "q"] * 9


def test_sqlite_refuses_dates_that_it_cannot_read():
    model, rows = exported.case("additive")
    with pytest.raises(sqlite3.OperationalError, match="write day as a date such as"):
        on_sqlite(rows.with_columns(day=pl.lit("15/03/2024")), model.to_sql(TABLE, "sqlite"))
