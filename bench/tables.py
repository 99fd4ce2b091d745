"""The tables that several suites share."""

import numpy as np
import polars as pl

from bench.harness import Bench


def census(bench: Bench, part: str = "train") -> pl.DataFrame:
    return pl.read_parquet(bench.data / f"census/census_income_{part}.parquet").drop("instance_weight")


def perturbed(frame: pl.DataFrame, seed: int, target: str) -> pl.DataFrame:
    """A copy with a twentieth of every input's cells swapped at random, so that few of its rows are repeats."""
    random, columns = np.random.default_rng(seed), []
    for column in frame:
        rows = np.arange(frame.height)
        swapped = np.flatnonzero(random.random(frame.height) < 0.05 * (column.name != target))
        rows[swapped] = random.integers(0, frame.height, len(swapped))
        columns.append(column.gather(rows))
    return pl.DataFrame(columns)


def ten_times(frame: pl.DataFrame, target: str) -> pl.DataFrame:
    return pl.concat(perturbed(frame, seed, target) for seed in range(10)).rechunk()
