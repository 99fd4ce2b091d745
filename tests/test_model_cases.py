"""Inputs on which rule learners go wrong, for every classifier."""

import pickle
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import rulelode
from rulelode import Note, RulelodeError

ESTIMATORS = {
    "additive": "AdditiveRulesClassifier",
    "cba": "CBAClassifier",
    "caar": "CAARClassifier",
    "causal-tree": "CausalTreeClassifier",
    "crqar": "CRQARClassifier",
}


@pytest.fixture(params=ESTIMATORS)
def learner(request):
    return request.param


@pytest.fixture
def estimator(learner):
    return getattr(rulelode, ESTIMATORS[learner])()


@pytest.fixture
def Xy(customers):
    return customers.drop("churned", "customer_id"), customers["churned"]


@pytest.mark.parametrize(
    "frame",
    [
        {"x": ["a", "b", "a"], "y": ["p", "p", "p"]},
        {"x": ["a"] * 3, "n": [1.0] * 3, "empty": [None] * 3, "y": ["p", "q", "p"]},
        {"y": ["p", "q", "p"]},
        {"x": ["a"], "y": ["p"]},
    ],
)
def test_nothing_to_learn_gives_a_default_only_model(db, learner, frame):
    with pytest.warns(Note, match="always predicts 'p'"):
        assert db.train(frame, target="y", model=learner, name="m")["n_rules"] == 0
    assert db.rules("m")["antecedent", "class", "predicate"].rows() == [([], "p", "true")]
    assert (
        db.score("m", {"other": [1, 2]}, explain=True)["prediction", "rule_id"].rows()
        == [("p", None if learner == "additive" else 1)] * 2
    )


def test_a_rare_class_gets_its_rule_and_is_not_the_default(estimator):
    X = {"channel": ["fax"] * 3 + ["web", "shop"] * 48 + ["web"], "day": ["mon", "tue"] * 50}
    y = ["fraud"] * 3 + ["ok"] * 97
    model = estimator.fit(X, y)
    assert model.predict(X).tolist() == y
    assert (["channel=fax"], ["class=fraud"]) in model.rules_["antecedent", "consequent"].rows()
    assert model.predict({"channel": ["pigeon"], "day": ["sun"]}).tolist() == ["ok"]


@pytest.mark.parametrize(
    "labels", [["low", "mid", "high"], [10, 9, -1], [True, False], [1.0, 2.0], np.array([3, 1], np.int8)]
)
def test_labels_keep_their_type(db, learner, estimator, labels):
    y = np.tile(labels, 12)
    X = {"x": [f"v{label}" for label in y]}
    model = estimator.fit(X, y)
    assert model.classes_.tolist() == sorted(set(y.tolist()))
    assert model.predict(X).dtype == y.dtype
    assert model.predict(X).tolist() == y.tolist()
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    db.train({**X, "y": y}, target="y", model=learner, task="classification", name="m")
    stored = db.score("m", X)["prediction"].to_list()
    assert [(value, type(value)) for value in stored] == [(value, type(value)) for value in y.tolist()]


def test_an_unseen_category_leaves_other_rows_alone(estimator, Xy):
    X, y = Xy
    model = estimator.fit(X, y)
    odd = X[:20].with_columns(X["contract"][:20].scatter(3, "weekly"))
    with pytest.warns(Note, match="1 row, in 'contract'"):
        scores = model.predict_proba(odd)
    assert np.isfinite(scores).all()
    np.testing.assert_array_equal(scores, np.vstack([model.predict_proba(odd[row]) for row in range(20)]))


def test_an_id_makes_no_rule_and_a_leak_is_named(db, learner, customers):
    leaky = customers[:200].with_columns(closed=pl.col("churned") == "yes")
    with pytest.warns(Note) as notes:
        db.train(leaky, target="churned", model=learner, name="m")
    assert ["'customer_id'" in str(notes[0].message), "'closed'" in str(notes[1].message)] == [True, True]
    assert db.sql("from lode.items where column_name = 'customer_id'").is_empty()
    assert db.evaluate("m", leaky)["accuracy"] == 1
    db.train(leaky, target="churned", model=learner, name="kept", categorical="customer_id")
    assert db.view("columns", "kept").filter(column_name="customer_id")["categories"].list.len().item() == 200


