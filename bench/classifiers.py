"""Every classifier's fit and predict, beside HistGradientBoosting."""

from functools import partial
from statistics import geometric_mean

import polars as pl

import rulelode
from bench import peers, tables
from bench.harness import Bench, best_of

# Estimator, and least accuracy on the census-income test file.
CLASSIFIERS = {
    "additive": (rulelode.AdditiveRulesClassifier, None),
    "cba": (rulelode.CBAClassifier, 94.4),
    "caar": (rulelode.CAARClassifier, 95.0),
    "causal-tree": (rulelode.CausalTreeClassifier, None),
    "crqar": (rulelode.CRQARClassifier, None),
}
SMALL_ROWS = 1_000
FIXED = {"additive": {"max_rules": 25}, "causal-tree": {"alpha": 0.9}}


def run(bench: Bench) -> None:
    _small_tables(bench)
    _census(bench)


def _small_tables(bench: Bench) -> None:
    """Every table under 1,000 rows, with the settings fixed that would otherwise be cross-validated."""
    timings: dict[str, list[tuple[float, float, str]]] = {name: [] for name in CLASSIFIERS}
    for path in sorted(bench.data.glob("classification/*.csv")):
        frame = pl.read_csv(path, null_values=["NA"], infer_schema_length=None)
        if frame.height < SMALL_ROWS:
            X, y = frame.drop("class"), frame["class"]
            theirs, _ = bench.peer(partial(peers.boosting().fit, peers.boosting_input(X), y.to_numpy()))
            for name, (estimator, _) in CLASSIFIERS.items():
                fixed = estimator(**FIXED.get(name, {}))
                timings[name].append((bench.ours(partial(fixed.fit, X, y))[0], theirs, path.stem))
    for name, found in timings.items():
        ours, theirs = (geometric_mean(timing[side] for timing in found) for side in (0, 1))
        bench.ratio(f"{name}: fit, mean of {len(found)} small tables", ours, "boosting", theirs, 2)
        for ours, theirs, table in sorted(found, key=lambda timing: timing[1] / timing[0])[:2]:
            bench.ratio(f"  among the worst: {table}", ours, "boosting", theirs, 2)


def _census(bench: Bench) -> None:
    train, test = tables.census(bench), tables.census(bench, "test")
    X, y = train.drop("income"), train["income"]
    their_X, their_y = peers.boosting_input(X), y.to_numpy()
    their_fit, boosting = bench.peer(lambda: peers.boosting().fit(their_X, their_y))
    their_predict, _ = bench.peer(lambda: boosting.predict(their_X))
    larger_rows = tables.ten_times(train, "income")
    for name, (estimator, accuracy) in CLASSIFIERS.items():
        seconds, model = bench.ours(partial(estimator().fit, X, y))
        bench.ratio(f"{name}: fit, raw census", seconds, "boosting", their_fit, 2)
        bench.ratio("  predict", bench.ours(partial(model.predict, X))[0], "boosting", their_predict, 10)
        bench.figure("  accuracy on the test file", 100 * model.score(test, test["income"]), "%", least=accuracy)
        larger, grown = best_of(partial(estimator().fit, larger_rows, "income"), 1)
        bench.figure(
            f"  10x the rows: {model.n_rules_:,} to {grown.n_rules_:,} rules",
            larger / seconds,
            "times as long",
            most=12,
        )
        if name in FIXED:
            fixed = estimator(**FIXED[name])
            usual, larger = (best_of(partial(fixed.fit, rows, "income"), 2)[0] for rows in (train, larger_rows))
            bench.figure("  the same with its settings fixed", larger / usual, "times as long", most=12)
