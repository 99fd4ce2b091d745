import itertools
import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rulelode import AdditiveRulesClassifier, AdditiveRulesRegressor, RulelodeError


@pytest.fixture
def mixed():
    """Numbers and categories with missing values, three classes and a number that depend on them."""
    rng = np.random.default_rng(0)
    x, z, kind = rng.normal(size=900), rng.uniform(0, 10, 900), rng.choice(list("abcdef"), 900)
    value = np.where((z > 3) & (z <= 7), 3 * x, -x) + 4 * np.isin(kind, ["a", "c"]) + rng.normal(0, 0.1, 900)
    frame = pl.DataFrame({"x": x, "z": z, "kind": kind, "value": value, "grade": np.digitize(value, [0, 3])})
    return frame.with_columns(
        frame["x"].scatter(range(0, 900, 30), None), frame["kind"].scatter(range(5, 900, 40), None)
    )


def matching(db, run):
    """For each rule, the rows of the table t that its SQL predicate selects."""
    tests = ", ".join(f"coalesce({predicate}, false) as r{i}" for i, predicate in enumerate(db.rules(run)["predicate"]))
    return db.sql(f"select {tests} from t").to_numpy()


@pytest.mark.parametrize("two_classes", [False, True])
def test_probabilities_are_the_softmax_of_the_matching_rules_points(db, mixed, two_classes):
    db.load(mixed.with_columns(pl.col("grade") > 1) if two_classes else mixed, name="t")
    assert db.train("t", target="grade", ignore="value", name="m")["model"] == "additive"
    rules, scores, matches = db.rules("m"), db.score("m", "t", explain=True), matching(db, "m")
    odds = np.exp(matches @ np.array(rules["points"].to_list()))
    np.testing.assert_allclose(scores.select("^probability_.*$"), odds / odds.sum(axis=1, keepdims=True), rtol=1e-9)
    assert rules["antecedent_count"].to_list() == matches.sum(axis=0).tolist()
    assert scores["rule_id"].is_null().all()
    for row, own in zip(scores.rows(named=True), matches, strict=True):
        assert [part["rule_id"] for part in row["parts"]] == (np.flatnonzero(own) + 1).tolist()
        assert sum(part["value"] for part in row["parts"]) == pytest.approx(row["points"], abs=1e-9)
        if two_classes:
            assert 1 / (1 + math.exp(-row["points"])) == pytest.approx(row[f"probability_{row['points_for']}"])
    assert db.evaluate("m", "t")["accuracy"] > 0.9


def test_a_number_is_the_sum_of_the_matching_rules_lines(db, mixed):
    db.load(mixed, name="t")
    db.train("t", target="value", ignore="grade", max_rules=12, name="m")
    matches, total = matching(db, "m"), np.zeros(900)
    for term in db.view("coefficients", "m").drop_nulls("rule_id").rows(named=True):
        inputs = 1 if term["term"] == "intercept" else mixed[term["term"]].fill_null(term["median"]).to_numpy()
        total += matches[:, term["rule_id"] - 1] * term["value"] * inputs
    scores = db.score("m", "t", explain=True)
    np.testing.assert_allclose(scores["prediction"], total.clip(mixed["value"].min(), mixed["value"].max()), atol=1e-9)
    far = db.score("m", {"x": [1e9, -1e9], "z": [5, 5], "kind": ["a", "new"]}, explain=True)
    assert far["explanation"][0].endswith(f"x taken as {mixed['x'].max()}")
    for found in (scores, far):
        np.testing.assert_allclose(
            found["parts"].list.eval(pl.element().struct["value"]).list.sum(), found["prediction"], atol=1e-9
        )
    assert db.evaluate("m", "t")["rmse"] < 0.25 * db.evaluate("m", "t")["baselines"]["line"]["rmse"]


@pytest.mark.parametrize(
    ("estimator", "target"), [(AdditiveRulesClassifier, "grade"), (AdditiveRulesRegressor, "value")]
)
@pytest.mark.parametrize(("max_rules", "max_conditions"), [(1, 1), (7, 2), (60, 3)])
def test_size_is_bounded_and_a_column_has_one_condition(mixed, estimator, target, max_rules, max_conditions):
    model = estimator(max_rules=max_rules, max_conditions=max_conditions).fit(mixed["x", "z", "kind"], mixed[target])
    assert 0 < model.n_rules_ <= max_rules
    antecedents = model.rules_["antecedent"].to_list()
    assert len(set(map(tuple, antecedents))) == len(antecedents) == model.n_rules_ + 1
    for antecedent in antecedents:
        assert len(antecedent) <= max_conditions
        assert all(sum(column in label for label in antecedent) <= 1 for column in ("x", "z", "kind"))


