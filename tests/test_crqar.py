import json
import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics
from sklearn.linear_model import LinearRegression, Ridge

from rulelode import CRQARClassifier, CRQARRegressor, Note, RulelodeError

import generated
from conftest import rule_list
from oracles import cba, labels


@pytest.fixture
def steel():
    """Synthetic: a bent line, a category and some missing numbers."""
    rng = np.random.default_rng(0)
    cr, heat, grade = rng.uniform(0, 2, 300), rng.normal(900, 40, 300), rng.choice(["a", "b"], 300)
    strength = 300 + 80 * np.abs(cr - 1) + 0.2 * heat + 25 * (grade == "a") + rng.normal(0, 3, 300)
    heat[::17] = np.nan
    return pl.DataFrame({"cr": cr, "heat": heat, "grade": grade, "strength": strength})


def matching_rows(db, predicate):
    return db.sql(f"select coalesce({predicate}, false) from steel").to_series().to_numpy()


@pytest.mark.parametrize("seed", range(30))
def test_the_classifier_is_cba_without_the_cut(seed):
    rows, classes = generated.table(seed)
    options = generated.thresholds(seed)
    ranked = cba.without_constants(cba.class_rules(rows, classes, **options), rows)
    expected = [(labels(rule.antecedent), rule.label) for rule, _ in cba.coverage(ranked, rows, classes)]
    found = rule_list(CRQARClassifier(**options).fit(generated.frame(rows), classes).rules_)
    assert found == expected or (not expected and found[0][0] == [])


def test_the_tree_equals_trying_every_rule_and_every_rule_decides_a_row(db, steel):
    db.load(steel, name="steel")
    db.train("steel", target="strength", model="crqar", min_confidence=0.6, min_count=6, name="m")
    rules = db.rules("m")
    matches = np.array([matching_rows(db, predicate) for predicate in rules["predicate"]])
    assert matches.sum(axis=1).tolist() == rules["antecedent_count"].to_list()
    scores = db.score("m", "steel")
    assert (
        scores["rule_id"].fill_null(0).to_list()
        == np.where(matches.any(axis=0), matches.argmax(axis=0) + 1, 0).tolist()
    )
    assert set(scores["rule_id"]) == {None, *rules["rule_id"]}
    assert scores["fuzzy"].equals(scores["rule_id"].is_null())