def test_odd_names_and_values_give_the_same_model(db, learner, customers):
    plain = customers.drop("customer_id")
    names = dict(zip(plain.columns, ["*", "a.b", "größe", "it's \"", "prediction", "order"], strict=True))
    spell = {"monthly": "m=,|", "two-year": "t'\"<b>", "yearly": "y\n[red]"}
    odd = pl.DataFrame([(c.replace(spell) if c.name == "contract" else c).alias(names[c.name]) for c in plain])
    db.train(plain, target="churned", model=learner, name="plain")
    db.load(odd, name="odd 'table'")
    db.train("odd 'table'", target="order", model=learner, name="it's odd")
    assert_frame_equal(db.score("it's odd", odd), db.score("plain", plain))
    for predicate, expected in db.rules("it's odd")["predicate", "antecedent_count"][::5].rows():
        assert db.sql(f"select count(*) from \"odd 'table'\" where {predicate}").item() == expected
    kept = db.score("it's odd", odd, keep=["prediction", "*"])
    assert kept.columns[:3] == ["source_prediction", "*", "prediction"]


def test_rows_without_a_target_are_left_out(db, learner, customers):
    gappy = pl.concat([customers, customers[:7].with_columns(churned=None)])
    db.train(customers, target="churned", model=learner, name="whole")
    with pytest.warns(Note) as notes:
        db.train(gappy, target="churned", model=learner, name="gappy")
    assert "7 rows" in str(notes[0].message)
    assert_frame_equal(db.rules("gappy"), db.rules("whole"))
    with pytest.warns(Note, match="7 rows"):
        assert db.evaluate("whole", gappy) | {"results": 0} == db.evaluate("whole", customers) | {"results": 0}


def test_columns_are_found_by_name(estimator, Xy):
    X, y = Xy
    model = estimator.fit(X, y)
    reordered = X.select(X.columns[::-1]).with_columns(extra=1)
    np.testing.assert_array_equal(model.predict_proba(reordered), model.predict_proba(X))
    with pytest.raises(RulelodeError, match="No column 'support_calls'"):
        model.predict(X.drop("support_calls"))
    with pytest.raises(RulelodeError, match="'tenure_months' must hold numbers, but has the value 'many'"):
        model.predict(X.with_columns(tenure_months=pl.lit("many")))
    assert model.predict_proba(X[:0]).shape == (0, 2)


def test_false_is_a_condition(estimator):
    y = np.array([True, True, False] * 10)
    model = estimator.fit({"flag": y}, y)
    assert model.score({"flag": y}, y) == 1
    assert ["flag=false"] in model.rules_["antecedent"].to_list()


def test_every_frame_library_gives_the_same_model(estimator, Xy):
    X, y = Xy
    expected = clone(estimator).fit(X, y).predict_proba(X)
    frame = X.to_pandas()
    categories = X.with_columns(pl.col(pl.String).cast(pl.Categorical))
    for same in (
        frame,
        frame.astype(object),
        frame.convert_dtypes(),
        X.to_arrow(),
        X.lazy(),
        X.to_numpy(),
        X.rows(),
        categories,
        categories.to_pandas(),
    ):
        model = clone(estimator).fit(same, pd.Series(y.to_list()))
        np.testing.assert_array_equal(model.predict_proba(same), expected)
        np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_scikit_learn_can_clone_pickle_and_cross_validate(estimator, Xy):
    X, y = Xy
    assert cross_val_score(estimator, X, y, cv=3, scoring="roc_auc").mean() > 0.7
    model = estimator.fit(X, y)
    assert model.feature_names_in_.tolist() == X.columns
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_a_stored_model_scores_like_the_estimator(db, learner, estimator, Xy):
    X, y = Xy
    db.train("customers.csv", target="churned", model=learner, name="m")
    assert_frame_equal(db.score("m", "customers.csv", explain=True), estimator.fit(X, y).explain(X), check_exact=True)


def test_dates_are_binned_and_printed_as_dates(estimator):
    days = [date(2024, 1, 1) + timedelta(days) for days in range(60)]
    model = estimator.set_params(n_bins=2).fit({"day": days}, ["early"] * 30 + ["late"] * 30)
    assert model.rules_["antecedent"][0].to_list() == ["day<=2024-01-30"]
    assert model.predict({"day": ["2024-01-30", "2024-01-31"]}).tolist() == ["early", "late"]


def test_a_continuous_target_is_refused(estimator):
    with pytest.raises(RulelodeError, match="continuous"):
        estimator.fit({"x": [1, 2, 3]}, [0.5, 1.5, 2.25])
