"""One class of interest: how well its probability ranks the rows, and the threshold at which to raise an alert."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.items.bins import midpoint
from rulelode.engine.items.columns import Column
from rulelode.engine.rows.targets import class_named, rarer_of_two
from rulelode.messages import RulelodeError, UsageError, listing, note

_FEW_ALERTS = 20


def positive_class(target: Column, class_counts: np.ndarray, label: Any, is_needed: bool = False) -> int | None:
    """The class that `label` names. Without one, the rarer of two, and of more none."""
    if label is None:
        if len(class_counts) == 2:
            return rarer_of_two(class_counts)
        if is_needed:
            raise UsageError(f"Say which class to alert on with --positive: {listing(target.categories)}.")
        return None
    return class_named(target, label, "--positive")


@dataclass(frozen=True)
class Curve:
    """The weight of the positive rows, and of the others, at each probability from the highest down."""

    table: pl.DataFrame  # probability, positives, others

    @classmethod
    def of(cls, probabilities: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None) -> "Curve":
        worth = np.ones(len(probabilities)) if weights is None else weights
        columns = {"probability": probabilities, "positives": worth * is_positive, "others": worth * ~is_positive}
        return cls.merged([pl.DataFrame(columns) if worth.all() else pl.DataFrame(columns).filter(worth > 0)])

    @classmethod
    def merged(cls, tables: list[pl.DataFrame]) -> "Curve":
        return cls(pl.concat(tables).group_by("probability").sum().sort("probability", descending=True))

    def __add__(self, other: "Curve") -> "Curve":
        return Curve.merged([self.table, other.table])

    def points(self) -> pl.DataFrame:
        """What alerting at each probability or above gives."""
        hits = self.table["positives"].cum_sum().to_numpy()
        alerts = hits + self.table["others"].cum_sum().to_numpy()
        columns = {"alerts": alerts, "alert_rate": alerts / alerts[-1], "precision": hits / alerts}
        return pl.DataFrame({"threshold": self.table["probability"], **columns, "recall": hits / (hits[-1] or np.nan)})

    def at(self, threshold: float) -> dict[str, float | None]:
        points = self.points().fill_nan(None).filter(pl.col("threshold") >= threshold).drop("threshold")
        nothing = {"alerts": 0, "alert_rate": 0.0, "precision": None, "recall": 0.0}
        return points.row(-1, named=True) if points.height else nothing

    def ranking_scores(self) -> tuple[float, float] | None:
        """ROC AUC and average precision, as scikit-learn has them; None unless there are rows of both kinds."""
        positives = self.table["positives"].to_numpy()
        others = self.table["others"].to_numpy()
        if not (positives.any() and others.any()):
            return None
        hits = np.cumsum(positives)
        precisions = hits / (hits + np.cumsum(others))
        roc_auc = others @ (hits - positives / 2) / hits[-1] / others.sum()
        return float(roc_auc), float(precisions @ positives / hits[-1])


def choose_threshold(curve: Curve, alert_rate: float | None, min_precision: float | None) -> float:
    """The lowest that keeps to the aim, and so finds the most. It lies midway between two probabilities."""
    points = curve.points()
    if alert_rate is not None:
        meeting = np.flatnonzero(points["alert_rate"].to_numpy() <= alert_rate)
        fault = f"The rows with the highest probability are already {points['alert_rate'][0]:.3g} of the held-out rows"
        remedy = "Raise --alert-rate"
    else:
        meeting = np.flatnonzero(points["precision"].to_numpy() >= min_precision)
        fault = f"The best precision on the held-out rows is {points['precision'].max():.3g}"  # type: ignore[str-bytes-safe]
        remedy = "Lower --min-precision"
    if not len(meeting):
        raise RulelodeError(f"{fault}. {remedy}, or try another --model.")
    last, thresholds = int(meeting[-1]), [*points["threshold"], 0.0]
    if min_precision is not None:  # alerts after the last hit find nothing more
        last = int(np.argmax(points["recall"].to_numpy() >= points["recall"][last]))
    if points["alerts"][last] < _FEW_ALERTS:
        note(
            f"The threshold rests on only {points['alerts'][last]:.0f} held-out alerts, so expect other figures in use."
        )
    middle = midpoint(thresholds[last + 1], thresholds[last])
    return middle if middle > thresholds[last + 1] else thresholds[last]
