"""`diff` beside `segments` on the same rows, and `monitor` beside `score`: in Python, and as whole commands."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import rulelode
from bench.harness import RULELODE, Bench, command

_MOST = 2


def run(bench: Bench) -> None:
    flights = pl.read_parquet(bench.data / "real/flights.parquet")
    census, later = (pl.read_parquet(bench.data / f"census/census_income_{own}.parquet") for own in ("train", "test"))
    month = pl.col("departure").dt.month()
    june, september = flights.filter(month == 6), flights.filter(month == 9)
    halves = flights.filter(month <= 6), flights.filter(month > 6)
    with TemporaryDirectory() as name, rulelode.connect(Path(name) / "rules.duckdb") as db:
        for label, sides, target, measure in (
            ("two months of flights", (june, september), "arr_delay", "mean"),
            ("the same, a sum", (june, september), "arr_delay", "sum"),
            ("a year of flights", halves, "arr_delay", "mean"),
            ("census-income's years", census.partition_by("year"), "income", "mean"),
        ):
            both = pl.concat(sides)
            for own, frame in zip(("before", "after", "both"), (*sides, both), strict=True):
                frame.write_parquet(Path(name) / f"{own}.parquet")
            diff = partial(rulelode.explain_change, *sides, target=target, measure=measure)
            _calls(bench, f"diff, {label}", diff, "segments", partial(rulelode.find_segments, both, target=target))
            line = f"diff before.parquet after.parquet --target {target} --measure {measure}"
            _commands(bench, name, line, f"segments both.parquet --target {target}")

        later.drop("income").write_parquet(source := Path(name) / "later.parquet")
        for model in ("additive", "cba"):
            db.train(census, target="income", model=model, name=model)
            monitor, score = (partial(call, model, source) for call in (db.monitor, db.score))
            _calls(bench, f"monitor, {model} on census-income", monitor, "score", score)
            _commands(bench, name, f"monitor {model} {source}", f"score {model} {source} --output s.parquet --replace")


def _calls(bench: Bench, name: str, work: Callable[[], Any], other: str, beside: Callable[[], Any]) -> None:
    seconds = bench.ours(work)[0]
    bench.figure(f"{name}: {seconds:.2f} s", seconds / bench.ours(beside)[0], f"times {other}", most=_MOST)


def _commands(bench: Bench, folder: str, line: str, beside: str) -> None:
    seconds, other = (command([*RULELODE, *own.split()], folder, 2)[0] for own in (line, beside))
    bench.figure(f"  the command: {seconds:.2f} s", seconds / other, f"times {beside.split()[0]}", most=_MOST)
