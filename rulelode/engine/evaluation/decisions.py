"""One class of interest, and the threshold at which to raise an alert."""

from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.data.items.bins import midpoint
from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.rows.targets import class_named, rarer_of_two
from rulelode.engine.evaluation.curves import Curve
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


def choose_threshold(curve: Curve, alert_rate: float | None, min_precision: float | None) -> float:
    """The lowest that keeps to the aim, and so finds the most. It lies midway between two probabilities."""
    if alert_rate is not None:
        if (last := curve.last(pl.col("alert_rate") <= alert_rate)) is None:
            least = next(curve.points())["alert_rate"][0]
            raise RulelodeError(
                f"The rows with the highest probability are already {least:.3g} of the held-out rows. "
                "Raise --alert-rate, or try another --model."
            )
    # Alerts after the last hit find nothing more.
    elif (last := curve.last((pl.col("precision") >= min_precision) & (pl.col("positives") > 0))) is None:
        best = max(points["precision"].to_numpy().max() for points in curve.points())
        raise RulelodeError(
            f"The best precision on the held-out rows is {best:.3g}. Lower --min-precision, or try another --model."
        )
    if last["alerts"] < _FEW_ALERTS:
        note(f"The threshold rests on only {last['alerts']:.0f} held-out alerts, so expect other figures in use.")
    following = curve.first(pl.col("threshold") < last["threshold"])
    below = following["threshold"] if following else 0.0
    middle = midpoint(below, last["threshold"])
    return middle if middle > below else last["threshold"]
