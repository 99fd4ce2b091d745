"""Whole-number weights act as copies of their rows, in mining and in every learner."""

import random

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import Note, RulelodeError, mine_itemsets, mine_rules

import generated

LEARNERS = {
    "additive": rulelode.AdditiveRulesClassifier(),
    "cba": rulelode.CBAClassifier(),
    "caar": rulelode.CAARClassifier(),
    "causal-tree": rulelode.CausalTreeClassifier(alpha=0.85),
    "crqar": rulelode.CRQARClassifier(),
}


def weights_for(n_rows, seed):
    """Few different weights, or many."""
    rng = random.Random(seed)
    return [rng.randint(place == 0, [3, 40][seed % 2]) for place in range(n_rows)]


def copied(frame, weights):
    return frame[np.repeat(np.arange(len(weights)), weights)]


@pytest.mark.parametrize("engine", ["auto", "sql", "bitmap"])
@pytest.mark.parametrize("seed", range(8))
def test_class_rules(seed, engine):
    frame, options = generated.frame(*generated.table(seed)), generated.thresholds(seed)
    weights = weights_for(frame.height, seed)
    expected = mine_rules(copied(frame, weights), target="y", measures="all", **options)
    found = mine_rules(
        frame.with_columns(w=pl.Series(weights)),
        target="y",
        weight="w",
        engine=engine,
        measures="all",
        predicate=True,
        **options,
    )
    same = [name for name in expected.columns if not name.endswith("count")]
    assert found.select(same).rows() == expected.select(same).rows()
    assert found["weight"].to_list() == expected["count"].to_list()
    present = frame.filter(pl.Series(weights) > 0)
    for predicate, n_rows in found["predicate", "antecedent_count"][:20].rows():
        assert present.sql(f"select * from self where {predicate}").height == n_rows


@pytest.mark.parametrize("kind", ["frequent", "closed", "maximal"])
@pytest.mark.parametrize("seed", range(10))
def test_baskets(seed, kind):
    frame = pl.DataFrame({"items": generated.baskets(seed)})
    weights, options = (
        weights_for(frame.height, seed),
        {"min_support": 0.08, "kind": kind, "max_length": [None, 3][seed % 3 == 0]},
    )
    weighted = frame.with_columns(w=pl.Series(weights))
    expected, found = mine_itemsets(copied(frame, weights), **options), mine_itemsets(weighted, weight="w", **options)
    assert sorted(found["items", "weight", "support"].rows()) == sorted(expected["items", "count", "support"].rows())
    for items, count in found["items", "count"][:20].rows():
        assert count == sum(weight > 0 and set(items) <= set(basket) for basket, weight in weighted.rows())
    options |= {"max_p_value": 0.9, "correction": "none"}
    expected, found = mine_rules(copied(frame, weights), **options), mine_rules(weighted, weight="w", **options)
    same = ["antecedent", "consequent", "support", "confidence", "lift", "p_value"]
    assert found.select(same).rows() == expected.select(same).rows()


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("seed", range(2))
def test_classifiers(customers, learner, seed):
    frame, weights, estimator = customers[:300].drop("customer_id"), weights_for(300, seed), LEARNERS[learner]
    expected = estimator.fit(copied(frame, weights), "churned").predict_proba(customers)
    found = estimator.fit(frame.drop("churned"), frame["churned"], sample_weight=weights).predict_proba(customers)
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize(
    "estimator", [rulelode.AdditiveRulesRegressor(max_rules=5), rulelode.CRQARRegressor()], ids=str
)
def test_regressors(customers, estimator):
    frame, weights = customers[:300].drop("customer_id"), weights_for(300, 1)
    expected = estimator.fit(copied(frame, weights), "monthly_charge").predict(customers)
    found = estimator.fit(frame.with_columns(w=pl.Series(weights)), "monthly_charge", "w").predict(customers)
    np.testing.assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("learner", LEARNERS)
