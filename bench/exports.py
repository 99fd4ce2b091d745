"""Exported SQL beside `predict`, on the census-income test file. PostgreSQL takes part if RULELODE_POSTGRES is set."""

import os
import sqlite3
from functools import partial

import duckdb
import polars as pl

import rulelode
from bench import tables
from bench.harness import Bench, best_of, peer_module, require_equal


def run(bench: Bench) -> None:
    train = tables.census(bench)
    test = tables.census(bench, "test").with_row_index("id")
    engines = {"duckdb": duckdb.connect(), "sqlite": sqlite3.connect(":memory:")}
    engines["duckdb"].register("frame", test).execute("create table t as from frame")
    types = ", ".join(f"{name} {'text' if dtype == pl.String else 'integer'}" for name, dtype in test.schema.items())
    engines["sqlite"].execute(f"create table t ({types})").executemany(
        f"insert into t values ({','.join('?' * test.width)})", test.rows()
    )
    if address := os.environ.get("RULELODE_POSTGRES"):
        engines["postgres"] = peer_module("psycopg").connect(address, options="-c jit=off")
        with (
            engines["postgres"].execute(f"create temp table t ({types})").copy("copy t from stdin (format csv)") as copy
        ):
            copy.write(test.write_csv(include_header=False))
    models = {
        "additive": rulelode.AdditiveRulesClassifier(max_rules=100),
        "cba": rulelode.CBAClassifier(),
        "causal-tree": rulelode.CausalTreeClassifier(alpha=1),
    }
    for name, model in models.items():
        ours, predicted = bench.ours(partial(model.fit(train, "income").predict, test))
        print(f"{name}, {model.n_rules_:,} rules: predict takes {ours:.3f} s", flush=True)
        for dialect, connection in engines.items():
            connection.execute("drop table if exists scored")
            query = f"create temp table scored as {model.to_sql('t', dialect, keep='id')}"
            seconds, _ = best_of(partial(connection.execute, query.encode() if dialect == "postgres" else query), 1)
            found = connection.execute("select prediction from scored order by id").fetchall()
            require_equal(f"{name} on {dialect}", [label for (label,) in found], predicted.tolist())
            bench.ratio(f"  its SQL on {dialect}", seconds, "predict", ours, None)
