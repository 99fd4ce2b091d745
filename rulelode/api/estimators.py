"""The learners as scikit-learn estimators. Parameters are the options of `rulelode train`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from rulelode.api.estimator_base import RuleClassifier, RuleEstimator, RuleRegressor
from rulelode.api.stored_runs import Run
from rulelode.engine.learners.causal_tree import ALPHAS

# scikit-learn reads parameters from the constructor, which dataclasses write. It has its own repr and equality.


@dataclass(kw_only=True, eq=False, repr=False)
class _Mined:
    min_support: float = 0.01
    min_count: int | None = None
    support_of: str = "class"
    min_confidence: float = 0.5
    max_conditions: int | None = 3
    engine: str = "auto"


@dataclass(kw_only=True, eq=False, repr=False)
class _Additive:
    max_rules: int | None = None
    max_conditions: int = 4
    bins: str = "fine"
    n_bins: int | None = None
    seed: int = 0


@dataclass(kw_only=True, eq=False, repr=False)
class AdditiveRulesClassifier(_Additive, RuleClassifier):  # type: ignore[misc]
    """A scorecard: every matching rule adds points to the classes. Without `max_rules`, the size is cross-validated.

    >>> model = AdditiveRulesClassifier(max_rules=1).fit({"channel": ["web", "fax"] * 20}, ["ok", "fraud"] * 20)
    >>> model.predict({"channel": ["fax", "web"]}).tolist()
    ['fraud', 'ok']
    """

    _model = "additive"

    @property
    def size_search_(self) -> pl.DataFrame:
        """The columns of `lode.size_search`; empty if `max_rules` was given."""
        return self._detail("size_search")


@dataclass(kw_only=True, eq=False, repr=False)
class AdditiveRulesRegressor(_Additive, RuleRegressor):  # type: ignore[misc]
    """A base line, to which every matching rule adds a short line. Without `max_rules`, the size is cross-validated."""

    _model = "additive"
    size_search_ = AdditiveRulesClassifier.size_search_


@dataclass(kw_only=True, eq=False, repr=False)
class CBAClassifier(_Mined, RuleClassifier):
    """A ranked list of class association rules, of which the first match decides.

    `min_count` overrides `min_support`.

    >>> model = CBAClassifier().fit({"channel": ["web", "web", "web", "fax"]}, ["ok", "ok", "ok", "fraud"])
    >>> model.explain({"channel": ["fax", "post"]})["explanation"].to_list()
    ['IF channel=fax THEN class=fraud', 'OTHERWISE class=ok']
    """

    _model = "cba"

    @property
    def coverage_(self) -> pl.DataFrame:
        """The columns of `lode.coverage`."""
        return self._detail("coverage")


@dataclass(kw_only=True, eq=False, repr=False)
class CAARClassifier(RuleClassifier):
    """One-condition rules, found in rounds: each round settles the rows that are easiest to get right.

    A round takes the rules with at least `k` times its best confidence. With `dynamic_support`, `min_support` is a
    share of the rows that remain.
    """

    _model = "caar"
    k: float = 0.98
    min_support: float = 0.01
    min_count: int | None = None
    dynamic_support: bool = True
    coverage_ = CBAClassifier.coverage_


@dataclass(kw_only=True, eq=False, repr=False)
class CausalTreeClassifier(RuleClassifier):
    """A multiway tree that splits on the column whose values settle the most rows. It estimates no causal effect.

    A value settles its rows if their majority share exceeds `alpha`. None chooses alpha by cross-validation inside
    the training rows, and 1 is plain factor analysis.
    """

    _model = "causal-tree"
    alpha: float | None = None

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


@dataclass(kw_only=True, eq=False, repr=False)
class CRQARClassifier(_Mined, RuleClassifier):
    """Rules over clustered intervals, with fuzzy inference for rows that match none."""

    _model = "crqar"
    min_support: float = 0.05
    bins: str = "cluster"
    n_bins: int = 3

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # three intervals, cut without the classes, miss the checks' 83%
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class CRQARRegressor(_Mined, RuleRegressor):
    """Rules over clustered intervals, each with a line, and fuzzy inference for rows that match none.

    `consequent` is "rule" for a line of each rule's own, or "category" for the paper's one per output interval.
    """

    _model = "crqar"
    consequent: str = "rule"
    support_of: str = "all"
    min_confidence: float = 0.3
    bins: str = "cluster"


def load_model(path: str | os.PathLike[str]) -> RuleEstimator:
    """A fitted estimator, from the file that `save` or `export --format json` wrote."""
    return estimator_of(Run.of_file(Path(path).expanduser()))


def estimator_of(run: Run) -> RuleEstimator:
    model = run.with_details()
    kinds = [*RuleClassifier.__subclasses__(), *RuleRegressor.__subclasses__()]
    estimator = next(kind for kind in kinds if (kind._model, kind.task) == (run.facts["model"], run.facts["task"]))()
    estimator.set_params(
        **{name: value for name, value in run.facts["settings"].items() if name in estimator.get_params()}
    )
    return estimator.set_params(numeric=list(run.plan.numeric) or None)._adopt(model, run.facts)
