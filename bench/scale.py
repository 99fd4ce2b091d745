"""Census-income grown to 10 and 100 times its rows, under a memory limit of 2 GB."""

from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from pyarrow import parquet

import rulelode
from bench import tables
from bench.harness import RULELODE, Bench, command, require_equal

JOBS = {
    "mine": "mine {size}.parquet --target income --min-support 0.01 --max-conditions 3 --name mine_{run}",
    "cba": "train {size}.parquet --target income --model cba --name cba_{run}",
    "caar": "train {size}.parquet --target income --model caar --name caar_{run}",
    "score": "score cba_10 {size}.parquet --output score_{run}.parquet",
}


def run(bench: Bench) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        _grow(tables.census(bench), folder)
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
                pl.read_parquet(folder / f"score_{run}.parquet") if job == "score" else db.rules(f"{job}_{run}")
                for run in (100, "free")
            )
            require_equal(f"{job} under the limit", limited.equals(free), True)


def _grow(census: pl.DataFrame, folder: Path) -> None:
    writers = {
        size: parquet.ParquetWriter(folder / f"{size}.parquet", census.to_arrow().schema) for size in (1, 10, 100)
    }
    for seed in range(100):
        copy = tables.perturbed(census, seed, "income").to_arrow()
        for size, writer in writers.items():
            if seed < size:
                writer.write_table(copy)
    for writer in writers.values():
        writer.close()
