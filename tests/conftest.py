import os
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import rulelode
from rulelode.cli import app
from rulelode.engine.data.rows import histograms
from rulelode.engine.runtime import arrays, memory, partitions

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("RULELODE_DATA"):
        pytest.skip("set RULELODE_DATA to the folder of public data sets (docs/benchmarks.md)")
    return Path(os.environ["RULELODE_DATA"])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RULELODE_DB", raising=False)
    return tmp_path


@pytest.fixture
def db(folder):
    return rulelode.connect()


@pytest.fixture
def customers(folder):
    """The example table, as customers.csv in the working folder."""
    (folder / "customers.csv").write_bytes((ROOT / "examples/customers.csv").read_bytes())
    return pl.read_csv("customers.csv")


@pytest.fixture(params=["held", "spilled"])
def in_parts(request, monkeypatch):
    """Call it to make batches of so many rows."""
    if request.param == "spilled":
        monkeypatch.setattr(arrays, "_STRETCH", 97)

    def switch(n_rows):
        monkeypatch.setattr(memory, "batch_rows", lambda _: n_rows)
        if request.param == "spilled":
            monkeypatch.setattr(partitions, "_HELD_SHARE", 0)
            monkeypatch.setattr(histograms, "most_in_memory", lambda _: 500)
            monkeypatch.setattr(memory, "holds", lambda _: False)

    return switch


@pytest.fixture
def cli(folder):
    """Runs a command line, and checks its exit code."""

    def run(command, code=0):
        result = CliRunner().invoke(app, command, env={"COLUMNS": "80"}, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


def rule_list(rules):
    """A rules frame as (condition labels, class) pairs."""
    return [(antecedent, label.partition("=")[2]) for antecedent, (label,) in rules["antecedent", "consequent"].rows()]


def loaded(db, content, name="t.csv", **options):
    db.path.with_name(name).write_bytes(content.encode() if isinstance(content, str) else content)
    db.load(name, name="t", replace=True, **options)
    return db.sql("from t")
