"""Exported SQL equals `score` on a table as its user really has it, or fails loudly. Sessions are in New York."""

import random
from datetime import UTC, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import RulelodeError

import messy
from engines import ENGINES, Refused

LEARNERS = [
    {"target": "label", "max_rules": 25},
    {"target": "label", "model": "cba"},
    {"target": "label", "model": "caar"},
    {"target": "label", "model": "causal-tree", "alpha": 1},
    {"target": "amount", "task": "regression", "max_rules": 12},
    {"target": "amount", "task": "regression", "model": "crqar"},
    {"target": "label", "model": "crqar"},
]


def assert_equal(rows, scores):
    """The rows have an id, and then the query's outputs."""
    outputs = scores.select("prediction", "rule_id", pl.selectors.starts_with("probability_"))
    for found, column in zip(list(zip(*sorted(rows), strict=True))[1:], outputs, strict=True):
        if column.dtype == pl.Float64:
            np.testing.assert_allclose(np.array(found, float), column, rtol=1e-9, atol=1e-12)
        else:
            assert list(found) == column.to_list()


@pytest.mark.parametrize("seed", range(56))
def test_a_messy_file_and_its_raw_table_score_alike(db, folder, seed):
    columns, options = messy.write(folder / "t.csv", seed)
    learner = LEARNERS[seed % len(LEARNERS)]
    db.train("t.csv", ignore={"label", "amount"} - {learner["target"]}, name="m", **learner, **options)
    db.export("m", output="m.json")
    scores, model = db.score("m", "t.csv"), rulelode.load_model("m.json")
    assert scores["prediction"].n_unique() > 1
    assert_frame_equal(db.score("m.json", "t.csv"), scores)
    raw = pl.DataFrame({name: pl.Series(column.cells, dtype=pl.String) for name, column in columns.items()})
    assert_frame_equal(model.explain(raw).select(scores.columns), scores)
    rows, rng = raw.with_row_index("id").rows(), random.Random(seed)
    for dialect, run in ENGINES.items():
        types = {"id": "integer"} | {name: column.sql_type(dialect, rng) for name, column in columns.items()}
        try:
            assert_equal(run(types, rows, model.to_sql("t", dialect, "id")), scores)
        except Refused as refusal:
            assert "as a date such as" in str(refusal), types
            assert any(column.may_fail for column in columns.values()), types


def predictions(model, dialect, kind, cells, setup=""):
    rows = ENGINES[dialect](
        {"id": "integer", "x": kind}, list(enumerate(cells)), model.to_sql("t", dialect, "id"), setup
    )
    return [row[1] for row in sorted(rows)]


def fitted(values, **options):
    """A model that tells the values apart, as the classes a, b, c."""
    X = pl.DataFrame({"x": pl.concat([pl.Series(values)] * 20)})
    return rulelode.CBAClassifier(**options).fit(X, [*"abc"[: len(values)]] * 20)


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("text", ["1,200", "60%", "12 kg", "many"])
def test_text_that_is_no_plain_number_is_an_error(dialect, text):
    model = fitted([0.5, 900.5])
    assert predictions(model, dialect, "text", [" 0.7", "1e3"]) == ["a", "b"]
    with pytest.raises(Refused):
        predictions(model, dialect, "text", ["0.7", text])


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("text", ["1,5", "0,125", "1234,567", "1.234,5"])
def test_a_decimal_comma_is_not_taken_for_thousands(db, folder, dialect, text):
    (folder / "t.csv").write_text("x,y\n" + '"1,200.5",b\n3,a\n' * 20)
    model = rulelode.CBAClassifier().fit("t.csv", "y")
    assert predictions(model, dialect, "text", ["1,200", "60%", "(2,000)"]) == ["b", "a", "a"]
    with pytest.raises(Refused, match="as a number"):
        predictions(model, dialect, "text", [text])


