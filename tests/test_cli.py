import io
import json
import subprocess
import sys
from types import SimpleNamespace

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics

from conftest import ROOT


@pytest.fixture
def trained(cli, customers):
    cli("train customers.csv --target churned --model cba --name churn")
    return cli


def test_the_example_runs_in_new_processes():
    done = subprocess.run([sys.executable, ROOT / "examples/main_job.py"], capture_output=True, text=True, check=True)
    assert "Wrote 2,000 scores" in done.stdout


def imported_by(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rulelode", *arguments.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_heavy_libraries_load_only_when_needed(db, customers):
    db.train(customers, target="churned", name="sum")
    for arguments in ("--help", "--version", "train --help"):
        assert not imported_by(arguments) & {"duckdb", "polars", "numpy", "pyarrow", "numba", "sklearn"}
    for arguments in (
        "train customers.csv --target churned --model cba --name m",
        "evaluate m customers.csv",
        "score sum customers.csv",
    ):
        assert imported_by(arguments) & {"polars", "numba", "sklearn", "pandas", "scipy"} == {"polars"}


def test_evaluate_agrees_with_scikit_learn(trained, db, customers):
    result = json.loads(trained("evaluate churn customers.csv --json").stdout)
    actual, predicted = customers["churned"], db.score("churn", customers)["prediction"]
    assert result["rows"] == 2000
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(actual, predicted))
    assert result["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(actual, predicted))
    assert result["confusion_matrix"] == metrics.confusion_matrix(actual, predicted).tolist()
    assert result["majority_accuracy"] == (actual == "no").mean()
    for key, expected in zip(
        ("precision", "recall", "f1", "rows"), metrics.precision_recall_fscore_support(actual, predicted), strict=True
    ):
        assert [row[key] for row in result["classes"]] == pytest.approx(expected)


def test_evaluate_names_labels_that_are_not_the_models(trained, customers):
    customers.with_columns(pl.col("churned") + ".").write_csv("dotted.csv")
    assert "('no.', 'yes.') are not the model's" in trained("evaluate churn dotted.csv", code=1).stderr
    customers.with_columns(pl.col("churned").replace("yes", "gone")).write_csv("partly.csv")
    result = json.loads(trained("evaluate churn partly.csv --json").stdout)
    assert [row["class"] for row in result["classes"]] == ["no", "yes", "gone"]
    assert "'gone'" in result["notes"][0]


def test_scores_go_to_files_tables_and_standard_output(trained, db, customers):
    printed = pl.read_csv(io.StringIO(trained("score churn customers.csv --keep customer_id").stdout))
    assert printed.columns == ["customer_id", "prediction", "rule_id", "probability_no", "probability_yes"]
    assert printed["customer_id"].equals(customers["customer_id"])
    for name, read in {"s.parquet": pl.read_parquet, "s.csv": pl.read_csv, "s.jsonl": pl.read_ndjson}.items():
        trained(f"score churn customers.csv --keep customer_id --output {name} --into scores --replace")
        assert_frame_equal(read(name), printed)
    assert_frame_equal(db.sql("from scores"), printed)


def test_output_reads_in_80_columns_and_text_stays_text(cli):
    values = ["=1+1", "[bold]x\x1b[31m", "- 50000.", "-2+cmd|x", "long " * 30]
    pl.DataFrame({"a rather long column name " * 2: values * 3, "y": values * 3}).write_parquet("odd.parquet")
    commands = [
        "load odd.parquet --name t",
        "train t --target y --name m",
        "rules m",
        "evaluate m t",
        "runs",
        "sql 'from lode.rules'",
    ]
    printed = "".join(cli(command).stdout for command in commands)
    assert max(map(len, printed.splitlines())) <= 80
    assert "[bold]x\\x1b[31m" in printed
    assert "\x1b" not in printed
    escaped, exact = (
        pl.read_csv(io.StringIO(cli(f"score m t {flag}").stdout))["prediction"] for flag in ("", "--exact")
    )
    assert exact.to_list() == values * 3
    assert escaped[:4].to_list() == ["'=1+1", values[1], "- 50000.", "'-2+cmd|x"]


def test_rules_filters_orders_and_formats(trained):
    rules = json.loads(
        trained("rules churn --where \"class = 'yes'\" --order-by 'count desc' --limit 2 --format json").stdout
    )
    assert [rule["consequent"] for rule in rules] == [["churned=yes"]] * 2
    assert [rule["count"] for rule in rules] == sorted((rule["count"] for rule in rules), reverse=True)
    table = pl.read_csv(io.StringIO(trained("rules churn --format csv").stdout))
    assert json.loads(table["antecedent"][-1]) == []


def test_json_stays_valid(trained):
    query = "select 'inf'::double as a, sum(x) as b, date '2024-01-31' as c"
    query += ", interval 1 month as d, 1.5 as e from range(4) t(x)"
    (row,) = json.loads(trained(["sql", query, "--format", "json"]).stdout)
    assert row == {"a": None, "b": 6, "c": "2024-01-31", "d": "1 month", "e": 1.5}
    for command in (
        "runs",
        "rules churn",
        "load customers.csv --name c",
        "sql 'from c limit 2'",
        "score churn c --into s",
        "drop churn",
    ):
        assert isinstance(json.loads(trained(f"{command} --json").stdout), dict)


def test_explain_sql_prints_statements_that_parse(cli, customers):
    printed = cli("mine customers.csv --target churned --min-count 20 --max-conditions 3 --explain-sql").stdout
    assert len(duckdb.extract_statements(printed)) > 10
    assert printed.count("bit_count(prefix_bits & bits)") == 2


def test_cuts_and_the_database_variable(cli, customers, monkeypatch, folder):
    monkeypatch.setenv("RULELODE_DB", "other.duckdb")
    cli("mine customers.csv --target churned --min-count 20 --cuts tenure_months=24,6")
    cuts = cli("sql \"select cuts from lode.columns where column_name = 'tenure_months'\" --format json").stdout
    assert json.loads(cuts) == [{"cuts": [6, 24]}]
    assert [path.name for path in folder.glob("*.duckdb")] == ["other.duckdb"]


def test_each_mistake_gets_one_line(trained):
    mistakes = {
        "train customers.csv --target chruned": "No column 'chruned' in customers.csv. Did you mean 'churned'?",
        "train custmers.csv --target churned": "Did you mean 'customers.csv'?",
        "train customers.csv --target churned --ignore contract,payment": "Repeat the option",
        "evaluate chrun customers.csv": "No run 'chrun' in rules.duckdb. Did you mean 'churn'?",
        "train customers.csv --target churned --name churn": "Add --replace",
        "score churn customers.csv --output customers.csv --replace": "never overwritten",
        "score churn customers.csv --output nowhere/s.csv": "no folder",
        "rules churn --where 'lfit > 1'": "lfit",
        "sql 'selec 1'": "syntax error",
    }
    misuses = {
        "train customers.csv --target churned --model cab": "Did you mean 'cba'?",
        "train customers.csv": "--target",
        "train": "SOURCE",
        "mine customers.csv --target churned --min-support 5": "--min-count",
        "mine customers.csv --target churned --min-support 0.1 --min-count 5": "not both",
        "mine customers.csv --target churned --min-count 5 --cuts 30": "age=30,50",
        "mine customers.csv --target churned --min-count 5 --threads 0": "at least 1",
    }
    for code, cases in enumerate((mistakes, misuses), start=1):
        for command, message in cases.items():
            result = trained(command, code=code)
            assert (result.stdout, result.stderr.count("\n")) == ("", 1), command
            assert message in result.stderr


def test_a_missing_extra_or_java_names_the_install_step(cli, customers, monkeypatch):
    customers.write_parquet("c.parquet")
    command, no_session = "mine c.parquet --engine spark", SimpleNamespace(getActiveSession=lambda: None)
    assert "reads Parquet" in cli("mine customers.csv --engine spark", 2).stderr
    monkeypatch.setitem(sys.modules, "pyspark.sql", None)
    assert "pip install '.[spark]'" in cli(command, 1).stderr
    monkeypatch.setitem(sys.modules, "pyspark.sql", SimpleNamespace(SparkSession=no_session))
    monkeypatch.setenv("JAVA_HOME", "nowhere")
    assert "Java 17" in cli(command, 1).stderr