def test_other_weights_have_mean_one_whatever_their_scale(db, customers, learner):
    db.train(customers, target="churned", model=learner, name="plain")
    db.train(customers.with_columns(w=1234.5), target="churned", model=learner, weight="w", name="weighted")
    assert_frame_equal(db.score("weighted", customers), db.score("plain", customers))
    plain, weighted = db.rules("plain"), db.rules("weighted")
    assert_frame_equal(
        weighted["antecedent", "count", "support", "chi_squared"],
        plain["antecedent", "count", "support", "chi_squared"],
    )
    assert weighted["weight"].to_list() == (plain["count"] * 1234.5).to_list()


def test_stored_weights_are_those_of_the_source_in_any_row_order(db, customers):
    frame = customers.drop("customer_id").with_columns(w=np.random.default_rng(0).lognormal(size=2000))
    db.load(frame, name="t")
    for name, source in (("a", "t"), ("b", frame.reverse())):
        db.mine(source, target="churned", weight="w", min_support=0.05, name=name)
    assert_frame_equal(db.rules("a"), db.rules("b"), check_exact=True)
    for rule in db.rules("a").rows(named=True)[::10]:
        rows, weight = db.sql(f"select count(*), sum(w) from t where {rule['predicate']}").row(0)
        assert (rule["antecedent_count"], rule["antecedent_weight"]) == (rows, pytest.approx(weight, rel=1e-7))
        assert rule["support"] == pytest.approx(rule["weight"] / frame["w"].sum(), rel=1e-7)
    again = db.evaluate("a", "t")["results"]
    np.testing.assert_allclose(again["confidence"], again["mined_confidence"])
    atomic = db.sql("select sum(support) from lode.atomic_rules where run = 'a' and label like 'contract=%'")
    assert atomic.item() == pytest.approx(1)


@pytest.mark.parametrize("learner", LEARNERS)
def test_balanced_classes_weigh_the_same_and_find_more_of_the_rare_one(db, customers, learner):
    rare = pl.concat([customers.filter(churned="no"), customers.filter(churned="yes")[:120]])
    db.train(rare, target="churned", model=learner, class_weight="balanced", name="balanced")
    db.train(rare, target="churned", model=learner, name="plain")
    weights = db.view("items", "balanced").filter(side="output")["weight"]
    np.testing.assert_allclose(weights, rare.height / 2, rtol=1e-6)
    assert db.evaluate("balanced", rare)["balanced_accuracy"] > db.evaluate("plain", rare)["balanced_accuracy"]


def test_a_long_table_weighs_each_basket_once():
    lines = {"order": [1, 1, 2, 3], "sku": ["a", "b", "a", "b"], "w": [0.5, 0.5, 0.25, 0.0]}
    with pytest.warns(Note, match="1 row where the weight 'w' is 0"):
        found = mine_itemsets(lines, basket="order", item="sku", weight="w", min_support=0.1)
    assert sorted(found["items", "count", "weight"].rows()) == [(["a"], 2, 0.75), (["a", "b"], 1, 0.5), (["b"], 1, 0.5)]
    with pytest.raises(RulelodeError, match="'w' differs within the basket 1"):
        mine_itemsets({**lines, "w": [1, 2, 1, 1]}, basket="order", item="sku", weight="w", min_support=0.1)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2, 1], "negative"),
        ([1, None, 1], "missing"),
        ([0, 0, 0], "zero"),
        (["1", "x", "1"], "numbers"),
        ([1, np.inf, 1], "outside"),
    ],
)
def test_bad_weights_name_their_column(db, weights, message):
    frame = {"x": ["a", "b", "a"], "y": ["p", "q", "p"], "heft": weights}
    db.train(frame, target="y", model="cba", ignore="heft", name="m")
    for work in (
        lambda: db.train(frame, target="y", weight="heft"),
        lambda: db.mine(frame, weight="heft"),
        lambda: (
            db.mine(frame, item="x", basket="y", weight="heft")
            if message != "outside"
            else db.mine(frame, weight="heft")
        ),
        lambda: db.evaluate("m", frame, weight="heft"),
    ):
        with pytest.raises(RulelodeError, match=f"'heft'.*{message}"):
            work()
