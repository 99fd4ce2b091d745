"""Loading a clean CSV file beside DuckDB's reader, how soon Ctrl-C stops a job, and the first run after an install."""

import re
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import polars as pl

import rulelode
from bench import tables
from bench.harness import RULELODE, Bench, command, require_equal

ROOT = Path(__file__).parent.parent


def run(bench: Bench) -> None:
    numbers = pl.DataFrame(np.random.default_rng(0).normal(size=(400_000, 12)).round(5))
    with TemporaryDirectory() as name:
        folder, census = Path(name), tables.census(bench)
        for label, frame in {
            "census-income": census,
            "numbers": numbers,
            "three censuses": pl.concat([census] * 3),
        }.items():
            frame.write_csv(folder / "t.csv")
            _load(bench, label, folder)
        _first_runs(bench, folder)
        _interrupts(bench, folder)


def _load(bench: Bench, label: str, folder: Path) -> None:
    def with_duckdb() -> int:
        with duckdb.connect(folder / "theirs.duckdb") as connection:
            query = "create or replace table t as from read_csv(?, sample_size = -1)"
            return connection.execute(query, [str(folder / "t.csv")]).fetchall()[0][0]

    ours, summary = bench.ours(
        lambda: rulelode.connect(folder / "ours.duckdb").load(folder / "t.csv", name="t", replace=True)
    )
    theirs, n_rows = bench.peer(with_duckdb)
    require_equal(label, summary["rows"], n_rows)
    bench.ratio(f"load, {label}", ours, "read_csv", theirs, 1 / 1.5)


def _first_runs(bench: Bench, folder: Path) -> None:
    """Each job twice, with an empty cache of kernels at first."""
    customers = ROOT / "examples/customers.csv"
    jobs = {
        "the example": [sys.executable, ROOT / "examples/main_job.py"],
        "additive rules": [*RULELODE, "train", customers, "--target", "churned"],
        "additive lines": [*RULELODE, "train", customers, "--target", "monthly_charge"],
        "itemsets": [*RULELODE, "mine", customers, "--itemsets", "--min-count", 9, "--engine", "bitmap"],
        "closed itemsets": [
            *RULELODE,
            "mine",
            customers,
            "--itemsets",
            "--min-count",
            9,
            "--engine",
            "bitmap",
            "--kind",
            "closed",
        ],
    }
    for label, arguments in jobs.items():
        cache = str(folder / re.sub(r"\W", "_", label))
        first, second = (command(arguments, folder, NUMBA_CACHE_DIR=cache)[0] for _ in range(2))
        bench.figure(
            f"first run less the second: {label}", first - second, "s", most=1 if label == "the example" else 10
        )


def _interrupts(bench: Bench, folder: Path) -> None:
    dense = np.random.default_rng(0).random((300, 90)) < 0.93
    (folder / "dense.dat").write_text("\n".join(" ".join(map(str, np.flatnonzero(row))) for row in dense))
    rulelode.mine_itemsets(folder / "dense.dat", kind="maximal", min_count=256, engine="bitmap")
    jobs = {
        "a kernel": [
            "mine",
            "dense.dat",
            "--itemsets",
            "--kind",
            "maximal",
            "--min-count",
            40,
            "--max-results",
            10**12,
        ],
        "a query": ["sql", "select sum(hash(i)) from range(10_000_000_000_000) t(i)"],
        "a comparison": ["compare", "t.csv", "--target", "income"],
    }
    for label, arguments in jobs.items():
        with subprocess.Popen(
            [*RULELODE, *map(str, arguments)],
            cwd=folder,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as job:
            time.sleep(4)
            job.send_signal(signal.SIGINT)
            start = time.perf_counter()
            require_equal(f"the exit code of {label}", job.wait(), 130)
        bench.figure(f"Ctrl-C inside {label}", time.perf_counter() - start, "s", most=2)
