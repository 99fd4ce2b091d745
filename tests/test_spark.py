"""On a real cluster of two executors. They run only with RULELODE_SPARK set, as in `.ci/run`."""

import os
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import RulelodeError
from rulelode.engine.data.rows import histograms, many_values

import exported
import generated
import messy
from conftest import ROOT

MASTER = "local-cluster[2,1,2048]"
pytestmark = [pytest.mark.xdist_group("spark"), pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="module")
def spark():
    if not os.environ.get("RULELODE_SPARK"):
        pytest.skip("set RULELODE_SPARK=1, with Java 17 and the extra `spark` installed")
    from pyspark.sql import SparkSession

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False, "spark.sql.session.timeZone": "UTC"}
    session = SparkSession.builder.master(MASTER).config(map=settings).getOrCreate()
    yield session
    session.stop()


def partitioned(spark, frame, sizes):
    """One partition for each size, and one for the rest."""
    starts = np.cumsum([0, *sizes]).tolist()
    pieces = [frame.slice(start, size) for start, size in zip(starts, [*sizes, None], strict=True)]
    first, *others = (
        spark.createDataFrame(piece.to_arrow(compat_level=pl.CompatLevel.oldest())).coalesce(1)
        for piece in [frame[:0], *pieces]
    )
    for other in others:
        first = first.union(other)
    return first


@pytest.fixture(scope="module")
def skewed(spark):
    """Sorted by class, in partitions of 0, 1, 1,650 and the rest of the rows."""
    frame = pl.read_csv(ROOT / "examples/customers.csv").sort("churned").rename({"payment": "a.b `c`"})
    frame = frame.with_columns(w=np.random.default_rng(0).random(2000).round(2))
    return frame, partitioned(spark, frame, [1, 0, 1650])


@pytest.mark.parametrize(("model", "weight"), [("cba", None), ("caar", "w"), ("causal-tree", None)])
def test_models_are_those_of_one_machine(db, skewed, model, weight):
    options = {"target": "churned", "model": model, "weight": weight, "ignore": [] if weight else "w"}
    options |= {"min_support": 0.1} if model == "caar" else {}
    for name, source in zip(("here", "there"), skewed, strict=True):
        db.train(source, name=name, **options)
    for view in ("rules", "items", "coverage", "alpha_search"):
        assert_frame_equal(db.view(view, "there"), db.view(view, "here"), check_exact=True)
    assert db.evaluate("here", skewed[1])["confusion_matrix"] == db.evaluate("here", skewed[0])["confusion_matrix"]


@pytest.mark.parametrize("options", [{"target": "churned"}, {"bins": "cluster", "require": "contract"}], ids=str)
def test_rules_from_a_table(skewed, options):
    here, there = (rulelode.mine_rules(source, min_support=0.02, ignore="customer_id", **options) for source in skewed)
    assert here.height
    assert there.rows() == here.rows()


@pytest.mark.parametrize("kind", ["frequent", "closed", "maximal"])
def test_itemsets(spark, kind):
    frame = pl.DataFrame({"items": sorted(generated.baskets(5) + generated.baskets(3))})
    here, there = (
        rulelode.mine_itemsets(each, min_count=2, kind=kind) for each in (frame, partitioned(spark, frame, [2, 0, 30]))
    )
    assert here.height > 1
    assert there.rows() == here.rows()


def test_a_long_table_with_weights(spark):
    lines = pl.DataFrame({"sku": generated.baskets(5)}).with_row_index("order").cast({"order": pl.Int64}).explode("sku")
    lines = lines.with_columns(w=pl.col("order") % 3 / 2)
    options = {"basket": "order", "item": "sku", "weight": "w", "min_support": 0.05}
    here, there = (rulelode.mine_rules(each, **options) for each in (lines, partitioned(spark, lines, [5])))
    assert here.height
    assert there.rows() == here.rows()


def test_very_many_values_are_counted_there(db, skewed, monkeypatch):
    monkeypatch.setattr(many_values, "MANY", 500)
    monkeypatch.setattr(histograms, "most_in_memory", lambda _: 2500)
    for name, source in zip(("here", "there"), skewed, strict=True):
        db.mine(source, target="churned", min_support=0.05, name=name)
    assert db.view("items", "there").height < 100
    assert_frame_equal(db.rules("there"), db.rules("here"))


def test_recommendations_keep_their_baskets(db, spark):
    lists = pl.DataFrame({"sku": generated.baskets(5)}).with_columns(order=pl.row_index().cast(pl.Int64) * 7)
    lines = lists.explode("sku")
    db.mine(lines, basket="order", item="sku", min_count=2, name="r")
    assert db.recommend("r", lines).height
    assert_frame_equal(
        db.recommend("r", partitioned(spark, lines, [5])), db.recommend("r", lines), check_row_order=False
    )
    assert_frame_equal(
        db.recommend("r", partitioned(spark, lists.select("sku"), [2, 0, 9])), db.recommend("r", lists.select("sku"))
    )


