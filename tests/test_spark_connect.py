"""Spark Connect has only the DataFrame API. A process has one kind of session, so this gets its own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

HUNG = "Timeout ("  # how faulthandler begins
JOB = """
import faulthandler, gc, os
faulthandler.dump_traceback_later(150, exit=True)
import polars as pl, rulelode
from pyspark.sql import SparkSession

rows = pl.read_csv("customers.csv").drop("customer_id")
settings = {"spark.ui.enabled": False, "spark.connect.grpc.binding.address": "127.0.0.1"}
spark = SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()
assert "connect" in type(spark).__module__
there = spark.createDataFrame(rows.to_arrow(compat_level=pl.CompatLevel.oldest()))
gc.set_debug(gc.DEBUG_SAVEALL)
remote, local = (rulelode.CBAClassifier(max_conditions=2).fit(each, "churned") for each in (there, rows))
assert remote.rules_.rows() == local.rules_.rows() and local.n_rules_ > 1
assert [row["prediction"] for row in remote.predict(there).collect()] == local.predict(rows).tolist()
remote, local = (rulelode.mine_itemsets(each, min_support=0.2).rows() for each in (there, rows))
assert remote == local and local
gc.collect()
assert "SparkPartitions" not in {type(each).__name__ for each in gc.garbage}, "left to the garbage collector"
os._exit(0)
"""


def run_job(folder):
    """Its output goes to a file, since Java would hold a pipe open. Java ends with it."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK_", "SPARK_"))}
    own |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(folder)}
    with (folder / "log").open("w") as log:
        job = subprocess.Popen([sys.executable, "-c", JOB], stdout=log, stderr=log, env=own, start_new_session=True)
        try:
            return job.wait(), (folder / "log").read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)


@pytest.mark.xdist_group("spark")
@pytest.mark.skipif(
    not os.environ.get("RULELODE_SPARK"), reason="set RULELODE_SPARK=1, with Java 17 and pyspark[connect]"
)
def test_it_trains_scores_and_mines(customers, folder):
    code, log = run_job(folder)
    if HUNG in log:  # Spark's client has rare deadlocks of its own; a job that cannot finish hangs twice
        code, log = run_job(folder)
    assert code == 0, log[-6_000:]
