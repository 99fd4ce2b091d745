import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import RulelodeError
from rulelode.engine.model import tables
from rulelode.engine.store import file


@pytest.fixture
def stocked(db, customers):
    db.load("customers.csv", name="customers")
    db.mine("customers", target="churned", min_support=0.01, name="mined")
    db.train("customers", target="churned", model="cba", name="churn")
    return db


def test_views_work_from_any_client_and_explain_themselves(stocked):
    with duckdb.connect() as connection:
        connection.execute("attach 'rules.duckdb' as elsewhere (read_only)")
        described = connection.sql(
            "select table_name, bool_and(comment is not null) from duckdb_columns() where schema_name = 'lode'"
            " and table_name in (select view_name from duckdb_views()) group by all"
        ).fetchall()
        assert {"runs", "items", "atomic_rules", "rules", "coverage", "header", "tree_nodes"} <= dict(described).keys()
        for view, has_comments in described:
            assert has_comments, view
            connection.sql(f"from elsewhere.lode.{view}").fetchall()


def test_stored_rules_equal_mined_frames_and_their_predicates(stocked, customers):
    frame = rulelode.mine_rules(customers, target="churned", min_support=0.01, predicate=True)
    stored = stocked.rules("mined").select(frame.columns)
    assert stored.rows() == frame.rows()
    for run in ("mined", "churn"):
        rules = stocked.rules(run)
        counts = ", ".join(f"count(*) filter ({predicate}) as c{i}" for i, predicate in enumerate(rules["predicate"]))
        for source in ("customers", "'customers.csv'"):
            assert list(stocked.sql(f"select {counts} from {source}").row(0)) == rules["antecedent_count"].to_list()


def test_atomic_rules_are_the_contingency_table(stocked):
    query = "select class, count, confidence from lode.atomic_rules where run = 'churn' and label = 'contract=monthly'"
    direct = "from customers select churned, count(*), count(*) / sum(count(*)) over () where contract = 'monthly'"
    direct += " group by churned"
    assert sorted(stocked.sql(query).rows()) == sorted(stocked.sql(direct).rows())


def test_names_replacing_and_dropping(stocked, customers):
    before = stocked.rules("mined")
    with pytest.raises(RulelodeError, match="replace="):
        stocked.train(customers, target="churned", name="churn")
    stocked.train(customers[:300], target="contract", model="cba", name="churn", replace=True)
    assert stocked.sql("select target, n_rows from lode.runs where run = 'churn'").rows() == [("contract", 300)]
    assert [stocked.mine(customers, target="churned", min_count=500)["run"] for _ in range(2)] == ["rules_1", "rules_2"]
    stocked.drop("churn")
    assert stocked.runs()["run"].to_list() == ["mined", "rules_1", "rules_2"]
    for (table,) in stocked.sql("select table_name from duckdb_tables() where table_name like 'stored%'").rows():
        assert stocked.sql(f"from lode.{table} where run = 'churn'").is_empty()
    assert_frame_equal(stocked.rules("mined"), before)


def test_a_failed_write_leaves_the_old_run_whole(stocked, customers, monkeypatch):
    before, complete = stocked.score("churn", customers), tables.model_tables
    monkeypatch.setattr(tables, "model_tables", lambda model: {**complete(model), "no_such_table": customers})
    with pytest.raises(RulelodeError, match="no_such_table"):
        stocked.train(customers, target="contract", name="churn", replace=True)
    assert_frame_equal(stocked.score("churn", customers), before)


def test_sql_is_read_only_unless_asked(stocked, folder):
    for query in (
        "drop table customers",
        "create table t as select 1",
        "select 1; delete from customers",
        "copy customers to 'out.csv'",
    ):
        with pytest.raises(RulelodeError, match="write="):
            stocked.sql(query)
    assert stocked.sql("select count(*) from customers").item() == 2000
    assert stocked.sql("pivot (select churned from customers) on churned using count(*)").columns == ["no", "yes"]
    assert not (folder / "out.csv").exists()
    with pytest.raises(RulelodeError, match="does not exist"):
        stocked.sql("from folder")  # a Python variable


def test_reading_never_creates_a_database(db, folder):
    assert db.runs().is_empty()
    for read in (lambda: db.sql("select 1"), lambda: db.rules("x"), lambda: db.drop("x")):
        with pytest.raises(RulelodeError, match="no database"):
            read()
    assert not list(folder.iterdir())


def test_foreign_and_newer_files_are_refused_untouched(stocked, customers, folder):
    stocked.sql("update lode.format set version = 99", write=True)
    for name, message in (("rules.duckdb", "format 99"), ("customers.csv", "not a valid DuckDB")):
        before = (folder / name).read_bytes()
        with pytest.raises(RulelodeError, match=message):
            rulelode.connect(name).train(customers, target="churned")
        assert (folder / name).read_bytes() == before
    with pytest.raises(RulelodeError, match="Choose another name"):
        rulelode.connect("lode.duckdb")


def test_no_lock_is_held_between_calls(stocked):
    write = "import duckdb; duckdb.connect('rules.duckdb').execute('create table mine as select 1 as x')"
    with stocked:
        stocked.runs()
        subprocess.run([sys.executable, "-c", write], check=True)
        assert stocked.sql("from mine").item() == 1


def test_a_busy_file_is_named(stocked, monkeypatch):
    monkeypatch.setattr(file, "BUSY_SECONDS", 0.1)
    with duckdb.connect("rules.duckdb"), pytest.raises(RulelodeError, match="in use"):
        stocked.drop("churn")


def test_trainings_started_together_are_all_stored(db, customers):
    command = [sys.executable, "-m", "rulelode", "train", "customers.csv", "--target", "churned", "--model", "cba"]
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(subprocess.run, command, check=True, capture_output=True) for _ in range(2)]
        jobs += [pool.submit(db.train, customers, target="churned", model="cba") for _ in range(2)]
    for job in jobs:
        job.result()
    assert sorted(db.runs()["run"]) == ["cba_1", "cba_2", "cba_3", "cba_4"]