def test_each_line_is_the_plain_line_plus_a_ridge_fit(db, steel):
    db.load(steel, name="steel")
    db.train("steel", target="strength", model="crqar", name="m")
    terms = {
        "cr": steel["cr"],
        "heat": steel["heat"].fill_nan(np.nanmedian(steel["heat"])),
        "grade=a": steel["grade"] == "a",
        "grade=b": steel["grade"] == "b",
    }
    X, y = pl.DataFrame(terms).cast(pl.Float64).to_numpy(), steel["strength"].to_numpy()
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    plain = Ridge(3).fit(Z, y).predict(Z)
    for rule_id, predicate in db.rules("m", limit=8)["rule_id", "predicate"].rows():
        rows = matching_rows(db, predicate)
        line = dict(db.sql(f"select term, value from lode.coefficients where rule_id = {rule_id}").rows())
        expected = plain + Ridge(3).fit(Z[rows], (y - plain)[rows]).predict(Z)
        np.testing.assert_allclose(line["intercept"] + X @ [line[term] for term in terms], expected)

    result, predicted = db.evaluate("m", steel), db.score("m", steel)["prediction"]
    assert [result["rmse"], result["mae"], result["r2"]] == pytest.approx(
        [
            metric(y, predicted)
            for metric in (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
        ]
    )
    assert result["baselines"]["line"]["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, plain))
    assert result["baselines"]["mean"]["rmse"] == pytest.approx(y.std())
    assert result["rmse"] < result["baselines"]["line"]["rmse"] / 2


# Two rules: x <= 3.5 (mean 1, spread 1) and x > 6.5 (mean 10, spread 2). Between them, no rule is confident.
X_BY_HAND = {"x": [0.0, 2, 0, 2, 5, 5, 8, 12, 8, 12]}
SETTINGS_BY_HAND = {"min_confidence": 1, "min_count": 2}


def weights_by_hand(x):
    low, high = math.exp(-((x - 1) ** 2) / 2), math.exp(-((x - 10) ** 2) / 8)
    return low / (low + high), high / (low + high)


def test_fuzzy_classes_equal_the_formula():
    model = CRQARClassifier(cuts={"x": [3.5, 6.5]}, **SETTINGS_BY_HAND).fit(X_BY_HAND, list("aaaaabbbbb"))
    np.testing.assert_allclose(model.predict_proba({"x": [3.6, 5]}), [weights_by_hand(3.6), weights_by_hand(5)])
    assert model.predict({"x": [3.6, 5]}).tolist() == ["a", "b"]
    np.testing.assert_allclose(model.predict_proba({"x": [None]}), [[0.5, 0.5]])


@pytest.mark.parametrize("consequent", ["rule", "category"])
def test_fuzzy_numbers_equal_the_formula(consequent):
    x, y = np.array(X_BY_HAND["x"]), np.array([10.0, 14, 11, 15, 19, 50, 52, 60, 53, 61])
    cuts = {"x": [3.5, 6.5], "target": [30]}
    model = CRQARRegressor(cuts=cuts, consequent=consequent, **SETTINGS_BY_HAND).fit(X_BY_HAND, y)
    lines = [model.coefficients_.filter(rule_id=rule_id)["value"].to_numpy() for rule_id in (1, 2)]
    row = model.explain({"x": [4.0]}).row(0, named=True)
    assert (row["rule_id"], row["fuzzy"]) == (None, True)
    assert [entry["weight"] for entry in row["fuzzy_weights"]] == pytest.approx(weights_by_hand(4))
    assert row["prediction"] == pytest.approx(
        sum(w * (a + b * 4) for w, (a, b) in zip(weights_by_hand(4), lines, strict=True))
    )
    if consequent == "category":
        for category, rows in enumerate((y <= 30, y > 30)):
            fit = LinearRegression().fit(
                x[rows, None], y[rows], [weights_by_hand(value)[category] for value in x[rows]]
            )
            np.testing.assert_allclose(lines[category], [fit.intercept_, *fit.coef_], rtol=1e-6)


def test_header_has_each_intervals_range_mean_and_spread(db):
    db.train(
        {**X_BY_HAND, "y": list("aaaaabbbbb")},
        target="y",
        model="crqar",
        cuts={"x": [3.5, 6.5]},
        name="m",
        **SETTINGS_BY_HAND,
    )
    columns = ("label", "minimum", "maximum", "mean", "spread")
    assert db.view("header", "m")[columns].rows()[:2] == [("x<=3.5", 0, 2, 1, 1), ("x>6.5", 8, 12, 10, 2)]
    assert db.view("items", "m")["spread"][1] == pytest.approx(0.05 * np.std(X_BY_HAND["x"]))


def test_far_inputs_get_finite_flagged_answers_that_add_up(db, steel):
    db.train(steel, target="strength", model="crqar", min_confidence=0.9, name="m")
    far = pl.DataFrame(
        {
            "cr": [1.0, 1e6, -1e308, math.inf, None],
            "heat": [900.0, -1e6, 1e308, -math.inf, None],
            "grade": ["a", "b", "new", None, None],
        }
    )
    scores = db.score("m", pl.concat([far, steel.drop("strength")]), explain=True)
    assert scores["outside_range"][:5].to_list() == [False, True, True, True, False]
    assert scores["prediction"].is_between(steel["strength"].min(), steel["strength"].max()).all()
    assert 0 < scores["fuzzy"].sum() < scores.height
    np.testing.assert_allclose(
        [sum(term["value"] for term in terms) for terms in scores["terms"].to_list()], scores["prediction"]
    )


def test_a_stored_regressor_scores_like_the_estimator(db, steel):
    db.train(steel, target="strength", model="crqar", min_confidence=0.7, name="m")
    model = CRQARRegressor(min_confidence=0.7).fit(steel.drop("strength"), steel["strength"])
    assert_frame_equal(db.score("m", steel, explain=True), model.explain(steel), check_exact=True)


@pytest.mark.parametrize("consequent", ["rule", "category"])
@pytest.mark.parametrize(
    "frame",
    [
        {"x": [1.0, 2, 3, 4], "y": [7.0] * 4},
        {"x": [1.0, 2, 3, 4] * 3, "twice": [2.0, 4, 6, 8] * 3, "same": [5] * 12, "y": [1.0, 2, 4, 8] * 3},
        {**{f"x{i}": [i, i * i, -i] for i in range(10)}, "y": [1.0, 2, 4]},
        {"x": [None, None], "y": [1.0, 2]},
        {"x": [1.0], "y": [1.0]},
    ],
    ids=["constant target", "collinear", "fewer rows than terms", "empty column", "one row"],
)
def test_degenerate_tables_get_finite_predictions(db, frame, consequent):
    db.train(frame, target="y", model="crqar", consequent=consequent, name="m")
    assert db.score("m", frame, explain=True)["prediction"].is_between(min(frame["y"]), max(frame["y"])).all()
    json.dumps(db.evaluate("m", frame) | {"results": None}, allow_nan=False)


def test_bad_numbers_name_their_column(db, steel):
    for column in ("cr", "strength"):
        with pytest.raises(RulelodeError, match=f"'{column}' has the value inf"):
            db.train(steel.with_columns(steel[column].clone().scatter(3, math.inf)), target="strength")
    with pytest.raises(RulelodeError, match="'grade' must hold numbers"):
        db.train(steel, target="grade", task="regression")
    steel.with_columns(steel["cr"].cast(pl.String).scatter(3, "trace")).write_csv("typo.csv")
    with pytest.raises(RulelodeError, match=r"'cr'.*'trace'"):
        db.train("typo.csv", target="strength")


def test_the_targets_type_picks_the_task(db, steel):
    assert db.train(steel, target="strength")["task"] == "regression"
    for divisor, task, other in ((1, "regression", "classification"), (50, "classification", "regression")):
        whole = steel.with_columns((pl.col("strength") // divisor).cast(int))
        with pytest.warns(Note, match=f"Assumed {task}.*task='{other}'"):
            assert db.train(whole, target="strength", model="crqar")["task"] == task
        assert db.train(whole, target="strength", model="crqar", task=other)["task"] == other
    with pytest.raises(RulelodeError, match="model='additive'"):
        db.train(steel, target="strength", model="caar")


def test_a_printed_rule_can_be_checked_on_a_calculator(cli, db, steel):
    steel.drop("grade").drop_nans().write_csv("steel.csv")
    cli("train steel.csv --target strength --model crqar --name m")
    row = db.score("m", "steel.csv", keep=["cr", "heat"]).cast({"cr": float, "heat": float}).row(0, named=True)
    printed = cli(f"rules m --where 'rule_id = {row['rule_id']}'").stdout
    assert f"THEN {row['interval_lower']} <= strength <= {row['interval_upper']}, strength = " in printed
    assert eval(printed.rpartition("strength = ")[2], row) == pytest.approx(row["prediction"], rel=1e-5)
    assert "spread" in cli("rules m --header").stdout
    assert len(cli("rules m --tree").stdout.splitlines()) == db.view("tree_nodes", "m").height
    assert "a plain line" in cli("evaluate m steel.csv").stdout


def test_a_printed_line_has_enough_digits_where_large_terms_cancel():
    X = {"t": 1.7e9 + 10 * np.arange(100)}
    row = CRQARRegressor().fit(X, np.arange(100.0)).explain(X).row(3, named=True)
    assert eval(row["explanation"].rpartition(" = ")[2], {"t": X["t"][3]}) == pytest.approx(row["prediction"], abs=1e-3)
