"""What surrounds every learner's `fit`: class weights, a decision threshold, and counting a weighted model's rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from rulelode.engine.learners import Learner
from rulelode.engine.mining.row_counts import with_row_counts
from rulelode.engine.model import decisions, drift
from rulelode.engine.model.model import Decision, Model
from rulelode.engine.model.tallies import Tallies
from rulelode.engine.rows import splitting
from rulelode.engine.rows.class_weights import with_class_weights
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.messages import UsageError, flag, require_fraction

_AIMS = ("threshold", "alert_rate", "min_precision")


@dataclass(frozen=True, kw_only=True)
class Training:
    learner: Learner
    class_weight: str | Mapping[Any, float] | None = None  # "balanced", or a weight by class
    positive: Any = None  # the class of interest; of two, by default the rarer
    threshold: float | None = None
    alert_rate: float | None = None
    min_precision: float | None = None
    holdout: float = 0.25
    seed: int = 0

    def __post_init__(self) -> None:
        for name in (*self._aims, "holdout"):
            require_fraction(name, getattr(self, name))
        if len(self._aims) > 1:
            raise UsageError(f"Give only one of {' and '.join(map(flag, self._aims))}: each sets the threshold.")
        if self.holdout != Training.holdout and self.alert_rate is None and self.min_precision is None:
            raise UsageError("--holdout is for choosing a threshold. Add --alert-rate or --min-precision.")
        if self.holdout == 1:
            raise UsageError("--holdout 1 would leave no row to train on. Give a smaller share.")
        splitting.check_seed(self.seed)

    @property
    def _aims(self) -> list[str]:
        return [name for name in _AIMS if getattr(self, name) is not None]

    def fit(self, table: EncodedTable) -> Model:
        for_classes = [name for name in ("class_weight", "positive", *_AIMS) if getattr(self, name) is not None]
        if for_classes and table.task == "regression":
            raise UsageError(f"{flag(for_classes[0])} is for classes, and {table.target.name!r} is a number.")
        if self.positive is None and not self._aims:
            return self._fit(table)
        positive = decisions.positive_class(table.target, table.class_counts, self.positive, is_needed=True)
        assert positive is not None
        if self.alert_rate is None and self.min_precision is None:
            return replace(self._fit(table), decision=Decision(positive, self.threshold))
        table.require_local("Choosing a threshold runs")
        # The model that was measured is the one that is kept: a refitted one would give other probabilities.
        training, held_out = splitting.holding_out(table, self.holdout, self.seed)
        model = self._fit(training)
        curve = Tallies.of_encoded(model, held_out, positive).curves[positive]
        found = decisions.choose_threshold(curve, self.alert_rate, self.min_precision)
        findings = {**model.findings, "held_out": {"rows": len(held_out), **curve.at(found)}}
        return replace(model, decision=Decision(positive, found), findings=findings)

    def _fit(self, table: EncodedTable) -> Model:
        table = with_class_weights(table, self.class_weight)
        model = self.learner.fit(table)
        if model.lines is not None:
            model = replace(model, details={**model.details, "rule_errors": drift.training_errors(model, table)})
        summary, rules = with_row_counts(table, model.summary, model.rules)
        return replace(model, summary=summary, rules=rules) if table.weighing else model
