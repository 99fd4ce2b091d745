"""From trials to means, significant wins and a ranking."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
import polars as pl

from rulelode.engine.comparison.trials import Trial

SIGNIFICANCE = 0.05
_LOSSES = ("log_loss", "rmse", "mae")


@dataclass(frozen=True)
class Comparison:
    """`folds` and `duels` are the rows of `lode.folds` and `lode.duels`; the other frames follow from them."""

    folds: pl.DataFrame
    duels: pl.DataFrame
    metric: str
    run: str | None = None
    # Of trained models, the first against each other one.
    first: str | None = None
    disagreement: Mapping[str, float] = field(default_factory=dict)  # a share of the rows, or a mean distance
    disagreements: pl.DataFrame = field(default_factory=pl.DataFrame)
    rule_matches: pl.DataFrame = field(default_factory=pl.DataFrame)

    @classmethod
    def of(cls, trials: Mapping[str, Sequence[Trial]], metric: str) -> "Comparison":
        """From each source's trials."""
        rows = [{"source": source, **trial.facts} for source, found in trials.items() for trial in found]
        folds = pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64}).cast({"sample": pl.Float64})
        duels = [{"source": source, **duel} for source, found in trials.items() for duel in _duels(found, metric)]
        return cls(folds, pl.DataFrame(duels, schema_overrides={"p_value": pl.Float64}).fill_nan(None), metric)

    @property
    def curve(self) -> pl.DataFrame:
        """The mean over folds, for each source, model and sample size."""
        if not self.folds.height:
            return self.folds
        means = self.folds.drop("repeat", "fold", "test_rows").group_by(
            "source", "model", "sample", maintain_order=True
        )
        return means.agg(pl.all().mean())

    @property
    def summary(self) -> pl.DataFrame:
        """The means at the largest sample size."""
        if not self.folds.height:
            return self.folds
        is_largest = pl.col("train_rows") == pl.col("train_rows").max().over("source")
        largest = self.curve.filter(is_largest | pl.col("sample").is_null().all().over("source"))
        return largest.unique(["source", "model"], maintain_order=True).drop("sample")

    @property
    def ranking(self) -> pl.DataFrame:
        """By significant wins minus losses over all sources, then by mean rank."""
        if not self.folds.height:
            return self.folds
        rank = pl.col(self.metric).round(12).rank(descending=self.metric not in _LOSSES).over("source")
        ranks = self.summary.with_columns(mean_rank=rank).group_by("model").agg(pl.mean("mean_rank"))
        outcomes = {"wins": "win", "ties": "tie", "losses": "loss"}
        metric_sums = self.duels.group_by("model").agg(
            **{name: (pl.col("outcome") == o).sum().cast(pl.Int64) for name, o in outcomes.items()}
        )
        return metric_sums.join(ranks, on="model").sort(pl.col("losses") - pl.col("wins"), "mean_rank", "model")

    def __repr__(self) -> str:
        return f"{self.summary!r}\n{self.ranking!r}"


def _duels(trials: Sequence[Trial], metric: str) -> list[dict[str, object]]:
    """Every ordered pair of models, at the largest sample size."""
    largest = max(trials, key=lambda trial: trial.facts["train_rows"]).facts["sample"]
    by_model: dict[str, list[Trial]] = {}
    for trial in trials:
        if trial.facts["sample"] == largest:
            by_model.setdefault(trial.facts["model"], []).append(trial)
    duels: list[dict[str, object]] = []
    for (model, ours), (other, theirs) in permutations(by_model.items(), 2):
        own, their = (np.array([trial.facts[metric] for trial in side], float) for side in (ours, theirs))
        differences = (own - their)[~np.isnan(own - their)]  # a fold may lack the positive class
        difference = differences.mean() if len(differences) else np.nan
        if ours[0].pairs is not None and theirs[0].pairs is not None:
            pairs = ours[0].pairs - theirs[0].pairs
            p_value = paired_t_test(pairs[~np.isnan(pairs)], overlap=0)
        else:
            test_rows, train_rows = (sum(trial.facts[key] for trial in ours) for key in ("test_rows", "train_rows"))
            p_value = paired_t_test(differences, overlap=test_rows / train_rows)
        is_better = (difference < 0) == (metric in _LOSSES)
        outcome = "tie" if p_value >= SIGNIFICANCE else "win" if is_better else "loss"
        duels.append({"model": model, "other": other, "difference": difference, "p_value": p_value, "outcome": outcome})
    return duels


def paired_t_test(differences: np.ndarray, overlap: float) -> float:
    """The two-sided p-value, with Nadeau and Bengio's correction.

    Folds share training rows, so their results are not independent. `overlap` is test rows over training rows.
    """
    from scipy.special import stdtr

    if len(differences) < 2 or not differences.any():
        return 1.0
    error = math.sqrt((1 / len(differences) + overlap) * differences.var(ddof=1))
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean()) / error)) if error else 0.0
