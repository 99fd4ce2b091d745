"""Watching a model's inputs, and comparing trained models."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from test_chance import LEARNERS, table, train
from test_formats import unpacked

import rulelode
from rulelode import Note, RulelodeError


def unlabelled(seed, **options):
    return table(seed, **options).drop("label", "amount")


def alarms(summary, kind="input"):
    return set(summary["results"].filter("alarm", kind=kind)["name"])


@pytest.mark.parametrize("name", LEARNERS)
def test_quiet_until_something_moves(db, name):
    train(db, table(0, effect=1), name)
    assert (
        sum(db.monitor("m", unlabelled(seed, n_rows=[60, 800, 20_000][seed % 3]))["alarms"] for seed in range(1, 7))
        == 0
    )
    moved = db.monitor("m", unlabelled(1, shift=1.5))
    assert alarms(moved) == {"x0"} and alarms(moved, "rule") and moved["score_psi"] > 0.5
    assert moved["alarms"] == moved["results"]["alarm"].sum()


def test_the_figures_against_a_recount(db):
    trained, new = table(0, effect=1), unlabelled(1, n_rows=1_000)
    train(db, trained, "additive")
    row = pl.int_range(pl.len())
    new = new.with_columns(
        c3=pl.when(row < 400).then(pl.lit("0")).otherwise("c3"),
        c8=pl.when(row < 300).then(pl.lit("unheard of")).otherwise("c8"),
        x1=pl.when(row >= 250).then("x1"),
    )
    summary = db.monitor("m", new)
    inputs = {own["name"]: own for own in summary["inputs"]}
    before, after = (own["c3"].value_counts(normalize=True).sort("c3")["proportion"] for own in (trained, new))
    assert inputs["c3"]["psi"] == pytest.approx(((after - before) * np.log(after / before)).sum())
    assert (inputs["c8"]["unseen"], inputs["x1"]["missing"], inputs["x1"]["trained_missing"]) == (0.3, 0.25, 0)
    assert alarms(summary) == {"c3", "c8", "x1"} and "accuracy" not in summary

    db.load(new, name="new")
    coverages = dict(summary["results"].filter(kind="rule")["rule_id", "coverage"].rows())
    for rule_id, predicate in db.rules("m")["rule_id", "predicate"].rows():
        assert coverages[rule_id] == db.sql(f"select count(*) / 1000 from new where {predicate}").item()


def test_a_sure_but_small_shift_is_no_alarm(db):
    train(db, table(0, effect=1, n_rows=20_000), "additive")
    summary = db.monitor("m", unlabelled(1, shift=0.1, n_rows=20_000))
    assert summary["results"].filter(name="x0")["p_value"].item() < 1e-6 and summary["alarms"] == 0


def test_labels_add_the_metrics(db):
    train(db, table(0, effect=1), "additive")
    new = table(1, effect=1).with_columns(label=pl.when(pl.col("x1") > 0).then("label"))
    summary, expected = db.monitor("m", new), db.evaluate("m", new)
    assert (summary["rows"], summary["labelled_rows"]) == (800, new["label"].count())
    assert [summary["accuracy"], summary["roc_auc"]] == pytest.approx([expected["accuracy"], expected["roc_auc"]])


def test_labels_spelt_differently_are_refused(db):
    train(db, table(0).with_columns(label=pl.col("c2").replace({"0": "no", "1": "yes"})), "additive")
    with pytest.raises(RulelodeError, match="Spell them as in training"):
        db.monitor("m", table(1).with_columns(label=pl.lit("YES")))


def test_numbers_outside_the_training_range(db):
    train(db, table(0, effect=1), "additive")
    new = unlabelled(1).with_columns(x2=pl.when(pl.int_range(800) < 80).then(9999).otherwise("x2"))
    (row,) = db.monitor("m", new)["results"].filter("alarm", kind="input").iter_rows(named=True)
    assert row["name"] == "x2" and row["unseen"] == pytest.approx(0.1, abs=0.01)
    assert not alarms(db.monitor("m", new, ignore="x2"))


def test_periods(db, in_parts):
    train(db, table(0, effect=1), "additive")
    months = [
        unlabelled(n, shift=1.5 * (n == 3)).with_columns(day=pl.date(2025, n, 9), c2=pl.lit("1")) for n in (3, 1, 2)
    ]
    whole = db.monitor("m", pl.concat(months), by="day:month")
    assert [(own["period"], own["rows"]) for own in whole["periods"]] == [(f"2025-0{n}", 800) for n in (1, 2, 3)]
    assert whole["results"].filter("alarm", name="x0")["period"].to_list() == ["2025-03"]
    assert whole["periods"][2]["score_psi"] == db.monitor("m", months[0])["score_psi"]
    assert "c3" not in alarms(db.monitor("m", unlabelled(1), by="c3"))
    in_parts(500)
    assert_frame_equal(db.monitor("m", pl.concat(months), by="day:month")["results"], whole["results"])
    with pytest.raises(RulelodeError, match="no unit 'mnth'"):
        db.monitor("m", months[0], by="day:mnth")


def test_the_exit_code_and_a_model_file(cli, db):
    train(db, table(0, effect=1), "additive")
    unlabelled(1).write_csv("same.csv")
    unlabelled(1, shift=2).write_csv("moved.csv")
    assert "no alarm" in cli("monitor m same.csv --fail-on-alarm").stdout
    assert alarms(db.monitor("m", "moved.csv"), "score")
    assert "ALARM" in cli("monitor m moved.csv --fail-on-alarm --output checks.csv", code=3).stdout
    cli("export m --format json --output m.json")
    from_file = json.loads(cli("monitor m.json moved.csv --json").stdout)
    assert from_file["alarms"] == pl.read_csv("checks.csv")["alarm"].sum() and from_file["unchecked"] == []
    with pytest.raises(RulelodeError, match="alarms in"):
        db.monitor("m", "moved.csv", fail_on_alarm=True)


def test_a_released_model_says_what_it_cannot_check(folder):
    db = rulelode.connect(unpacked("database_2.duckdb", folder / "old.duckdb"))
    with pytest.warns(Note, match="cannot be checked"):
        summary = db.monitor("cba", "customers")
    assert (summary["unchecked"], summary["score_psi"], summary["alarms"]) == (["score", "inputs"], None, 0)
    rules = summary["results"].filter(kind="rule")
    assert rules["coverage"].to_list() == pytest.approx(rules["trained_coverage"].to_list())


def test_stored_models_are_compared_as_they_are(cli, db):
    def rows(seed):
        frame = table(seed, n_rows=3_000).drop("amount")
        return frame.with_columns(label=(pl.col("c3") == "0") | ((pl.col("c2") == "1") & (pl.col("c8") == "5")))

    db.train(rows(0), target="label", model="cba", name="whole")
    db.train(rows(0), target="label", model="cba", name="blind", ignore="c8")
    new = rows(1)
    result = db.compare(new, run=["whole", "blind"])
    differ = db.score("whole", new)["prediction"] != db.score("blind", new)["prediction"]
    assert result.disagreement == {"blind": pytest.approx(differ.mean())}
    assert result.duels.filter(model="whole")["outcome"].item() == "win"
    assert dict(result.folds["model", "accuracy"].rows())["blind"] == db.evaluate("blind", new)["accuracy"]
    assert result.disagreements["antecedent"].to_list()[0] == ["c2=1", "c8=5"]
    assert result.disagreements["prediction", "other_prediction"].row(0) == ("true", "false")

    db.load(new, name="new")
    predicates = {run: dict(db.rules(run)["rule_id", "predicate"].rows()) for run in ("whole", "blind")}
    matches = result.rule_matches.drop_nulls("other_rule_id")
    assert matches["overlap"].max() == 1
    for row in matches[:20].iter_rows(named=True):
        own, other = predicates[row["model"]][row["rule_id"]], predicates[row["other"]][row["other_rule_id"]]
        query = f"select count_if({own} and {other}) / count_if({own} or {other}) from new"
        assert row["overlap"] == pytest.approx(db.sql(query).item())

    new.drop("label").write_csv("new.csv")
    assert "'whole' and 'blind' disagree on" in cli("compare new.csv --run whole --run blind --name d").stdout
    assert "c8=5" in cli("export d --format csv").stdout
    assert "--run names trained ones" in cli("compare new.csv --run whole --run blind --folds 3", code=2).output


def test_time_never_trains_on_later_rows():
    """The label follows x0 at first, and then turns against it. A shuffled fold would see both."""
    frame = table(0, n_rows=1_200).select("x0").with_row_index("day")
    frame = frame.with_columns(label=(pl.col("x0") > 0) ^ (pl.col("day") >= 900)).sample(
        fraction=1, shuffle=True, seed=0
    )
    folds = rulelode.compare(frame, target="label", time="day", models=["cba"], folds=3).folds.filter(model="cba")
    assert folds["train_rows"].to_list() == [300, 600, 900]
    assert folds["accuracy"].round(1).to_list() == [1, 1, 0]
    as_text = frame.with_columns(pl.col("day").cast(pl.Int32).cast(pl.Date).cast(pl.String))
    again = rulelode.compare(as_text, target="label", time="day", models=["cba"], folds=3).folds.filter(model="cba")
    assert again["accuracy"].equals(folds["accuracy"])
    with pytest.warns(Note, match="only 1 fold"):
        rulelode.compare(frame.with_columns(pl.col("day") // 900), target="label", time="day", models=["cba"], folds=3)


def test_a_fall_in_the_base_rate_is_not_blamed_on_the_rules(cli, db):
    def rows(seed, rate):
        frame = table(seed, n_rows=5_000).select("c2", "c3")
        return frame.with_columns(
            late=np.random.default_rng(seed + 9).random(5_000) < rate * (1 + 2 * (frame["c3"] == "0").to_numpy())
        )

    db.mine(rows(0, 0.25), target="late", positive=True, min_support=0.1, min_confidence=0.7, name="june")
    rows(1, 0.05).write_csv("september.csv")
    summary = db.evaluate("june", "september.csv")
    assert summary["failed"] == summary["lift_held"] == summary["results"].height > 0
    assert "lift" in cli("evaluate june september.csv").stdout
