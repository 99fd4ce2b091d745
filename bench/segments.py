"""Segments beside pysubgroup on the same conditions, and with default settings beside a CBA fit."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

import rulelode
from bench.harness import Bench, peer_module, require_equal

_TOP = 100


def run(bench: Bench) -> None:
    binned = pl.read_parquet(bench.data / "census/census_income_binned_train.parquet")
    adult = pl.read_parquet(bench.data / "census/adult_binned_train.parquet")
    flights = pl.read_parquet(bench.data / "real/flights.parquet")
    calendar = {name: getattr(pl.col("departure").dt, name)().cast(pl.String) for name in ("month", "hour", "weekday")}
    categories = flights.drop_nulls("arr_delay").select("carrier", "origin", "dest", "arr_delay", **calendar)
    for conditions in (2, 3):
        _beside_pysubgroup(bench, f"census-income, {conditions} conditions", binned, "class", 1, conditions)
        _beside_pysubgroup(bench, f"flights' delay, {conditions} conditions", categories, "arr_delay", 0.5, conditions)
    _beside_pysubgroup(bench, "adult, 4 conditions", adult, "class", 1, 4)

    census = pl.read_parquet(bench.data / "census/census_income_train.parquet")
    cba, _ = bench.ours(partial(rulelode.CBAClassifier().fit, census, "income"))
    shuffled = census.with_columns(pl.col("income").shuffle(seed=0))
    for name, frame, target, most in (
        ("raw census-income", census, "income", 3),
        ("raw flights", flights, "arr_delay", 3),
        ("untuned: census-income's age", census, "age", None),
        ("untuned: a shuffled target", shuffled, "income", None),
        ("untuned: diamonds", pl.read_parquet(bench.data / "real/diamonds_train.parquet"), "target", None),
        ("untuned: hotel", pl.read_parquet(bench.data / "real/hotel_train.parquet"), "target", None),
    ):
        seconds, _ = bench.ours(partial(rulelode.find_segments, frame, target=target))
        bench.figure(f"{name}: {seconds:.2f} s", seconds / cba, "CBA fits of census-income", most=most)


def _beside_pysubgroup(
    bench: Bench, name: str, frame: pl.DataFrame, target: str, size_weight: float, conditions: int
) -> None:
    options: dict[str, Any] = {"size_weight": size_weight, "max_conditions": conditions, "top": _TOP}
    ours, found = bench.ours(lambda: rulelode.find_segments(frame, target=target, overlap=True, holdout=0, **options))
    peer, rows = peer_module("pysubgroup"), frame.to_pandas()
    rows = rows.astype({column: object for column in rows.columns if column != target})
    positive = found["class"][0]

    def search(algorithm: Any) -> list[float]:
        if positive is None:
            aim, quality = peer.NumericTarget(target), peer.StandardQFNumeric(size_weight)
        else:
            aim, quality = peer.BinaryTarget(target, positive), peer.StandardQF(size_weight)
        selectors = peer.create_selectors(rows, ignore=[target])
        task = peer.SubgroupDiscoveryTask(rows, aim, selectors, quality, result_set_size=_TOP, depth=conditions)
        return [result[0] for result in algorithm.execute(task).results]

    # Each is its quickest on some of these.
    algorithms = [peer.Apriori(use_numba=False), *([peer.DFSNumeric()] if positive is None else [])]
    theirs, qualities = min(bench.peer(partial(search, algorithm)) for algorithm in algorithms)
    scale = 1 if positive is None else frame.height
    require_equal(name, True, np.allclose(found["quality"] / scale, sorted(qualities, reverse=True), rtol=1e-9))
    bench.ratio(name, ours, "pysubgroup", theirs, 20)
