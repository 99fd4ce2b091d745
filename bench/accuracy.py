"""Additive rules beside HistGradientBoosting and Cubist, with default settings and the peers' own folds.

The defaults were developed on the core sets and on every second regression set. The others are reported apart.
"""

from pathlib import Path
from statistics import fmean, geometric_mean

import polars as pl
from sklearn.model_selection import StratifiedKFold, cross_val_score

import rulelode
from bench import peers
from bench.harness import Bench, table
from bench.papers import CORE_SETS


def run(bench: Bench) -> None:
    published = {tuple(key): value for *key, value in pl.read_csv(bench.data / "peer_accuracy.csv").rows()}
    _classes(bench, published)
    _census(bench)
    _numbers(bench, published)


def _classes(bench: Bench, published: dict[tuple, float]) -> None:
    found = {}
    for path in sorted(bench.data.glob("classification/*.csv")):
        summary = rulelode.compare(path, target="class", task="classification", models="additive").summary
        theirs = published.get((path.stem, "HistGradientBoosting", "accuracy")) or _boosting(path)
        found[path.stem] = 100 * summary["accuracy"][0], summary["n_rules"][0], 100 * theirs
    table(
        ["set", "accuracy %", "rules", "boosting"], [[name, *(f"{x:.1f}" for x in row)] for name, row in found.items()]
    )
    bench.figure("core sets: accuracy", fmean(found[name][0] for name in CORE_SETS), "%", least=89.1)
    bench.figure("  rules", fmean(found[name][1] for name in CORE_SETS), "", most=25)
    gaps = {name: ours - theirs for name, (ours, _, theirs) in found.items() if name not in CORE_SETS}
    bench.figure("untuned sets: accuracy less boosting's", fmean(gaps.values()), "points", least=-1)
    del gaps["hypothyroid"], gaps["nursery"]  # boosting fails there, on classes with two rows
    bench.figure("  without hypothyroid and nursery", fmean(gaps.values()), "points", least=-1)


def _boosting(path: Path) -> float:
    """For the sets that the file of peers' figures lacks."""
    frame = pl.read_csv(path, infer_schema_length=None)
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    X = peers.boosting_input(frame.drop("class"))
    y = frame["class"].to_numpy()
    return float(cross_val_score(peers.boosting().set_params(early_stopping=False), X, y, cv=folds).mean())


def _census(bench: Bench) -> None:
    train, test = (pl.read_parquet(bench.data / f"census/census_income_{part}.parquet") for part in ("train", "test"))
    for max_rules, least in ((20, 95.3), (100, 95.6), (None, None)):
        model = rulelode.AdditiveRulesClassifier(max_rules=max_rules).fit(train.drop("instance_weight"), "income")
        bench.figure(
            f"census-income, {model.n_rules_} rules", 100 * model.score(test, test["income"]), "%", least=least
        )


def _numbers(bench: Bench, published: dict[tuple, float]) -> None:
    found = {}
    for path in sorted(bench.data.glob("regression/*.csv")):
        theirs = published[path.stem, "Cubist", "rmse"]
        size = round(published[path.stem, "Cubist", "rules"])
        ignore = ["alloy_code"] * (path.stem == "steel_low_alloy")
        models = ["additive", f"additive:max_rules={size}"]
        summary = rulelode.compare(path, target="target", task="regression", ignore=ignore, models=models).summary
        found[path.stem] = summary["rmse"][0] / theirs, summary["n_rules"][0], summary["rmse"][1] / theirs, size
    rows = [[name, f"{free:.2f} ({n:.0f})", f"{held:.2f} ({size})"] for name, (free, n, held, size) in found.items()]
    table(["RMSE over Cubist's (rules)", "by default", "at Cubist's size"], rows)
    for place, how, most in ((0, "by default", 0.8), (2, "at Cubist's size", 1.0)):
        ratios = [row[place] for row in found.values()]
        bench.figure(f"RMSE over Cubist's, {how}", geometric_mean(ratios), "", most=most)
        bench.figure("  the sets developed on", geometric_mean(ratios[::2]), "")
        bench.figure("  the untuned sets", geometric_mean(ratios[1::2]), "")
