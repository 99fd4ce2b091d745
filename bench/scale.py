"""Census-income, order lines and measurements at 1, 10 and 100 times a usual size, under a memory limit of 2 GB."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from pyarrow import parquet

import rulelode
from bench import tables
from bench.harness import RULELODE, Bench, command, require_equal
from rulelode.engine.sources.reader import Reader

_LINES = "mine lines_{size}.parquet --basket order --item sku"
JOBS = {
    "mine": "mine {size}.parquet --target income --min-support 0.01 --max-conditions 3 --name mine_{run}",
    "segments": "segments {size}.parquet --target income --name segments_{run}",
    "cba": "train {size}.parquet --target income --model cba --name cba_{run}",
    "caar": "train {size}.parquet --target income --model caar --name caar_{run}",
    "additive": "train {size}.parquet --target income --name additive_{run}",
    "crqar": "train {size}.parquet --target income --model crqar --name crqar_{run}",
    "score": "score cba_10 {size}.parquet --output score_{run}.parquet",
    "lines": _LINES + " --min-support 0.0002 --name lines_{run}",
    "groups": _LINES + " --group-by shop --min-support 0.002 --name groups_{run}",
    "recommend": "recommend lines_1 lines_{size}.parquet --output recommend_{run}.parquet",
    "floats": "train floats_{size}.parquet --target y --model cba --name floats_{run}",
}


def run(bench: Bench) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        census = tables.census(bench)
        retail = pl.DataFrame(Reader().open(bench.data / "baskets/retail.dat.gz").read(["items"]))
        _grow(folder, "", lambda seed: tables.perturbed(census, seed, "income"))
        _grow(folder, "lines_", partial(_order_lines, retail))
        _grow(folder, "floats_", _measurements)
        db = rulelode.connect(folder / "rules.duckdb")
        for job, line in JOBS.items():
            found = {}
            for size in (1, 10, 100):
                found[size] = command(
                    [*RULELODE, *line.format(size=size, run=size).split(), "--memory-limit", "2GB"], folder
                )
                bench.figure(f"{job}, {size}x: {found[size][0]:.1f} s", found[size][1], "MB", most=2500)
            bench.figure("  100x over 10x", found[100][0] / found[10][0], "times as long", most=12)
            seconds, peak = command([*RULELODE, *line.format(size=100, run="free").split()], folder)
            bench.figure(f"  100x with no limit: {seconds:.1f} s", peak, "MB")
            limited, free = (
                pl.read_parquet(folder / f"{job}_{run}.parquet") if "--output" in line else db.rules(f"{job}_{run}")
                for run in (100, "free")
            )
            require_equal(f"{job} under the limit", limited.equals(free), True)


def _order_lines(baskets: pl.DataFrame, seed: int) -> pl.DataFrame:
    """A copy of the baskets under new ids, perturbed, with its lines in random order."""
    lines = baskets.with_row_index("order", offset=seed * baskets.height).explode("items")
    lines = lines.select(pl.col("order").cast(pl.Int64), sku=pl.format("sku-{}", "items"))
    lines = tables.perturbed(lines, seed, "order").with_columns(shop=pl.col("order") % 20)
    return lines.sample(fraction=1, shuffle=True, seed=seed)


def _measurements(seed: int) -> pl.DataFrame:
    """No number or id occurs twice."""
    x, z, noise = np.random.default_rng(seed).normal(size=(3, 200_000))
    rows = pl.DataFrame({"x": x, "z": z, "y": np.sin(2 * x) + z > noise})
    return rows.with_columns(id=pl.format(f"visit-{seed}-{{}}", pl.row_index()))


def _grow(folder: Path, prefix: str, copy: Callable[[int], pl.DataFrame]) -> None:
    schema = copy(0).to_arrow().schema
    writers = {size: parquet.ParquetWriter(folder / f"{prefix}{size}.parquet", schema) for size in (1, 10, 100)}
    for seed in range(100):
        rows = copy(seed).to_arrow()
        for size, writer in writers.items():
            if seed < size:
                writer.write_table(rows)
    for writer in writers.values():
        writer.close()
