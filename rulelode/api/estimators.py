"""The learners as scikit-learn estimators. Parameters are the options of `rulelode train`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from rulelode.api.estimator_base import RuleClassifier, RuleRegressor

Columns = str | Iterable[str] | None
Cuts = Mapping[str, Sequence[object]] | None


class CBAClassifier(RuleClassifier):
    """A ranked list of class association rules, of which the first match decides.

    `min_count` overrides `min_support`.

    >>> model = CBAClassifier().fit({"channel": ["web", "web", "web", "fax"]}, ["ok", "ok", "ok", "fraud"])
    >>> model.explain({"channel": ["fax", "post"]})["explanation"].to_list()
    ['IF channel=fax THEN class=fraud', 'OTHERWISE class=ok']
    """

    _model = "cba"

    def __init__(
        self,
        *,
        min_support: float = 0.01,
        min_count: int | None = None,
        support_of: str = "class",
        min_confidence: float = 0.5,
        max_conditions: int | None = 3,
        bins: str = "mdl",
        n_bins: int = 5,
        cuts: Cuts = None,
        categorical: Columns = None,
        engine: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.min_support = min_support
        self.min_count = min_count
        self.support_of = support_of
        self.min_confidence = min_confidence
        self.max_conditions = max_conditions
        self.bins = bins
        self.n_bins = n_bins
        self.cuts = cuts
        self.categorical = categorical
        self.engine = engine
        self.threads = threads

    @property
    def coverage_(self) -> pl.DataFrame:
        """The columns of `lode.coverage`."""
        return self._detail("coverage")


class CAARClassifier(RuleClassifier):
    """One-condition rules, found in rounds: each round settles the rows that are easiest to get right.

    A round takes the rules with at least `k` times its best confidence. With `dynamic_support`, `min_support` is a
    share of the rows that remain.
    """

    _model = "caar"

    def __init__(
        self,
        *,
        k: float = 0.98,
        min_support: float = 0.01,
        min_count: int | None = None,
        dynamic_support: bool = True,
        bins: str = "mdl",
        n_bins: int = 5,
        cuts: Cuts = None,
        categorical: Columns = None,
        threads: int | None = None,
    ) -> None:
        self.k = k
        self.min_support = min_support
        self.min_count = min_count
        self.dynamic_support = dynamic_support
        self.bins = bins
        self.n_bins = n_bins
        self.cuts = cuts
        self.categorical = categorical
        self.threads = threads

    @property
    def coverage_(self) -> pl.DataFrame:
        """The columns of `lode.coverage`: each rule's round, and the rows that it settled."""
        return self._detail("coverage")


class CausalTreeClassifier(RuleClassifier):
    """A multiway tree that splits on the column whose values settle the most rows. It estimates no causal effect.

    A value settles its rows if their majority share exceeds `alpha`. None chooses alpha by cross-validation inside
    the training rows, and 1 is plain factor analysis.
    """

    _model = "causal-tree"

    def __init__(
        self,
        *,
        alpha: float | None = None,
        seed: int = 0,
        bins: str = "mdl",
        n_bins: int = 5,
        cuts: Cuts = None,
        categorical: Columns = None,
        threads: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.seed = seed
        self.bins = bins
        self.n_bins = n_bins
        self.cuts = cuts
        self.categorical = categorical
        self.threads = threads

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
        return float(self.model_.findings["alpha"])


class CRQARClassifier(RuleClassifier):
    """Rules over clustered intervals, with fuzzy inference for rows that match none."""

    _model = "crqar"

    def __init__(
        self,
        *,
        min_support: float = 0.05,
        min_count: int | None = None,
        support_of: str = "class",
        min_confidence: float = 0.5,
        max_conditions: int | None = 3,
        bins: str = "cluster",
        n_bins: int = 3,
        cuts: Cuts = None,
        categorical: Columns = None,
        engine: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.min_support = min_support
        self.min_count = min_count
        self.support_of = support_of
        self.min_confidence = min_confidence
        self.max_conditions = max_conditions
        self.bins = bins
        self.n_bins = n_bins
        self.cuts = cuts
        self.categorical = categorical
        self.engine = engine
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # three intervals, cut without the classes, miss the checks' 83%
        return tags


class CRQARRegressor(RuleRegressor):
    """Rules over clustered intervals, each with a line, and fuzzy inference for rows that match none.

    `consequent` is "rule" for a line of each rule's own, or "category" for the paper's one per output interval.
    """

    _model = "crqar"

    def __init__(
        self,
        *,
        consequent: str = "rule",
        min_support: float = 0.01,
        min_count: int | None = None,
        support_of: str = "all",
        min_confidence: float = 0.3,
        max_conditions: int | None = 3,
        bins: str = "cluster",
        n_bins: int = 5,
        cuts: Cuts = None,
        categorical: Columns = None,
        engine: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.consequent = consequent
        self.min_support = min_support
        self.min_count = min_count
        self.support_of = support_of
        self.min_confidence = min_confidence
        self.max_conditions = max_conditions
        self.bins = bins
        self.n_bins = n_bins
        self.cuts = cuts
        self.categorical = categorical
        self.engine = engine
        self.threads = threads