def test_conditions_on_one_column_merge_into_a_range_or_a_set():
    X = pl.DataFrame(itertools.product(range(20), "abcdefgh"), schema=["n", "c"], orient="row")
    y = X["n"].is_between(6, 12) & X["c"].is_in(["b", "e"])
    model = AdditiveRulesClassifier(max_rules=1).fit(pl.concat([X] * 5), pl.concat([y] * 5))
    assert model.rules_["antecedent"][0].to_list() == ["5.5<n<=12.5", "c in {b, e}"]


def test_a_limit_on_conditions_holds_where_the_target_needs_more():
    X = pl.DataFrame(list(itertools.product([False, True], repeat=3)) * 20, schema=list("abc"), orient="row")
    y = X["a"] & X["b"] & X["c"]
    assert AdditiveRulesClassifier(max_conditions=2).fit(X, y).rules_["antecedent"].list.len().max() <= 2
    assert AdditiveRulesClassifier().fit(X, y).score(X, y) == 1


def test_noise_gets_few_rules():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1000, 8)), rng.integers(0, 2, 1000)
    assert AdditiveRulesClassifier().fit(X, y).n_rules_ <= 3
    assert AdditiveRulesRegressor().fit(X, rng.normal(size=1000)).n_rules_ <= 10


@pytest.mark.parametrize("target", ["grade", "value"])
def test_threads_and_row_order_change_nothing(db, mixed, target):
    frame = mixed["x", "z", "kind", target][:250]
    db.train(frame, target=target, threads=1, name="a")
    db.train(frame.sample(fraction=1, shuffle=True, seed=1), target=target, threads=3, name="b")
    assert_frame_equal(db.rules("a"), db.rules("b"), check_exact=True)
    assert db.view("size_search", "a").filter("chosen")["n_rules"].item() >= db.rules("a").height - 1


@pytest.mark.parametrize(
    "frame",
    [
        {"x": [1, 2, 3], "y": [5.0] * 3},
        {"x": [1.0], "y": [2.5]},
        {"a": [1, 2], "b": [2, 4], "c": [None, None], "y": [0.5, 1.5]},
        {"y": [1.5, 2.5]},
    ],
)
def test_degenerate_tables_get_finite_predictions(db, frame):
    db.train(frame, target="y", name="m")
    assert db.score("m", frame)["prediction"].is_finite().all()


def test_very_many_categories_and_list_columns():
    rng = np.random.default_rng(0)
    shop, items = rng.zipf(1.3, 4000).clip(0, 900), [list(rng.choice(list("pqr"), 2)) for _ in range(4000)]
    X, y = (
        {"shop": [f"s{n}" for n in shop], "items": items},
        [(n == 3) or "p" not in own for n, own in zip(shop, items, strict=True)],
    )
    assert AdditiveRulesClassifier().fit(X, y).score(X, y) == 1


def test_the_scorecard_and_the_notebook_show_the_rules(cli, customers):
    cli("train customers.csv --target churned --max-rules 4 --name m")
    shown = cli("rules m").stdout
    assert all(
        word in shown for word in ("conditions", "points", "rows", "base", "contract=monthly", "log odds of 'yes'")
    )
    model = AdditiveRulesClassifier(max_rules=2)
    assert "AdditiveRulesClassifier" in model._repr_mimebundle_()["text/html"]
    page = model.fit({"x": ["<b>", "a"] * 9}, [1, 0] * 9)._repr_html_()
    assert "IF x=" in page
    assert "<b>" not in page


@pytest.mark.parametrize("options", [{"max_rules": 0}, {"max_conditions": None}, {"n_bins": 300}, {"bins": "odd"}])
def test_bad_settings(mixed, options):
    with pytest.raises(RulelodeError, match=r"max_rules=|max_conditions=|bins"):
        AdditiveRulesClassifier(**options).fit(mixed["x", "z"], mixed["grade"])
