"""Spark Connect has only the DataFrame API. A process has one kind of session, so this gets its own."""

import os
import subprocess
import sys

import pytest

JOB = """
import polars as pl, rulelode
from pyspark.sql import SparkSession

rows = pl.read_csv("customers.csv").drop("customer_id")
settings = {"spark.ui.enabled": False, "spark.connect.grpc.binding.address": "127.0.0.1"}
spark = SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()
assert "connect" in type(spark).__module__
there = spark.createDataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest()))
remote, local = (rulelode.CBAClassifier(max_conditions=2).fit(each, "churned") for each in (there, rows))
assert remote.rules_.rows() == local.rules_.rows() and local.n_rules_ > 1
assert [row["prediction"] for row in remote.predict(there).collect()] == local.predict(rows).tolist()
remote, local = (rulelode.mine_itemsets(each, min_support=0.2).rows() for each in (there, rows))
assert remote == local and local
spark.stop()
"""


@pytest.mark.xdist_group("spark")
@pytest.mark.skipif(
    not os.environ.get("RULELODE_SPARK"), reason="set RULELODE_SPARK=1, with Java 17 and pyspark[connect]"
)
def test_it_trains_scores_and_mines(customers):
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK_", "SPARK_"))}
    own |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    job = subprocess.run([sys.executable, "-c", JOB], capture_output=True, text=True, env=own)
    assert job.returncode == 0, job.stderr[-3_000:]
