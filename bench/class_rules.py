"""Class rule mining and CBA, beside pyfim and pyarc."""

import math
import sys
import tempfile
from functools import partial

import numpy as np
import polars as pl

import rulelode
from bench import peers
from bench.harness import RULELODE, Bench, command, peer_module, require_equal


def run(bench: Bench) -> None:
    binned = pl.read_parquet(bench.data / "census/census_income_binned_train.parquet")
    pyfim_3 = _mining(bench, "class rules, 3 conditions", binned, 0.01, 0.5, 3, target=8)
    seconds, _ = bench.ours(
        partial(rulelode.mine_rules, binned, target="class", min_support=0.01, max_conditions=3, engine="sql")
    )
    bench.ratio("  the same, sql engine", seconds, "pyfim", pyfim_3, 1 / 3)
    pyfim_4 = _mining(bench, "class rules, 4 conditions", binned, 0.01, 0.5, 4, target=8)

    deep = rulelode.CBAClassifier(support_of="all", max_conditions=6)
    seconds, _ = bench.ours(partial(deep.fit, binned.drop("class"), binned["class"]))
    bench.ratio("CBA fit, 6 conditions", seconds, "pyfim (4)", pyfim_4, 1)
    _adult(bench)
    _raw_census(bench, pyfim_3)

    letter = pl.read_csv(bench.data / "classification/letter.csv", infer_schema=False)
    mushroom = pl.read_csv(bench.data / "classification/mushroom.csv", infer_schema=False)
    wide = pl.DataFrame(np.random.default_rng(0).integers(0, 4, (2_000, 200)).astype(str)).rename({"column_0": "class"})
    _mining(
        bench, "untuned: census shuffled, 0.3%, 0.2", binned.sample(fraction=1, shuffle=True, seed=0), 0.003, 0.2, 3
    )
    _mining(bench, "untuned: letter, 26 classes", letter, 0.0005, 0.5, 4)
    _mining(bench, "untuned: mushroom", mushroom, 0.01, 0.9, 5)
    _mining(bench, "untuned: 200 random columns", wide, 0.015, 0.3, 2)


def _mining(
    bench: Bench, name: str, frame: pl.DataFrame, support: float, confidence: float, conditions: int, target: float = 2
) -> float:
    count = math.ceil(support * frame.height)
    rows = peers.transactions(frame)
    classes = [f"class={label}" for label in frame["class"].unique()]
    options = {"min_count": count, "min_confidence": confidence, "max_conditions": conditions}
    ours, rules = bench.ours(lambda: rulelode.mine_rules(frame, target="class", **options))
    theirs, found = bench.peer(lambda: peers.pyfim_class_rules(rows, classes, count, confidence, conditions))
    # pyfim leaves out rules made only of an item that every row has.
    constant = {label for label, column in zip(rows[0], frame, strict=True) if column.n_unique() == 1}
    require_equal(
        name,
        {
            (right[0], frozenset(left), *counts)
            for left, right, *counts in rules["antecedent", "consequent", "count", "antecedent_count"].iter_rows()
            if not constant.issuperset(left)
        },
        {(right, frozenset(left), *counts) for right, left, *counts in found if not constant.issuperset(left)},
    )
    bench.ratio(name, ours, "pyfim", theirs, target)
    return theirs


def _adult(bench: Bench) -> None:
    pyarc = peer_module("pyarc")
    train, test = (pl.read_parquet(bench.data / f"census/adult_binned_{part}.parquet") for part in ("train", "test"))
    ours, model = bench.ours(lambda: rulelode.CBAClassifier(support_of="all").fit(train.drop("class"), train["class"]))
    rows, test_rows = (pyarc.TransactionDB.from_DataFrame(part.to_pandas()) for part in (train, test))
    theirs, peer = bench.peer(lambda: pyarc.CBA(support=0.01, confidence=0.5, maxlen=4).fit(rows))
    # The two break ties between rules differently, so their lists are close and not identical.
    difference = abs(model.score(test, test["class"]) - peer.rule_model_accuracy(test_rows))
    require_equal("CBA on adult, test accuracy within 0.2 points", difference < 0.002, True)
    bench.ratio("CBA fit, binned adult", ours, "pyarc", theirs, 400)


def _raw_census(bench: Bench, pyfim: float) -> None:
    train, test = (bench.data / f"census/census_income_{part}.parquet" for part in ("train", "test"))
    frame = pl.read_parquet(train)
    X, y = frame.drop("income", "instance_weight"), frame["income"]
    seconds, _ = bench.ours(lambda: rulelode.CBAClassifier().fit(X, y))
    bench.ratio("CBA fit, raw census", seconds, "pyfim (3)", pyfim, 2)

    options = ["--target", "income", "--ignore", "instance_weight", "--replace", "--name"]
    training = [*RULELODE, "train", train, "--model", "cba", *options, "income"]
    with tempfile.TemporaryDirectory() as folder:
        first, first_peak = command(training, folder, NUMBA_CACHE_DIR=folder)
        seconds, peak = command(training, folder, bench.repeats, NUMBA_CACHE_DIR=folder)
        bench.ratio("  the train command", seconds, "pyfim (3)", pyfim, 1 / 1.5)
        bench.figure("  its first run after install", first, "s")
        bench.figure("  its peak memory", max(peak, first_peak), "MB", most=600)
        for arguments in (
            ["mine", train, "--min-support", 0.01, "--max-conditions", 3, *options, "all_rules"],
            ["evaluate", "income", test],
            ["score", "income", test, "--output", "scores.parquet", "--replace"],
        ):
            bench.figure(f"the {arguments[0]} command", command([*RULELODE, *arguments], folder, bench.repeats)[0], "s")
        empty = "import typer; app = typer.Typer(); app.command()(lambda: None); app(['--help'])"
        theirs, _ = command([sys.executable, "-c", empty], folder, 20)
        bench.ratio("--help", command([*RULELODE, "--help"], folder, 20)[0], "empty app", theirs, 1 / 1.25)
