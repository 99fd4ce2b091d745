"""What surrounds every learner's `fit`: class weights, a decision threshold, and counting a weighted model's rows."""

from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any, Protocol

from rulelode.engine.data.rows import splitting
from rulelode.engine.data.rows.class_weights import with_class_weights
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.evaluation import decisions, drift
from rulelode.engine.evaluation.metric_sums import MetricSums
from rulelode.engine.mining.coverage import with_rows
from rulelode.engine.model import baseline
from rulelode.engine.model.model import Decision, Model
from rulelode.engine.model.regression import Regressor
from rulelode.messages import UsageError, flag
from rulelode.options.declaring import values_of
from rulelode.options.groups import Aims
from rulelode.options.learners import LearnerSpec

_FOR_CLASSES = ("class_weight", "positive", "threshold", "alert_rate", "min_precision")


class Learner(Protocol):
    def fit(self, table: EncodedTable) -> Model: ...


@dataclass(frozen=True)
class Configured:
    """A learner of the registry, with its options."""

    spec: LearnerSpec
    options: Any

    def fit(self, table: EncodedTable) -> Model:
        if not self.spec.runs_on_spark:
            table.require_local(f"The {self.spec.name} model trains")
        model: Model = import_module(f"{__package__}.{self.spec.module}").fit(table, self.options)
        return model


@dataclass(frozen=True)
class Training:
    learner: Learner
    aims: Aims = field(default_factory=Aims)

    @property
    def settings(self) -> dict[str, Any]:
        return (values_of(self.learner.options) if isinstance(self.learner, Configured) else {}) | values_of(self.aims)

    def fit(self, table: EncodedTable) -> Model:
        aims = self.aims
        for_classes = [name for name in _FOR_CLASSES if getattr(aims, name) is not None]
        if for_classes and table.task == "regression":
            raise UsageError(f"{flag(for_classes[0])} is for classes, and {table.target.name!r} is a number.")
        if for_classes in ([], ["class_weight"]):
            return self._fit(table)
        positive = decisions.positive_class(table.target, table.class_counts, aims.positive, is_needed=True)
        assert positive is not None
        if aims.alert_rate is None and aims.min_precision is None:
            return replace(self._fit(table), decision=Decision(positive, aims.threshold))
        table.require_local("Choosing a threshold runs")
        # The model that was measured is the one that is kept: a refitted one would give other probabilities.
        training, held_out = splitting.holding_out(table, aims.holdout, aims.seed)
        model = self._fit(training)
        curve = MetricSums.of_encoded(model, held_out, positive).curves[positive]
        found = decisions.choose_threshold(curve, aims.alert_rate, aims.min_precision)
        findings = {**model.findings, "held_out": {"rows": len(held_out), **curve.at(found)}}
        return replace(model, decision=Decision(positive, found), findings=findings)

    def _fit(self, table: EncodedTable) -> Model:
        table = with_class_weights(table, self.aims.class_weight)
        model = self.learner.fit(table)
        model = replace(model, sample=baseline.sample_of(table, model))
        if isinstance(model, Regressor):
            model = replace(model, details={**model.details, "rule_errors": drift.training_errors(model, table)})
        if table.weight_scale is None:
            return model
        table, target = table.unweighted(), model.vocabulary.target
        rows = Rows.of_items(table.with_target_cuts(target.cuts) if target.is_binned else table, model.vocabulary)
        return replace(model, summary=rows.summary.beside(model.summary), rules=with_rows(rows, model.rules))
