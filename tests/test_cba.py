from collections import Counter

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from rulelode import CBAClassifier, RulelodeError

import generated
from conftest import rule_list
from oracles import cba, first_match, labels, matches


@pytest.mark.parametrize("seed", range(150))
def test_builder_equals_naive_m1_and_m2(seed):
    rows, classes = generated.table(seed)
    options = generated.thresholds(seed)
    engine = "sql" if seed % 10 == 0 else "auto"
    model = CBAClassifier(engine=engine, **options).fit(generated.frame(rows), classes)
    ranked = cba.without_constants(cba.class_rules(rows, classes, **options), rows)
    for builder in (cba.m1, cba.m2):
        expected, steps = builder(ranked, rows, classes)
        assert rule_list(model.rules_) == [(labels(antecedent), label) for antecedent, label in expected]
        assert model.coverage_["class_counts", "default_class", "total_errors"].rows() == steps
    deciding = [first_match(expected, row) + 1 for row in rows]
    assert model.explain(generated.frame(rows))["rule_id"].to_list() == deciding


def test_builder_equals_m1_when_bitmaps_shrink():
    rows, classes = generated.table(11, max_rows=30_000, max_columns=5)
    assert len(rows) > 10_000
    options = {"min_support": 0.01, "support_of": "class", "min_confidence": 0.3, "max_conditions": 2}
    expected, steps = cba.m1(cba.without_constants(cba.class_rules(rows, classes, **options), rows), rows, classes)
    model = CBAClassifier(**options).fit(generated.frame(rows), classes)
    assert rule_list(model.rules_) == [(labels(antecedent), label) for antecedent, label in expected]
    assert model.coverage_["total_errors"].to_list() == [total for *_, total in steps]


@pytest.mark.parametrize("seed", range(30))
def test_probabilities_follow_the_formula_and_favour_the_prediction(seed):
    rows, classes = generated.table(seed)
    options = generated.thresholds(seed)
    expected, _ = cba.m1(cba.without_constants(cba.class_rules(rows, classes, **options), rows), rows, classes)
    model = CBAClassifier(**options).fit(generated.frame(rows), classes)
    found = model.predict_proba(generated.frame(rows))
    assert (model.classes_[found.argmax(axis=1)] == model.predict(generated.frame(rows))).all()
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-14)
    deciding = [first_match(expected, row) for row in rows]
    for row, rule in enumerate(deciding):
        antecedent, label = expected[rule]
        counted = [
            matches(antecedent, other) if antecedent else place == rule
            for other, place in zip(rows, deciding, strict=True)
        ]
        counts = Counter(np.array(classes)[counted])
        formula = {c: (counts[c] + classes.count(c) / len(rows)) / (sum(counted) + 1) for c in model.classes_}
        if all(formula[label] > value for other, value in formula.items() if other != label):
            np.testing.assert_allclose(found[row], list(formula.values()))


@pytest.mark.parametrize("engine", ["auto", "sql", "bitmap"])
def test_the_lucs_kdd_example(db, folder, engine):
    (folder / "tiny.num").write_text("a b e\na e\nb e\nc d f\nc f\nd f\nb c e\na d f\n")
    options = {"min_count": 1, "min_confidence": 0.3, "engine": engine}
    assert db.mine("tiny.num", **options)["n_rules"] == 10
    db.train("tiny.num", model="cba", name="tiny", **options)
    assert rule_list(db.rules("tiny")) == [(["b"], "e"), (["d"], "f"), (["a"], "e"), ([], "f")]
    assert db.evaluate("tiny", "tiny.num")["accuracy"] == 1


def test_from_run_builds_the_same_classifier(db, customers):
    options = {"target": "churned", "min_support": 0.01, "support_of": "class", "max_conditions": 3}
    db.mine("customers.csv", name="mined", **options)
    db.train("customers.csv", model="cba", name="direct", **options)
    db.train(from_run="mined", name="rebuilt")
    assert_frame_equal(db.rules("rebuilt"), db.rules("direct"))
    assert_frame_equal(db.score("rebuilt", customers), db.score("direct", customers))


def test_from_run_uses_only_the_chosen_rules_and_recounts_them(db, customers):
    db.mine(customers, target="churned", min_support=0.01, name="mined")
    db.mine(customers, target="contract", min_support=0.01, name="other")
    db.train(customers[:500], from_run="mined", where="class = 'yes' and len(antecedent) < 3", name="few")
    rules = db.rules("few")
    assert set(rules["class"][:-1]) == {"yes"}
    assert rules["antecedent"].list.len().max() == 2
    assert rules["n_rows"][-1] == 500
    with pytest.raises(RulelodeError, match="min_support= does not go with from_run="):
        db.train(customers, from_run="mined", min_support=0.1)
    with pytest.raises(RulelodeError, match="predicts 'churned'"):
        db.train(customers, from_run="mined", target="contract")
    with pytest.raises(RulelodeError, match="classes that the run lacks: 'maybe'"):
        db.train(customers.with_columns(churned=pl.lit("maybe")), from_run="mined")


def test_no_rule_has_more_conditions_than_the_limit():
    X = np.array([[a, b, c] for a in (False, True) for b in (False, True) for c in (False, True)] * 5)
    y = X.all(axis=1)
    assert CBAClassifier(max_conditions=2, min_confidence=0.2).fit(X, y).rules_["antecedent"].list.len().max() <= 2
    assert CBAClassifier(max_conditions=3).fit(X, y).score(X, y) == 1
