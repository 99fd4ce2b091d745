"""Every command, function and estimator on three sizes, and on shapes that nothing was tuned for. Best of two."""

import shlex
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import rulelode
from bench import peers, tables
from bench.harness import RULELODE, Bench, best_of, command, peer_module, require_equal, table
from rulelode.engine.sources.reader import Reader

Cells = dict[str, str]  # by row of the printed table
ESTIMATORS = [getattr(rulelode, name) for name in rulelode.__all__ if name.endswith(("Classifier", "Regressor"))]
COMMANDS = {
    "load": "load t.parquet --name t --replace",
    "mine": "mine t.parquet --min-support 0.1 --name r --replace",
    "mine --itemsets": "mine t.parquet --itemsets --min-support 0.1",
    "mine --target": "mine t.parquet --target class --min-support 0.01 --max-conditions 3",
    "train": "train t.parquet --target class --name m --replace",
    "score": "score m t.parquet --output s.parquet --replace",
    "evaluate": "evaluate m t.parquet",
    "evaluate, mined": "evaluate r t.parquet",
    "recommend": "recommend r t.parquet --output s.parquet --replace",
    "compare": "compare t.parquet --target class --model cba --model caar --folds 5",
    "rules": "rules m",
    "export": "export m --format sql",
    "report": "report m --data t.parquet --replace",
    "sql": "sql 'select count(*), avg(age) from t'",
    "runs": "runs",
    "drop": "drop rules_1",
}


def run(bench: Bench) -> None:
    adult = pl.read_parquet(bench.data / "census/adult.parquet").drop("fnlwgt").rename({"income": "class"})
    sizes = {"tiny": adult[:200], "usual": adult, "10x": tables.ten_times(adult, "class")}
    _print(
        "seconds (times a process that reads it with DuckDB)", {name: _commands(frame) for name, frame in sizes.items()}
    )
    shapes = {**sizes, **dict(_shapes(bench))}
    columns = {name: _estimators(frame, frame.drop("class")) for name, frame in shapes.items()}
    columns["pandas objects"] = _estimators(adult, adult.drop("class").to_pandas().astype(object))
    _print("seconds (times as fast as boosting)", columns)
    _print("seconds (times as fast as pyfim)", {name: _baskets(*job) for name, job in _basket_shapes(bench)})


def _shapes(bench: Bench) -> Iterator[tuple[str, pl.DataFrame]]:
    random = np.random.default_rng(0)
    wide = random.normal(size=(2_000, 2_000)).round(2)
    signal = wide[:, :3].sum(axis=1) + random.normal(size=2_000)
    yield "2,000 columns", pl.DataFrame(wide).with_columns(pl.Series("class", signal > 0), column_0=signal)
    yield "26 classes", pl.read_csv(bench.data / "classification/letter.csv")
    shop = random.integers(0, 100_000, 400_000)
    x = random.normal(size=400_000).round(3)
    is_high = x + (shop % 7 == 0) + random.normal(size=400_000) > 1
    yield (
        "100,000 categories",
        pl.DataFrame({"x": x, "z": x[::-1], "shop": pl.Series(shop).cast(pl.String), "class": is_high}),
    )


def _basket_shapes(bench: Bench) -> Iterator[tuple[str, tuple[pl.Series, int]]]:
    retail = Reader().open(bench.data / "baskets/retail.dat.gz").read(["items"])["items"]
    random = np.random.default_rng(0)
    yield "tiny", (retail[:200], 3)
    yield "usual", (retail, 20)
    yield (
        "10x",
        (pl.concat([retail] * 10).list.eval(pl.element().filter(pl.int_range(pl.len()).shuffle(0) % 20 > 0)), 180),
    )
    yield "long text items", (retail.list.eval(pl.element().cast(pl.String).str.pad_start(200, "x")), 20)
    yield "very long baskets", (pl.Series([random.choice(20_000, 2_000, replace=False) for _ in range(400)]), 52)


def _commands(frame: pl.DataFrame) -> Cells:
    with TemporaryDirectory() as folder:
        frame.write_parquet(Path(folder, "t.parquet"))
        bare, _ = command([sys.executable, "-c", "import duckdb; duckdb.read_parquet('t.parquet').pl()"], folder, 2)
        times = {
            name: command([*RULELODE, *shlex.split(line)], folder, 1 + (name != "drop"))[0]
            for name, line in COMMANDS.items()
        }
    return {name: f"{seconds:.2g} ({seconds / bare:.1f})" for name, seconds in times.items()}


def _estimators(frame: pl.DataFrame, X: Any) -> Cells:
    """Regressors predict the first column from the others."""
    cells = {}
    number = frame.columns[0]
    ensemble = peer_module("sklearn.ensemble")
    for task in ("Classifier", "Regressor"):
        y, inputs = (
            (frame["class"], X) if task == "Classifier" else (frame[number].cast(pl.Float64), X[list(X.columns)[1:]])
        )
        theirs = getattr(ensemble, f"HistGradientBoosting{task}")(random_state=0)
        their_inputs = peers.boosting_input(frame.select(list(inputs.columns)))
        peer_times = _fit_and_predict(theirs, their_inputs, y.to_numpy(), 1)
        for estimator in (each for each in ESTIMATORS if each.__name__.endswith(task)):
            try:
                times = _fit_and_predict(estimator(), inputs, y, 2)
            except rulelode.RulelodeError:
                times = dict.fromkeys(peer_times)
            cells |= {f"{estimator.__name__}: {step}": _cell(times[step], peer_times[step]) for step in peer_times}
    return cells


def _fit_and_predict(estimator: Any, X: Any, y: Any, repeats: int) -> dict[str, Any]:
    fit, _ = best_of(partial(estimator.fit, X, y), 1)
    steps = {"predict": partial(estimator.predict, X), "one row": partial(estimator.predict, X[:1])}
    fit = min(fit, best_of(partial(estimator.fit, X, y), 1)[0]) if repeats > 1 and fit < 2 else fit
    return {"fit": fit, **{step: best_of(work, 2)[0] for step, work in steps.items()}}


def _baskets(baskets: pl.Series, count: int) -> Cells:
    lists, fim, cells = baskets.to_list(), peer_module("fim"), {}
    jobs: dict[str, tuple[Callable[..., pl.DataFrame], dict[str, Any]]] = {
        "mine_itemsets": (rulelode.mine_itemsets, {"target": "s"}),
        "mine_rules": (rulelode.mine_rules, {"target": "r", "conf": 50, "zmin": 2, "mode": "o"}),
    }
    for name, (mine, options) in jobs.items():
        ours, found = best_of(partial(mine, baskets.to_frame("items"), min_count=count), 2)
        theirs, expected = min(
            (best_of(partial(way, lists, supp=-count, **options), 1) for way in (fim.fpgrowth, fim.eclat)),
            key=lambda each: each[0],
        )
        require_equal(name, found.height, len(expected))
        cells[name] = _cell(ours, theirs)
    return cells


def _cell(ours: float | None, theirs: float) -> str:
    return "refused" if ours is None else f"{ours:.2g} ({theirs / ours:.{int(theirs < 10 * ours)}f})"


def _print(corner: str, columns: dict[str, Cells]) -> None:
    table(
        [corner, *columns], [[row, *(cells[row] for cells in columns.values())] for row in next(iter(columns.values()))]
    )
