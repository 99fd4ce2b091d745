"""Itemsets beside MLlib's FPGrowth, in one session with two executors."""

import os
import sys
from functools import partial
from typing import Any

import polars as pl

import rulelode
from bench import tables
from bench.harness import Bench, best_of, peer_module, require_equal
from rulelode.engine.sources.reader import Reader

JOBS = {"retail": 9, "chess": 1598}  # a sparse set and a dense one, with their least counts


def run(bench: Bench) -> None:
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False, "spark.log.level": "ERROR"}
    settings |= {"spark.executor.memory": "2g", "spark.executor.extraJavaOptions": "-Xss64m"}
    spark = (
        peer_module("pyspark.sql")
        .SparkSession.builder.master("local-cluster[2,1,2048]")
        .config(map=settings)
        .getOrCreate()
    )

    def on_cluster(frame: pl.DataFrame) -> Any:
        spread = spark.createDataFrame(frame.to_arrow(compat_level=pl.CompatLevel.oldest())).repartition(2)
        return spread.localCheckpoint()

    for name, count in JOBS.items():
        baskets = pl.DataFrame(Reader().open(bench.data / f"baskets/{name}.dat.gz").read(["items"]))
        frame = on_cluster(baskets)
        miner = peer_module("pyspark.ml.fpm").FPGrowth(minSupport=(count - 0.5) / baskets.height)
        theirs, expected = best_of(lambda frame=frame, miner=miner: miner.fit(frame).freqItemsets.toArrow(), 3)
        ours, found = best_of(partial(rulelode.mine_itemsets, frame, min_count=count), 3)
        expected = pl.DataFrame(expected).select(pl.col("items").list.sort(), count="freq")
        found = found.select(pl.col("items").cast(pl.List(pl.String)).cast(pl.List(pl.Int64)), "count")
        require_equal(name, found.hash_rows().sort().equals(expected.hash_rows().sort()), True)
        bench.ratio(f"itemsets on Spark, {name}", ours, "FPGrowth", theirs, 2)

    census = tables.census(bench)
    frame = on_cluster(census)
    for estimator in (rulelode.CBAClassifier(), rulelode.CAARClassifier()):
        seconds, rules = best_of(lambda estimator=estimator: estimator.fit(frame, "income").rules_, 1)
        require_equal(str(estimator), rules.rows(), estimator.fit(census, "income").rules_.rows())
        bench.figure(f"{estimator} on Spark, census-income", seconds, "s")
    spark.stop()
