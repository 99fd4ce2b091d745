"""The peers, each given the data in its natural form."""

from typing import Any

import polars as pl

from bench.harness import peer_module


def transactions(frame: pl.DataFrame) -> list[tuple[str, ...]]:
    """Rows as tuples of shared `column=value` strings."""
    columns = []
    for column in frame:
        labels = {
            value: f"{column.name} is missing" if value is None else f"{column.name}={value}"
            for value in column.unique()
        }
        columns.append([labels[value] for value in column.to_list()])
    return list(zip(*columns, strict=True))


def pyfim_class_rules(
    rows: list[tuple[str, ...]], classes: list[str], count: int, confidence: float, conditions: int
) -> Any:
    sides = {None: "a", **dict.fromkeys(classes, "c")}
    return peer_module("fim").fpgrowth(
        rows,
        target="r",
        supp=-count,
        conf=100 * confidence,
        zmin=2,
        zmax=conditions + 1,
        report="ab",
        mode="o",
        appear=sides,
    )


def boosting_input(frame: pl.DataFrame) -> Any:
    """It takes at most 255 categories, so a column with more goes in as their ranks."""
    many = [column.name for column in frame if column.dtype == pl.String and column.n_unique() > 255]
    frame = frame.with_columns(pl.col(many).rank("dense"))
    return frame.with_columns(pl.col(pl.String, pl.Boolean).cast(pl.String).cast(pl.Categorical)).to_pandas()


def boosting() -> Any:
    return peer_module("sklearn.ensemble").HistGradientBoostingClassifier(random_state=0)


def linear() -> Any:
    return peer_module("sklearn.linear_model").LinearRegression()


def cubist(committees: int = 1) -> Any:
    return peer_module("cubist").Cubist(n_committees=committees, random_state=0)
