"""Rows in many parts, in memory or spilled, give exactly what one part gives."""

import gc
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import Note, RulelodeError
from rulelode.engine.counting import branches
from rulelode.engine.evaluation import curves
from rulelode.engine.learners.additive import binned_matrix, conditions, lines, points
from rulelode.engine.runtime import temporary
from rulelode.engine.runtime.limits import limits
from rulelode.engine.runtime.threads import thread_count

import generated


@pytest.fixture
def awkward(customers):
    """Sorted by class, with a list column, and a category and a class that only the last rows have."""
    frame = customers.drop("customer_id").sort("churned").with_columns(tags=pl.concat_list("contract", "payment"))
    late = frame[:9].with_columns(contract=pl.lit("trial"), churned=pl.lit("paused"), tags=pl.lit(["new"]))
    return pl.concat([frame, late]).with_columns(w=np.random.default_rng(0).random(2009).round(2))


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("model", ["additive", "cba", "caar", "causal-tree", "crqar"])
def test_models(db, awkward, in_parts, model, weight):
    options = {"target": "churned", "model": model, "weight": weight, "ignore": [] if weight else "w"}
    db.train(awkward, name="whole", **options)
    scores, measured = db.score("whole", awkward, explain=True), db.evaluate("whole", awkward)
    in_parts(300)
    db.train(awkward, name="parts", **options)
    for view in ("rules", "items", "coverage", "alpha_search"):
        assert_frame_equal(
            db.view(view, "parts"), db.view(view, "whole"), check_exact=True, check_row_order=view == "rules"
        )
    assert_frame_equal(db.score("parts", awkward, explain=True), scores, check_exact=True)
    again = db.evaluate("whole", awkward)
    assert_frame_equal(again.pop("results"), measured.pop("results"))
    assert again == measured | {"log_loss": pytest.approx(measured["log_loss"])}


@pytest.mark.parametrize(
    "estimator", [rulelode.CRQARRegressor(), rulelode.AdditiveRulesRegressor(max_rules=5)], ids=str
)
def test_regressors(awkward, in_parts, estimator):
    expected = estimator.fit(awkward, "monthly_charge").predict(awkward)
    in_parts(300)
    np.testing.assert_allclose(estimator.fit(awkward, "monthly_charge").predict(awkward), expected, rtol=1e-9)


@pytest.mark.parametrize("aim", [{"alert_rate": 0.2}, {"min_precision": 0.6}], ids=str)
def test_long_curves_spill(db, awkward, in_parts, monkeypatch, aim):
    options = {"target": "churned", "positive": "yes", "weight": "w", "max_rules": 30, **aim}
    trained, measured = db.train(awkward, name="whole", **options), db.evaluate("whole", awkward)
    chart = db.charts("whole", data=awkward)["precision_recall"].data[0]
    in_parts(150)
    monkeypatch.setattr(curves, "_HELD_POINTS", 70)
    again = db.train(awkward, name="parts", **options)
    assert again["threshold"] == trained["threshold"]
    assert again["held_out"] == pytest.approx(trained["held_out"])
    for name in ("roc_auc", "average_precision"):
        assert db.evaluate("whole", awkward)[name] == pytest.approx(measured[name], rel=1e-12)
    assert db.charts("whole", data=awkward)["precision_recall"].data[0].y == pytest.approx(chart.y)


@pytest.mark.parametrize("seed", range(12))
def test_generated_tables(in_parts, seed):
    frame, thresholds = generated.frame(*generated.table(seed)), generated.thresholds(seed)

    def results():
        yield rulelode.mine_rules(frame, target="y", engine=["auto", "sql", "bitmap"][seed % 3], **thresholds)
        yield rulelode.mine_rules(frame, min_support=0.1)
        yield rulelode.mine_itemsets(frame, min_support=0.1, kind=["frequent", "closed", "maximal"][seed % 3])
        for estimator in (
            rulelode.CBAClassifier(**thresholds),
            rulelode.CAARClassifier(),
            rulelode.CausalTreeClassifier(),
        ):
            yield estimator.fit(frame, "y").rules_

    expected = list(results())
    in_parts(7)
    for result, whole in zip(results(), expected, strict=True):
        assert result.rows() == whole.rows()


def test_more_sql_jobs_at_once_than_threads(customers, in_parts):
    """Their queries read a stream that itself needs the pool."""
    in_parts(300)
    mine = partial(rulelode.mine_rules, customers, target="churned", min_support=0.1, engine="sql", threads=2)
    with ThreadPoolExecutor(6) as callers:
        results = [job.result(timeout=60).rows() for job in [callers.submit(mine) for _ in range(6)]]
    assert results == [mine().rows()] * 6