@pytest.mark.parametrize("name", exported.MODELS)
def test_every_model_scores_there_and_its_sql_agrees(spark, name):
    model, rows = exported.case(name)
    frame = partitioned(spark, rows, [100])
    frame.createOrReplaceTempView("rows")
    result = spark.sql(model.to_sql("rows", "spark"))
    exported.assert_agrees(model, rows, result.columns, pl.DataFrame(result.toArrow()).rows())
    assert pl.DataFrame(model.explain(frame).toArrow())["id", "prediction", "explanation"].rows() == (
        model.explain(rows).with_columns(id=rows["id"])["id", "prediction", "explanation"].rows()
    )


def test_the_sql_of_ten_thousand_rules(spark):
    model, rows = exported.large_case()
    partitioned(spark, rows, []).createOrReplaceTempView("rows")
    result = spark.sql(model.to_sql("rows", "spark"))
    exported.assert_agrees(model, rows, result.columns, result.collect())


def test_the_command_line_reads_parquet_there(spark, cli, db, customers):
    customers[:10].write_parquet("part[1].parquet")
    customers[10:].write_parquet("part[2].parquet")
    on_spark = f"--engine spark --master {MASTER}"
    cli(f"train part*.parquet --target churned --model cba --max-conditions 2 --name there {on_spark}")
    db.train(customers, target="churned", model="cba", max_conditions=2, name="here")
    assert_frame_equal(db.rules("there"), db.rules("here"))
    cli(f"score here part*.parquet --keep customer_id --output s.parquet {on_spark}")
    assert_frame_equal(pl.read_parquet("s.parquet"), db.score("here", customers, keep="customer_id"))
    assert "on one machine" in cli(f"train part*.parquet --target churned {on_spark}", 2).stderr


def test_faults_in_the_rows_come_back_as_errors(db, skewed):
    with pytest.raises(RulelodeError, match="negative weight"):
        db.train(skewed[1].withColumn("w", -skewed[1]["w"]), target="churned", model="cba", weight="w")
    with pytest.raises(RulelodeError, match="no rows"):
        db.train(skewed[1].limit(0), target="churned", model="cba")
    with pytest.raises(RulelodeError, match="on one machine"):
        rulelode.CRQARClassifier().fit(skewed[1], "churned")


@pytest.mark.parametrize("seed", range(9))
def test_the_sql_of_a_messy_file_on_its_raw_rows(spark, db, folder, seed):
    columns, options = messy.write(folder / "t.csv", seed)
    db.train("t.csv", target="label", ignore="amount", model="caar", name="m", **options)
    raw = pl.DataFrame({name: pl.Series(column.cells, dtype=pl.String) for name, column in columns.items()})
    spark.createDataFrame(raw.with_row_index("id").cast({"id": pl.Int64}).to_pandas()).createOrReplaceTempView("t")
    query, expected = db.export("m", format="sql", dialect="spark", table="t", keep="id"), db.score("m", "t.csv")
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    try:
        assert [row["rule_id"] for row in sorted(spark.sql(query).collect())] == expected["rule_id"].to_list()
    except Exception as error:
        if not ("as a date such as" in str(error) and any(column.may_fail for column in columns.values())):
            raise
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")


@pytest.mark.parametrize("is_strict", [True, False])
def test_words_where_the_sql_wants_numbers(spark, is_strict):
    model = rulelode.CBAClassifier().fit({"x": [1.5, 9.5, None] * 9}, [*"abc"] * 9)
    query = model.to_sql("t", "spark")
    spark.conf.set("spark.sql.ansi.enabled", is_strict)
    try:
        spark.sql("select * from values ('NA'), (' 9.5') t(x)").createOrReplaceTempView("t")
        assert sorted(row["prediction"] for row in spark.sql(query).collect()) == ["b", "c"]
        spark.sql("select '1,200' as x").createOrReplaceTempView("t")
        with pytest.raises(Exception, match="write x as a number"):
            spark.sql(query).collect()
    finally:
        spark.conf.unset("spark.sql.ansi.enabled")


def test_partition_folders_and_a_key_of_two_columns(spark, db):
    lines = pl.DataFrame({"day": [1, 1, 1, 2], "member": [1, 1, 2, 1], "item": ["tea", "bun", "tea", "jam"]})
    lines.write_parquet("lines", partition_by="day")
    for source in ("lines", "lines/*/*.parquet"):
        found = rulelode.mine_itemsets(source, basket=["day", "member"], item="item", min_count=2, engine="spark")
        assert found["items", "support"].rows() == [(["tea"], 2 / 3)]


def test_a_frame_made_on_the_driver_keeps_all_its_rows(spark, customers):
    rows = customers.drop("customer_id")
    there = spark.createDataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest()))
    assert_frame_equal(*(rulelode.mine_itemsets(each, min_support=0.2) for each in (there, rows)))
