"""Regression scoring beside Cubist, and the prefix tree beside trying rules one by one."""

import numpy as np
import polars as pl

import rulelode
from bench import peers
from bench.harness import Bench, require_equal
from rulelode.engine.data.rows.encoding import encode_like


def run(bench: Bench) -> None:
    for name in ("california_housing", "power_plant", "concrete"):
        frame = pl.read_csv(bench.data / f"regression/{name}.csv", infer_schema_length=None).cast(pl.Float64)
        _regression(bench, name, frame.drop("target"), frame["target"])
    _additive(bench)
    _matching(bench)


def _regression(bench: Bench, name: str, X: pl.DataFrame, y: pl.Series) -> None:
    their_X = X.to_pandas()
    ours, model = bench.ours(lambda: rulelode.CRQARRegressor().fit(X, y))
    theirs, cubist = bench.peer(lambda: peers.cubist().fit(their_X, y.to_numpy()))
    bench.ratio(f"crqar: fit, {name}", ours, "Cubist", theirs, None)
    bench.ratio(
        "  predict",
        bench.ours(lambda: model.predict(X))[0],
        "Cubist",
        bench.peer(lambda: cubist.predict(their_X))[0],
        2,
    )


def _additive(bench: Bench) -> None:
    frame = pl.read_csv(bench.data / "regression/california_housing.csv", infer_schema_length=None).cast(pl.Float64)
    X = frame.drop("target")
    y = frame["target"]
    their_X = frame.drop("target").to_pandas()
    ours, model = bench.ours(lambda: rulelode.AdditiveRulesRegressor().fit(X, y))
    theirs, cubist = bench.peer(lambda: peers.cubist(10).fit(their_X, y.to_numpy()))
    bench.ratio("additive: fit, california_housing", ours, "Cubist 10", theirs, 2)
    bench.ratio(
        "  predict",
        bench.ours(lambda: model.predict(X))[0],
        "Cubist 10",
        bench.peer(lambda: cubist.predict(their_X))[0],
        2,
    )


def _matching(bench: Bench) -> None:
    """Both sides start from binned columns, so that only the matching is timed."""
    train, test = (pl.read_parquet(bench.data / f"census/census_income_{part}.parquet") for part in ("train", "test"))
    estimator = rulelode.CRQARClassifier(min_support=0.001, n_bins=5)
    model = estimator.fit(train.drop("income", "instance_weight"), train["income"]).model_
    columns = model.needed_columns()
    encoded = encode_like(list(columns.values()), test.to_dict())
    slots = {
        column_id: found.slots(column) for (column_id, column), found in zip(columns.items(), encoded, strict=True)
    }

    def scan() -> np.ndarray:
        entries = {item: model.vocabulary.entry(item) for item in np.unique(model.rules.antecedents) if item >= 0}
        meets = {item_id: column.meets(item, slots[item.column_id]) for item_id, (column, item) in entries.items()}
        first = np.full(test.height, -1, np.int32)
        for position, antecedent in reversed(list(enumerate(model.rules.antecedents.tolist()))):
            matching = meets[antecedent[0]]
            for item in antecedent[1:]:
                matching = matching & meets[item] if item >= 0 else matching
            first[matching] = position
        return first

    ours, by_tree = bench.ours(lambda: model.matcher.matches(slots.__getitem__, test.height).first())
    theirs, by_scan = bench.ours(scan)
    require_equal("matching", by_tree.tolist(), by_scan.tolist())
    bench.ratio(f"prefix tree, {model.n_rules:,} rules", ours, "scan", theirs, 5)
