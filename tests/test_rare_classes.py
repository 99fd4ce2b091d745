"""A fraud analyst's job: ranking scores, a threshold, and drift."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import rulelode
from rulelode import RulelodeError


def payments(seed, n_rows=40_000, night_risk=3.0):
    rng = np.random.default_rng(seed)
    amount, hour, channel = (
        rng.lognormal(4, 1, n_rows),
        rng.integers(0, 24, n_rows),
        rng.choice(["shop", "web", "phone"], n_rows),
    )
    odds = np.exp(-8.3 + 3 * (amount > 250) + night_risk * (hour < 4) + 2 * (channel == "web"))
    label = np.where(rng.random(n_rows) < odds / (1 + odds), "fraud", "ok")
    return pl.DataFrame({"amount": amount.round(2), "hour": hour, "channel": channel, "label": label})


@pytest.mark.parametrize("weight", [None, "amount"])
@pytest.mark.parametrize(("model", "target"), [("additive", "label"), ("cba", "label"), ("additive", "channel")])
def test_scores_equal_scikit_learns(db, model, target, weight):
    new = payments(1, 8000)
    db.train(payments(0, 8000), target=target, model=model, name="m")
    found, scores = db.evaluate("m", new, weight=weight), db.score("m", new)
    classes, weights = sorted(set(new[target])), weight and new[weight]
    shares = scores.select("^probability_.*$").to_numpy()
    ranked = [0] if target == "label" else range(3)
    for name, metric in (("roc_auc", metrics.roc_auc_score), ("average_precision", metrics.average_precision_score)):
        expected = [metric(new[target] == classes[i], shares[:, i], sample_weight=weights) for i in ranked]
        assert found[name] == pytest.approx(np.mean(expected))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(new[target], shares, sample_weight=weights))
    assert found["accuracy"] == pytest.approx(
        metrics.accuracy_score(new[target], scores["prediction"], sample_weight=weights)
    )


def test_a_threshold_for_an_alert_rate_is_stored_and_holds_on_new_rows(cli, db):
    payments(0).write_parquet("old.parquet")
    trained = json.loads(
        cli("train old.parquet --target label --positive fraud --alert-rate 0.02 --name m --json").stdout
    )
    assert (trained["n_rows"], trained["held_out"]["rows"]) == (30_000, 10_000)
    assert 0.01 < trained["held_out"]["alert_rate"] <= 0.02
    assert db.view("runs", "m")["positive", "threshold"].row(0) == ("fraud", trained["threshold"])
    scores, result = db.score("m", payments(1)), db.evaluate("m", payments(1))
    assert ((scores["prediction"] == "fraud") == (scores["probability_fraud"] >= trained["threshold"])).all()
    assert result["alert_rate"] == pytest.approx(trained["held_out"]["alert_rate"], abs=0.005)
    assert result["classes"][0]["recall"] > 0.25
    assert "alert rate" in cli("evaluate m old.parquet").stdout


def test_a_threshold_for_a_precision_ignores_class_weights():
    frame, new = payments(0), payments(1)
    model = rulelode.AdditiveRulesClassifier(class_weight="balanced", min_precision=0.2, max_rules=8).fit(
        frame, "label"
    )
    assert metrics.precision_score(new["label"], model.predict(new), pos_label="fraud") == pytest.approx(0.25, abs=0.1)
    assert model.threshold_ > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": "frad"}, "Did you mean 'fraud'"),
        ({"min_precision": 0.999, "model": "caar"}, "best precision"),
        ({"alert_rate": 1e-6}, "Raise alert_rate="),
        ({"alert_rate": 0.1, "threshold": 0.3}, "only one of"),
        ({"target": "channel", "threshold": 0.3}, "positive="),
        ({"target": "amount", "positive": "1"}, "is for classes"),
    ],
)
def test_aims_that_cannot_be_met(db, options, message):
    with pytest.raises(RulelodeError, match=message):
        db.train(payments(0, 6000).with_columns(pl.col("amount") // 100), **{"target": "label", **options})


@pytest.mark.parametrize("model", ["additive", "cba"])
def test_each_rule_is_recounted_and_drift_shows(db, model):
    db.train(payments(0), target="label", model=model, class_weight="balanced", name="m")
    assert db.evaluate("m", payments(1))["drifted_rules"] == 0
    db.load(payments(2, night_risk=0), name="new")
    results = db.evaluate("m", "new", into="by_rule")["results"]
    assert "hour" in str(results.filter("drifted")["antecedent"].to_list())
    for rule, found in zip(db.rules("m").rows(named=True), db.sql("from by_rule").rows(named=True), strict=True):
        counted = db.sql(f"select count(*), avg((label = '{rule['class']}')::int) from new where {rule['predicate']}")
        assert (found["rows"], found["confidence"]) == pytest.approx(counted.row(0))


@pytest.mark.parametrize("test", [None, payments(1, 9000)], ids=["folds", "test"])
def test_a_comparison_ranks_by_average_precision(db, test):
    result = db.compare(
        payments(0, 9000), target="label", positive="fraud", models=["additive"], folds=5, test=test, name="c"
    )
    assert result.metric == "average_precision"
    assert result.ranking["model", "wins"].rows() == [("additive", 1), ("majority", 0)]
    assert db.view("folds", "c").filter(model="majority")["roc_auc"].unique().to_list() == [0.5]
