"""What earlier versions wrote opens whole, and what we write opens in an older DuckDB.

Version 0.1.0 wrote `formats/database_2` and `formats/models_1`, from the first 400 example customers with some
contracts in capitals and some calls as -999. The database has those rows, and each model's scores for them.
"""

import gzip
import os
import subprocess
import sys

import duckdb
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode.sql.schema import FORMAT_VERSION

from conftest import ROOT

FORMATS = ROOT / "tests/formats"
MODELS = {1: ["cba", "lines"], 2: ["cba", "caar", "tree", "fuzzy", "points", "lines", "sums"]}


def unpacked(name, path):
    path.write_bytes(gzip.decompress((FORMATS / f"{name}.gz").read_bytes()))
    return path


def assert_same_scores(found, stored):
    """The last bits of a probability depend on the processor."""
    assert_frame_equal(found, stored, check_dtypes=False, rel_tol=1e-9, abs_tol=1e-12)


def views_of(path):
    with duckdb.connect(path, read_only=True) as connection:
        names = connection.sql("select view_name from duckdb_views() where schema_name = 'lode'").fetchall()
        return {view: connection.sql(f"from lode.{view}").pl() for (view,) in names if view != "item_lookup"}


def assert_whole(db, before, models):
    for view, rows in before.items():
        found = db.sql(f"from lode.{view}").select(rows.columns).rows()
        assert {repr(row) for row in rows.rows()} <= set(map(repr, found))
    for run in models:
        assert_same_scores(db.score(run, "customers"), db.sql(f"from scores_{run}"))
        assert db.evaluate(run, "customers")["drifted_rules"] == 0
        assert db.model(run).rules_.height == db.rules(run).height
    assert db.evaluate("mined", "customers")["failed"] == 0
    assert db.charts("compared")


@pytest.mark.parametrize("version", MODELS)
def test_reading_an_older_database_changes_nothing(db, version):
    content = unpacked(f"database_{version}.duckdb", db.path).read_bytes()
    before = views_of(db.path)
    db.path.chmod(0o444)
    with duckdb.connect(db.path, read_only=True):  # which stops a writer even if it is the superuser
        assert_whole(db, before, MODELS[version])
        assert db.runs().height == before["runs"].height
        with pytest.raises(rulelode.RulelodeError, match="write="):
            db.sql("create table lode.more as select 1")
    assert db.path.read_bytes() == content


@pytest.mark.parametrize("version", MODELS)
def test_only_a_write_that_succeeds_upgrades(db, version):
    before = views_of(unpacked(f"database_{version}.duckdb", db.path))
    with pytest.raises(rulelode.RulelodeError, match="No column"):
        db.train("customers", target="nothing")
    assert db.sql("from rulelode.lode.format").item() == version
    with pytest.warns(rulelode.Note, match=f"from format {version} to {FORMAT_VERSION}"):
        db.train("customers", target="churned", model="caar", name="new")
    assert db.sql("from rulelode.lode.format").item() == FORMAT_VERSION
    assert_whole(db, before, MODELS[version])


def test_an_older_run_of_baskets_recommends(db):
    unpacked("database_2.duckdb", db.path)
    assert db.recommend("baskets", [["tea"]], top=1)["item"].to_list() == ["bun"]
    assert db.evaluate("itemsets", [["tea", "bun", "jam"]])["failed"] == 0


@pytest.mark.parametrize("name", MODELS[2])
def test_an_older_model_file_gives_the_same_scores(db, folder, name):
    unpacked("database_2.duckdb", db.path)
    path, stored = unpacked(f"models_1/{name}.json", folder / "m.json"), db.sql(f"from scores_{name}")
    assert_same_scores(db.score(path, "customers"), stored)
    assert_same_scores(rulelode.load_model(path).explain(db.sql("from customers")).select(stored.columns), stored)
    in_sql = db.sql(db.export(path, format="sql", table="customers", keep=[]))
    assert_same_scores(in_sql, stored.select(in_sql.columns))


def test_duckdb_1_4_runs_every_view(db, customers):
    if not os.environ.get("RULELODE_OLD_DUCKDB"):
        pytest.skip("set RULELODE_OLD_DUCKDB to a folder with DuckDB 1.4, as .ci/run does")
    db.load(customers[:500], name="t")
    db.mine("t", itemsets=True, ignore="customer_id", top_k=50)
    db.compare("t", target="churned", models=["caar"], folds=2)
    for model in ("additive", "cba", "causal-tree"):
        db.train("t", target="churned", model=model, name=model)
    db.train("t", target="monthly_charge", max_rules=3)
    db.segments(customers, target="churned")
    db.diff("t", target="churned", split="monthly_charge > 50")
    db.compare(customers, run=["cba", "causal-tree"])
    script = """
import duckdb
assert duckdb.__version__.startswith("1.4."), duckdb.__version__
connection = duckdb.connect("rules.duckdb", read_only=True)
for (view,) in connection.sql("select view_name from duckdb_views() where schema_name = 'lode'").fetchall():
    print(view, len(connection.sql(f"from lode.{view}").fetchall()))
"""
    environment = {**os.environ, "PYTHONPATH": os.environ["RULELODE_OLD_DUCKDB"]}
    printed = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    sizes = {view: int(size) for view, size in map(str.split, printed.stdout.splitlines())}
    assert sizes == {"item_lookup": 1} | {view: rows.height for view, rows in views_of(db.path).items()}, printed.stderr
    assert all(sizes.values())
