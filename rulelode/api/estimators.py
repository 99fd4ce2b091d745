"""The learners as scikit-learn estimators. Parameters are the options of `rulelode train`."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from rulelode.api.estimator_base import RuleClassifier, RuleEstimator, RuleRegressor, estimator
from rulelode.api.stored_runs import Run
from rulelode.engine.learners.causal_tree import ALPHAS
from rulelode.messages import RulelodeError
from rulelode.options import learners


@estimator
class AdditiveRulesClassifier(learners.AdditiveOptions, RuleClassifier):
    """A scorecard: every matching rule adds points to the classes. Without `max_rules`, the size is cross-validated.

    >>> model = AdditiveRulesClassifier(max_rules=1).fit({"channel": ["web", "fax"] * 20}, ["ok", "fraud"] * 20)
    >>> model.predict({"channel": ["fax", "web"]}).tolist()
    ['fraud', 'ok']
    """

    @property
    def size_search_(self) -> pl.DataFrame:
        """The columns of `lode.size_search`; empty if `max_rules` was given."""
        return self._detail("size_search")


@estimator
class AdditiveRulesRegressor(learners.AdditiveOptions, RuleRegressor):
    """A base line, to which every matching rule adds a short line. Without `max_rules`, the size is cross-validated."""

    size_search_ = AdditiveRulesClassifier.size_search_


@estimator
class CBAClassifier(learners.CBAOptions, RuleClassifier):
    """A ranked list of class association rules, of which the first match decides.

    `min_count` overrides `min_support`.

    >>> model = CBAClassifier().fit({"channel": ["web", "web", "web", "fax"]}, ["ok", "ok", "ok", "fraud"])
    >>> model.explain({"channel": ["fax", "post"]})["explanation"].to_list()
    ['IF channel=fax THEN class=fraud', 'OTHERWISE class=ok']
    """

    @property
    def coverage_(self) -> pl.DataFrame:
        """The columns of `lode.coverage`."""
        return self._detail("coverage")


@estimator
class CAARClassifier(learners.CAAROptions, RuleClassifier):
    """One-condition rules, found in rounds: each round settles the rows that are easiest to get right.

    A round takes the rules with at least `k` times its best confidence. With `dynamic_support`, `min_support` is a
    share of the rows that remain.
    """

    coverage_ = CBAClassifier.coverage_


@estimator
class CausalTreeClassifier(learners.CausalTreeOptions, RuleClassifier):
    """A multiway tree that splits on the column whose values settle the most rows. It estimates no causal effect.

    A value settles its rows if their majority share exceeds `alpha`. None chooses alpha by cross-validation inside
    the training rows, and 1 is plain factor analysis.
    """

    @property
    def nodes_(self) -> pl.DataFrame:
        """The columns of `lode.causal_nodes`."""
        return self._detail("causal_nodes")

    @property
    def degrees_(self) -> pl.DataFrame:
        """The columns of `lode.degrees`."""
        return self._detail("degrees")

    @property
    def alpha_search_(self) -> pl.DataFrame:
        """The columns of `lode.alpha_search`; empty if alpha was given."""
        return self._detail("alpha_search")

    @property
    def alpha_(self) -> float:
        return self.alpha or float(
            self.alpha_search_.filter("chosen")["alpha"].item() if self.alpha_search_.height else ALPHAS[0]
        )


@estimator
class CRQARClassifier(learners.CRQAROptions, RuleClassifier):
    """Rules over clustered intervals, with fuzzy inference for rows that match none."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # three intervals, cut without the classes, miss the checks' 83%
        return tags


@estimator
class CRQARRegressor(learners.CRQARRegressionOptions, RuleRegressor):
    """Rules over clustered intervals, each with a line, and fuzzy inference for rows that match none.

    `consequent` is "rule" for a line of each rule's own, or "category" for the paper's one per output interval.
    """


def load_model(path: str | os.PathLike[str]) -> RuleEstimator:
    """A fitted estimator, from the file at `path`, which `save` or `export` wrote."""
    return estimator_of(Run.of_file(Path(path).expanduser()))


def estimator_of(run: Run) -> RuleEstimator:
    if run.facts["kind"] != "model":
        raise RulelodeError(
            f"Run {run.name!r} is not a model. Train one, or build it from mined rules with --from-run."
        )
    name = learners.LEARNERS[run.facts["model"]].estimator_names[run.facts["task"]]
    fitted: RuleEstimator = globals()[name]()
    settings = {**run.facts["settings"], "numeric": list(run.plan.numeric) or None}
    fitted.set_params(**{name: value for name, value in settings.items() if name in fitted.get_params()})
    return fitted._adopt(run.with_details(), run.facts)
