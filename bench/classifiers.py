"""Every classifier's fit and predict, beside HistGradientBoosting."""

from functools import partial

import numpy as np
import polars as pl

import rulelode
from bench import peers
from bench.harness import Bench

# Estimator, and least accuracy on the census-income test file.
CLASSIFIERS = {"cba": (rulelode.CBAClassifier, 94.4)}


def run(bench: Bench) -> None:
    train, test = (pl.read_parquet(bench.data / f"census/census_income_{part}.parquet") for part in ("train", "test"))
    X, y = train.drop("income", "instance_weight"), train["income"]
    their_X, their_y = peers.boosting_input(X), y.to_numpy()
    their_fit, boosting = bench.peer(lambda: peers.boosting().fit(their_X, their_y))
    their_predict, _ = bench.peer(lambda: boosting.predict(their_X))
    larger_X, larger_y = _ten_times(X), pl.concat([y] * 10)
    for name, (estimator, accuracy) in CLASSIFIERS.items():
        seconds, model = bench.ours(partial(estimator().fit, X, y))
        bench.ratio(f"{name}: fit, raw census", seconds, "boosting", their_fit, 2)
        bench.ratio("  predict", bench.ours(partial(model.predict, X))[0], "boosting", their_predict, 10)
        bench.figure("  accuracy on the test file", 100 * model.score(test, test["income"]), "%", least=accuracy)
        larger, _ = bench.peer(partial(estimator().fit, larger_X, larger_y))
        bench.figure("  fit on ten times the rows", larger / seconds, "times as long", most=12)


def _ten_times(X: pl.DataFrame) -> pl.DataFrame:
    """Ten copies, each with a twentieth of every column's cells swapped at random, so that few rows repeat."""
    random, columns = np.random.default_rng(0), []
    for column in X:
        rows = np.tile(np.arange(X.height), 10)
        swapped = random.random(len(rows)) < 0.05
        rows[swapped] = random.integers(0, X.height, swapped.sum())
        columns.append(column.gather(rows))
    return pl.DataFrame(columns)
