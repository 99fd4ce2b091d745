"""Claims about chance hold on data with nothing in it, and real effects are still found."""

import random

import numpy as np
import polars as pl
import pytest

from rulelode import mine_rules
from rulelode.engine.mining import group_search

from oracles import baskets as oracle


def p_values(found):
    rows = found["antecedent", "consequent", "count", "antecedent_count", "consequent_count", "p_value"].rows()
    return {(tuple(left), tuple(right), *counts): p_value for left, right, *counts, p_value in rows}


@pytest.mark.parametrize("correction", ["none", "bonferroni", "holm", "bh"])
@pytest.mark.parametrize(("min_count", "min_confidence"), [(5, 0.3), (1, 0), (12, 0.6)])
def test_significance_is_fishers_test_over_the_whole_family(correction, min_count, min_confidence):
    rng = random.Random(0)
    baskets = [[item for item in "abcde" if rng.random() < share] for share in [0.25, 0.7] * 50]
    baskets[0] += ["rare"]
    rules = oracle.rules(baskets, min_count, min_confidence)
    options = {"min_count": min_count, "min_confidence": min_confidence, "correction": correction}
    found = p_values(mine_rules(baskets, max_p_value=1, **options))
    if correction == "none":
        assert found == pytest.approx({rule: oracle.fisher(rule, len(baskets)) for rule in rules})
    else:
        # The chance of passing the thresholds is bounded from above, so a p-value may be a little higher.
        for rule, exact in oracle.corrected(rules, baskets, min_count, min_confidence, correction).items():
            assert exact * (1 - 1e-6) <= found[rule] <= exact * 1.1
    kept = p_values(mine_rules(baskets, max_p_value=0.05, **options))
    assert 0 < len(kept) < len(rules)
    assert kept == {rule: p_value for rule, p_value in found.items() if p_value <= 0.05}


def noise(seed):
    rng = np.random.default_rng(seed)
    flags = pl.DataFrame(rng.random((1000, 40)) < 0.1)
    return flags.with_columns(w=rng.lognormal(0, 1.5, 1000), y=pl.Series(rng.random(1000) < 0.05))


AS_BASKETS = {"ignore": ["w", "y"], "layout": "one-hot"}
THRESHOLDS = {
    "support": {**AS_BASKETS, "min_support": 0.005},
    "default": AS_BASKETS,
    "top": {**AS_BASKETS, "top_k": 20},
    "top, any confidence": {**AS_BASKETS, "top_k": 20, "min_confidence": 0},
    "high support": {**AS_BASKETS, "min_count": 18, "min_confidence": 0},
    "bh": {**AS_BASKETS, "min_count": 4, "min_confidence": 0.3, "correction": "bh"},
    "closed": {**AS_BASKETS, "min_count": 3, "kind": "closed"},
    "maximal": {**AS_BASKETS, "min_count": 4, "kind": "maximal"},
    "required": {**AS_BASKETS, "min_count": 4, "require_consequent": "column_0"},
    "pairs": {**AS_BASKETS, "min_count": 4, "min_confidence": 0, "max_consequents": 2},
    "weights": {"ignore": "y", "layout": "one-hot", "weight": "w", "min_support": 0.01, "max_conditions": 2},
    "a class's support": {
        "ignore": "w",
        "target": "y",
        "support_of": "class",
        "min_support": 0.1,
        "min_confidence": 0,
        "max_conditions": 2,
    },
    "class weights": {
        "ignore": "w",
        "target": "y",
        "class_weight": "balanced",
        "min_support": 0.02,
        "max_conditions": 2,
    },
}


@pytest.mark.parametrize("name", THRESHOLDS)
def test_noise_gives_rules_no_more_often_than_stated(name):
    """At a true rate of 5%, over 6 of 40 sets have rules once in 300 tries."""
    n_sets = sum(mine_rules(noise(seed), max_p_value=0.05, **THRESHOLDS[name]).height > 0 for seed in range(40))
    assert n_sets <= 6


def test_a_family_too_large_to_list(monkeypatch):
    monkeypatch.setattr(group_search, "MAX_RESULTS", 10)
    assert sum(mine_rules(noise(seed), max_p_value=0.05, **THRESHOLDS["support"]).height > 0 for seed in range(20)) <= 3
    planted = noise(0).with_columns(column_1=pl.col("column_1") | pl.col("column_0"))
    found = mine_rules(planted, max_p_value=0.05, **THRESHOLDS["support"])
    assert (["column_0"], ["column_1"]) in found["antecedent", "consequent"].rows()


def test_hundreds_of_the_groceries_rules_survive(data):
    found = mine_rules(data / "baskets/groceries.csv", min_support=0.003, min_confidence=0.3, max_p_value=0.01)
    assert found.height > 500


def table(seed, effect=0.0, shift=0.0, n_rows=800):
    rng = np.random.default_rng(seed)
    numbers = {f"x{place}": rng.normal(shift * (place == 0), size=n_rows) for place in range(4)}
    words = {f"c{size}": rng.integers(0, size, n_rows).astype(str) for size in (2, 3, 8, 30)}
    push = effect * (numbers["x0"] > 0)
    targets = {"label": rng.random(n_rows) < 0.2 + 0.6 * push, "amount": rng.lognormal(size=n_rows) + 5 * push}
    return pl.DataFrame(numbers | words | targets)


LEARNERS = {
    "additive": {"max_rules": 12},
    "cba": {"model": "cba"},
    "caar": {"model": "caar"},
    "causal-tree": {"model": "causal-tree", "alpha": 0.9},
    "crqar": {"model": "crqar"},
    "additive numbers": {"max_rules": 30, "target": "amount", "ignore": "label"},
    "crqar numbers": {"model": "crqar", "target": "amount", "ignore": "label"},
}


def train(db, rows, name):
    db.train(rows, name="m", replace=True, **{"target": "label", "ignore": "amount", **LEARNERS[name]})


@pytest.mark.parametrize("name", LEARNERS)
def test_nothing_drifts_in_noise(db, name):
    """At a true rate of 1%, over 1 of 12 has an alarm once in 160 tries. Many new rows show a choice's luck best."""
    n_alarms = 0
    for seed in range(12):
        train(db, table(seed), name)
        n_alarms += db.evaluate("m", table(100 + seed, n_rows=[800, 20_000][seed % 2]))["drifted_rules"] > 0
    assert n_alarms <= 1


@pytest.mark.parametrize("name", LEARNERS)
def test_real_drift_is_found(db, name):
    train(db, table(0, effect=1, n_rows=2000), name)
    for new, has_drifted in (({"effect": 1}, False), ({"effect": 0.3}, True), ({"effect": 1, "shift": 1}, True)):
        assert (db.evaluate("m", table(1, n_rows=2000, **new))["drifted_rules"] > 0) == has_drifted


@pytest.mark.parametrize(("name", "options"), [("lending", {"max_rules": 12}), ("telco", {})])
def test_random_halves_of_a_real_table(db, data, name, options):
    for seed in range(6):
        rows = pl.read_parquet(data / f"real/{name}_train.parquet").sample(fraction=1, shuffle=True, seed=seed)
        db.train(rows[: rows.height // 2], target="target", name="m", replace=True, **options)
        assert db.evaluate("m", rows[rows.height // 2 :])["drifted_rules"] == 0