def test_a_text_files_types_come_from_all_its_batches(db, folder, in_parts):
    rows = [f'{n},{n},{n},"1,{n:03}",0{1 + n % 9}/02/2024,NA' for n in range(1, 400)] + ['2.5,007,9,"7,5",13/02/2024,3']
    (folder / "t.csv").write_text("\n".join(["a,b,c,d,e,f", *rows]))
    whole = db.load("t.csv", name="whole")
    in_parts(50)
    assert db.load("t.csv", name="parts")["columns"] == whole["columns"]
    assert_frame_equal(db.sql("from parts"), db.sql("from whole"))
    assert db.sql("from parts").dtypes == [pl.Float64, pl.String, pl.Int64, pl.Float64, pl.Date, pl.Int64]
    (folder / "t.csv").write_text("\n".join(["a", *map(str, range(400)), "oops"]))
    with pytest.raises(RulelodeError, match="1 other value such as 'oops'"):
        db.load("t.csv", name="bad")


def test_scores_stream_to_every_destination(cli, db, customers, in_parts, monkeypatch):
    db.load(customers, name="t")
    db.train("t", target="churned", model="cba", name="m")
    expected, piped = db.score("m", "t", keep="customer_id"), cli("score m t").stdout
    in_parts(300)
    assert cli("score m t").stdout == piped
    for suffix, read in {
        "parquet": pl.read_parquet,
        "csv": pl.read_csv,
        "json": pl.read_json,
        "jsonl": pl.read_ndjson,
    }.items():
        cli(f"score m t --keep customer_id --output s.{suffix} --into s --replace")
        assert_frame_equal(read(f"s.{suffix}"), expected)
        assert_frame_equal(db.sql("from s"), expected)
    monkeypatch.setattr("rulelode.api.destinations._RETURNED_SHARE", 0)
    with pytest.warns(Note, match="too many to return"):
        assert db.score("m", "t", output="big.parquet").is_empty()
    assert pl.read_parquet("big.parquet").height == 2000


def test_spilled_parts_leave_no_files(awkward, in_parts, tmp_path, monkeypatch):
    in_parts(300)
    gc.collect()
    (spilling := tmp_path / "spilling").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spilling))
    monkeypatch.setattr(temporary, "_shared", lambda: None)
    rulelode.CBAClassifier().fit(awkward, "churned")
    gc.collect()
    assert not list(spilling.iterdir())


def test_a_low_limit_allows_few_threads():
    for size, expected in (("500MB", 2), ("2GB", 4), ("64GB", 16)):
        with limits(16, size):
            assert thread_count() == expected


def test_what_cannot_fit_says_so_with_its_need(cli):
    pl.DataFrame({"x": np.arange(300_000), "y": np.arange(300_000) % 2 == 0}).write_parquet("t.parquet")
    message = cli("train t.parquet --target y --categorical x --memory-limit 500MB", 1).stderr
    assert "needs about 7" in message
    assert "the limit is 500MB" in message
    cli("train t.parquet --target y --memory-limit 500MB")
    assert "such as 2GB" in cli("train t.parquet --target y --memory-limit lots", 2).stderr


@pytest.mark.parametrize("max_rules", [None, 6])
@pytest.mark.parametrize("target", ["churned", "contract", "monthly_charge"])
def test_additive_rules_in_blocks(db, awkward, in_parts, monkeypatch, target, max_rules):
    """They match one block's but for rounding and thinning, and are the same wherever the blocks are."""
    table = pl.concat([awkward, awkward[:700]]).drop("tags")
    table = table.with_columns(pl.col("monthly_charge") + 90 * (pl.col("contract") == "monthly"))
    for grower in (points.PointsGrower, lines.LinesGrower):
        monkeypatch.setattr(grower, "most_steps", 25)
    options = {"target": target, "weight": "w", "max_rules": max_rules}
    db.train(table, name="one", **options)
    monkeypatch.setattr(binned_matrix, "_BLOCK_BYTES", 40_000)
    db.train(table, name="blocks", **options)
    np.testing.assert_allclose(
        *(db.score(run, table)[:, -1 if target != "monthly_charge" else 0] for run in ("one", "blocks")), atol=0.01
    )
    monkeypatch.setattr(binned_matrix, "_MOST_SEARCHED", 600)
    db.train(table, name="thinned", **options)
    key = "rmse" if target == "monthly_charge" else "log_loss"
    assert db.evaluate("thinned", table)[key] < 1.05 * db.evaluate("one", table)[key]
    in_parts(300)
    monkeypatch.setattr(binned_matrix, "_MEMORY_SHARE", 0)
    monkeypatch.setattr(conditions, "_FEW_ROWS", 0)
    db.train(table.reverse(), name="spilled", threads=1, **options)
    assert_frame_equal(db.rules("spilled"), db.rules("thinned"), check_exact=True)


def test_a_tree_from_long_and_short_parts(awkward, in_parts, monkeypatch):
    table = awkward.drop("tags", "w")
    whole = rulelode.CausalTreeClassifier(alpha=0.95).fit(table, "churned").rules_
    in_parts(1000)
    monkeypatch.setattr(branches, "_BATCH_CELLS", 1000)  # the long parts count in pieces, and the last does not
    assert_frame_equal(rulelode.CausalTreeClassifier(alpha=0.95).fit(table, "churned").rules_, whole)
