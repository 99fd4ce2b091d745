"""How well a class's probability ranks the rows. Every row may have its own probability, so a long curve spills."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.temporary import TemporaryFile
from rulelode.engine.store.scratch import fetch_batches, registered, scratch

_HELD_POINTS = 300_000
_MEMORY_SHARE = 0.15
_BYTES_PER_POINT = 60


@dataclass(frozen=True)
class Curve:
    """The weight of the positive rows, and of the others, at each `threshold`, which is a probability that occurs."""

    positives: float
    others: float
    most_held: int
    held: pl.DataFrame  # threshold, positives, others; from the highest down
    spilled: tuple[TemporaryFile, ...] = ()  # more such tables

    @classmethod
    def of(
        cls, probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None, n_curves: int
    ) -> "Curve":
        """One of so many, which share the memory."""
        row_weights = np.ones(len(probabilities)) if weights is None else weights
        rows = pl.DataFrame(
            {"threshold": probabilities, "positives": row_weights * is_positive, "others": row_weights * ~is_positive}
        )
        table = _merged(rows if row_weights.all() else rows.filter(row_weights > 0))
        most_held = min(_HELD_POINTS, int(memory.share(_MEMORY_SHARE) / _BYTES_PER_POINT / n_curves))
        return cls(float(table["positives"].sum()), float(table["others"].sum()), most_held, table)

    def __add__(self, other: "Curve") -> "Curve":
        held, spilled = _merged(pl.concat([self.held, other.held])), self.spilled + other.spilled
        if held.height > self.most_held:
            with (file := TemporaryFile(".parquet")).writing() as opened:
                held.write_parquet(opened, compression="lz4")
            held, spilled = pl.DataFrame(schema=held.schema), (*spilled, file)
        return Curve(self.positives + other.positives, self.others + other.others, self.most_held, held, spilled)

    def points(self) -> Iterator[pl.DataFrame]:
        """A stretch at a time, what alerting at each threshold or above gives, and the `positives` that it adds."""
        hits = alerts = np.zeros(1)
        for table in self._in_order():
            hits = hits[-1] + table["positives"].cum_sum().to_numpy()
            alerts = alerts[-1] + (table["positives"] + table["others"]).cum_sum().to_numpy()
            yield table.with_columns(
                alerts=alerts,
                alert_rate=np.minimum(alerts / (self.positives + self.others), 1),
                precision=hits / alerts,
                recall=np.minimum(hits / (self.positives or np.nan), 1),
            )

    def first(self, condition: pl.Expr) -> dict[str, float] | None:
        """The point with the highest threshold that meets the condition."""
        return next((own.row(0, named=True) for points in self.points() if len(own := points.filter(condition))), None)

    def last(self, condition: pl.Expr) -> dict[str, float] | None:
        found = [own.row(-1, named=True) for points in self.points() if len(own := points.filter(condition))]
        return found[-1] if found else None

    def at(self, threshold: float) -> dict[str, float | None]:
        nothing = {"alerts": 0, "alert_rate": 0.0, "precision": None, "recall": 0.0}
        if (point := self.last(pl.col("threshold") >= threshold)) is None:
            return nothing
        return {name: None if np.isnan(point[name]) else point[name] for name in nothing}

    def ranking_scores(self) -> tuple[float, float] | None:
        """ROC AUC and average precision, as scikit-learn has them; None unless there are rows of both kinds."""
        if not (self.positives and self.others):
            return None
        roc_auc = average_precision = 0.0
        for points in self.points():
            found = points["positives"].to_numpy() / self.positives
            roc_auc += points["others"].to_numpy() @ (points["recall"].to_numpy() - found / 2) / self.others
            average_precision += points["precision"].to_numpy() @ found
        return min(float(roc_auc), 1.0), min(float(average_precision), 1.0)

    def _in_order(self) -> Iterator[pl.DataFrame]:
        if not self.spilled:
            yield self.held
            return
        files = ", ".join(sql.text(str(file.path)) for file in self.spilled)
        query = (
            "SELECT threshold, sum(positives) AS positives, sum(others) AS others "
            f"FROM (FROM read_parquet([{files}]) UNION ALL FROM held) GROUP BY threshold ORDER BY threshold DESC"
        )
        with scratch("rank the rows") as connection, registered(connection, "held", self.held):
            yield from fetch_batches(connection, query, _HELD_POINTS)


def _merged(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by("threshold").sum().sort("threshold", descending=True)