@pytest.mark.parametrize("categorical", [None, "x"])
@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Kolkata"])
@pytest.mark.parametrize(
    ("dialect", "kind"), [(d, k) for d in ("duckdb", "postgres") for k in ("timestamptz", "timestamp")]
)
def test_times_in_any_session_zone(dialect, kind, zone, categorical):
    times = pl.Series([datetime(2024, 1, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(3)])
    model = fitted(
        times.dt.convert_time_zone(zone) if zone else times.dt.replace_time_zone(None), categorical=categorical
    )
    cells = [f"2024-01-01 0{hour}:00:00" + "+00" * (kind == "timestamptz") for hour in range(3)]
    assert predictions(model, dialect, kind, cells) == ["a", "b", "c"]


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize("text", ["01/02/2024", "24-01-02", "2024-01-02 1:00 PM", "20240102"])
def test_dates_that_engines_read_their_own_way_are_errors(dialect, text):
    with pytest.raises(Refused, match="as a date such as"):
        predictions(fitted([datetime(2024, 1, 2), datetime(2024, 2, 1)]), dialect, "text", [text])


@pytest.mark.parametrize(
    ("kind", "values", "options", "setup"),
    [
        ("char(5)", ["p    ", "qq   ", "rrrrr"], {}, ""),
        ("char(5)", ["p", "qq", "rrrrr"], {}, ""),
        ("real", [0.1, 0.2, 0.3], {"cuts": {"x": [0.1, 0.2]}}, ""),
        ("real", pl.Series([0.1, 0.2, 0.3], dtype=pl.Float32), {"cuts": {"x": [0.2, 0.3]}}, ""),
        ("time", [time(9, 0, 0, 500_000), time(9, 0, 0, 250_000), time(9)], {}, ""),
        ("int", [True, False], {}, ""),
        (
            "text collate pg_temp.blind",
            ["p", "P", "é"],
            {},
            "create collation pg_temp.blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        ),
        (
            "pg_temp.moment",
            [datetime(2024, 1, 1, h, tzinfo=UTC) for h in range(3)],
            {},
            "create domain pg_temp.moment as timestamptz",
        ),
    ],
    ids=["padded", "char", "real", "float32", "time", "flags", "collation", "domain"],
)
def test_postgresqls_own_types(kind, values, options, setup):
    cells = [int(value) if kind == "int" else value for value in values]
    assert predictions(fitted(values, **options), "postgres", kind, cells, setup) == [*"abc"[: len(values)]]


def test_duckdbs_default_collation_and_infinite_dates():
    assert predictions(fitted(["p", "P"]), "duckdb", "varchar", ["p", "P"], "set default_collation = nocase") == [
        "a",
        "b",
    ]
    model = fitted([datetime(2020, 1, 1), datetime(2024, 1, 1), None])
    assert predictions(model, "duckdb", "timestamp", ["-infinity", "infinity", None]) == ["a", "b", "c"]


@pytest.mark.parametrize("dialect", ENGINES)
@pytest.mark.parametrize(
    "estimator", [rulelode.AdditiveRulesRegressor(max_rules=20), rulelode.CRQARRegressor()], ids=str
)
def test_lines_on_nearly_constant_and_epoch_sized_inputs(dialect, estimator):
    rng = np.random.default_rng(0)
    shares, seconds = rng.dirichlet(np.ones(7), 400), rng.uniform(0, 5, 400)
    X = pl.DataFrame(
        {"total": shares.sum(axis=1), "epoch": 1.7e9 + seconds, "micros": 1.7e15 + rng.integers(0, 900, 400)}
    )
    assert X["total"].n_unique() > 2
    model = estimator.fit(X, 1 + seconds + (X["micros"] - 1.7e15) / 300 + rng.random(400))
    assert set(model.coefficients_["term"]) == {"intercept", "epoch", "micros"}
    assert "total" not in "".join(model.rules_["text"])
    types = {"id": "integer"} | dict.fromkeys(X.columns, "double precision")
    assert_equal(ENGINES[dialect](types, X.with_row_index().rows(), model.to_sql("t", dialect, "id")), model.explain(X))


def test_columns_that_differ_only_in_case():
    X = pl.DataFrame({"a": ["u"] * 40, "A": ["u", "v"] * 20})
    model = rulelode.CBAClassifier().fit(X, ["p", "q"] * 20)
    for dialect in ("duckdb", "sqlite", "spark"):
        with pytest.raises(RulelodeError, match="'A', 'a' differ only in case"):
            model.to_sql("t", dialect)
    rows = ENGINES["postgres"](
        {"id": "int", "a": "text", "A": "text"}, X.with_row_index().rows(), model.to_sql("t", "postgres", "id")
    )
    assert_equal(rows, model.explain(X))


@pytest.mark.parametrize("dialect", ["postgres", "sqlite"])
def test_very_many_classes(dialect):
    X = pl.DataFrame({"x": np.arange(1400.0)})
    model = rulelode.AdditiveRulesClassifier(max_rules=2).fit(X, [f"c{n // 2}" for n in range(1400)])
    rows = ENGINES[dialect](
        {"id": "int", "x": "float8"}, X[::200].with_row_index().rows(), model.to_sql("t", dialect, "id")
    )
    assert_equal(rows, model.explain(X[::200]))
    with pytest.raises(RulelodeError, match=r"allows \d,\d{3}.*keep="):
        model.to_sql("t", dialect, [f"k{n}" for n in range(1400)])
