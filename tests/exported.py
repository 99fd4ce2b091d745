"""Models and rows that are hard on exported SQL, and the check that an engine agrees with Python."""

import math
from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

import rulelode

NUMBER, TEXT = 'it\'s a "n" -- x', "größe `t`"
VALUES = ["o'clock", 'say "hi"', "back\\slash", "=1+1", "</script>", "line\nend", "${HOME}", "%_{}", "1"]
MODELS = {
    "additive": (rulelode.AdditiveRulesClassifier(max_rules=40), "label"),
    "additive-threshold": (rulelode.AdditiveRulesClassifier(max_rules=9, alert_rate=0.2), "is_high"),
    "additive-numbers": (rulelode.AdditiveRulesRegressor(max_rules=30), "value"),
    "cba-long": (rulelode.CBAClassifier(bins="quantile", n_bins=12, min_count=1), "noise"),
    "cba": (rulelode.CBAClassifier(), "label"),
    "cba-threshold": (rulelode.CBAClassifier(positive=2, threshold=0.2), "grade"),
    "caar": (rulelode.CAARClassifier(), "is_high"),
    "causal-tree": (rulelode.CausalTreeClassifier(alpha=0.9), "grade"),
    "crqar": (rulelode.CRQARClassifier(min_confidence=0.95), "label"),
    "crqar-numbers": (rulelode.CRQARRegressor(min_confidence=0.8), "value"),
    "default-only": (rulelode.CBAClassifier(min_support=1), "grade"),
}


@cache
def training():
    rng, n_rows = np.random.default_rng(0), 700
    x, z, texts = rng.normal(size=n_rows), rng.choice([-1, 1, 2, 3], n_rows), rng.integers(0, len(VALUES), n_rows)
    days, flags, items = (
        rng.integers(0, 400, n_rows),
        rng.random(n_rows) < 0.5,
        rng.choice(["p", "q'", "r"], (n_rows, 2)),
    )
    value = 2 * x + 2 * (z > 0) + texts % 3 + days / 150 + 2 * flags + 2 * (items == "q'").any(axis=1)
    inputs = {
        NUMBER: pl.Series(x).scatter(range(0, n_rows, 15), None),
        "order": z,
        TEXT: pl.Series(VALUES).gather(texts).scatter(range(3, n_rows, 20), None),
        "day": [date(2023, 1, 1) + timedelta(int(day)) for day in days],
        "moment": [datetime(2023, 1, 1) + timedelta(days=float(each)) for each in value + rng.normal(size=n_rows)],
        "flag": flags,
        "items": items.tolist(),
    }
    grade = np.digitize(value, [4, 7])
    return pl.DataFrame(inputs), {
        "value": value,
        "grade": grade,
        "is_high": grade == 2,
        "noise": rng.integers(0, 4, n_rows),
        "label": np.array(VALUES)[grade],
    }


@cache
def case(name):
    """A fitted model, and rows with an id: training rows, then ones with bin edges, gaps and strangers."""
    (estimator, target), (X, targets) = MODELS[name], training()
    model, rows = estimator.fit(X, targets[target]), [X]
    cuts = {column.name: column.cuts for column in model.model_.vocabulary.columns}
    edges = {
        name: [
            near for cut in cuts[name] for near in (math.nextafter(cut, -math.inf), cut, math.nextafter(cut, math.inf))
        ]
        for name in (NUMBER, "order")
    }
    odd = {name: [*own, None, math.nan, math.inf, -math.inf, 1e308, -1e308] for name, own in edges.items()}
    odd |= {TEXT: ["never seen", "", None, "1.0"], "flag": [None], "items": [None, []], "day": [None, date(1950, 1, 1)]}
    odd["moment"] = [
        None,
        *(datetime(1970, 1, 1) + timedelta(microseconds=cut + step) for cut in cuts["moment"] for step in (-1, 0, 1)),
    ]
    for column, values in odd.items():
        values = pl.Series(column, values * 4, dtype=pl.Float64 if column in edges else X[column].dtype)
        rows.append(X[: len(values)].with_columns(values))
    return model, pl.concat(rows, how="vertical_relaxed").with_row_index("id").cast({"id": pl.Int64})


@cache
def large_case():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({f"c{i}": rng.integers(0, 9, 15_000) for i in range(6)})
    model = rulelode.CausalTreeClassifier(alpha=1).fit(X, rng.integers(0, 2, 15_000))
    assert model.n_rules_ > 10_000
    return model, X[:300].with_row_index("id").cast({"id": pl.Int64})


def assert_agrees(model, rows, names, result, kept=None):
    expected = model.explain(rows).select("prediction", "rule_id", pl.selectors.starts_with("probability_"))
    kept = rows.columns if kept is None else kept
    assert list(names) == [*kept, *expected.columns]
    result = sorted(result, key=lambda row: row[0])
    assert [row[0] for row in result] == rows["id"].to_list()
    for place, column in enumerate(expected, len(kept)):
        found = [row[place] for row in result]
        if column.dtype == pl.Float64:
            np.testing.assert_allclose(np.array(found, float), column, rtol=1e-9)
        else:
            assert found == column.to_list()
