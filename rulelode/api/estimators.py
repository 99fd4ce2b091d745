"""The learners behind scikit-learn's protocol."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from rulelode.api.options import LEARNERS
from rulelode.engine.items import values
from rulelode.engine.model import scoring
from rulelode.engine.model.rule_frames import rules_frame
from rulelode.engine.rows.encoding import encode_series, names_of
from rulelode.engine.sources.frames import frame_table, has_names, to_series
from rulelode.engine.sources.table import Table
from rulelode.engine.threads import thread_limit
from rulelode.messages import RulelodeError


class _RuleClassifier(ClassifierMixin, BaseEstimator):
    """X is Polars, pandas, Arrow or NumPy data. Text, categories and missing values need no encoding."""

    _learner: ClassVar[str]
    categorical: str | Iterable[str] | None
    threads: int | None

    def fit(self, X: Any, y: Any) -> Self:
        settings = {name: value for name, value in self.get_params().items() if name not in ("categorical", "threads")}
        learner = LEARNERS[self._learner](**settings)
        table, target, categorical = frame_table(X), _target_series(y), names_of(self.categorical)
        table.require(name for name in categorical if name != target.name)
        with thread_limit(self.threads):
            inputs = list(table.read(table.column_names).values())
            if len(inputs[0]) != len(target):
                raise RulelodeError(f"X has {len(inputs[0]):,} rows, but y has {len(target):,}.")
            self.model_ = learner.fit(encode_series(inputs, target, categorical))

        self._column_names = list(table.column_names)
        self.n_features_in_ = len(table.column_names)
        if has_names(X):
            self.feature_names_in_ = np.array(table.column_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        known = self.model_.vocabulary.target
        self.classes_ = values.restored(list(known.categories), known.value_type).to_numpy()
        if isinstance(getattr(y, "dtype", None), np.dtype):
            self.classes_ = self.classes_.astype(y.dtype)
        return self

    def predict(self, X: Any) -> np.ndarray:
        deciding = self._deciding_rules(X)
        return self.classes_[self.model_.rules.classes].take(deciding)

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], in the order of `classes_`."""
        deciding = self._deciding_rules(X)
        return self.model_.probabilities.take(deciding, axis=0)

    def explain(self, X: Any) -> pl.DataFrame:
        """For each row: the prediction, the probabilities, and the rule that decided."""
        deciding = self._deciding_rules(X)
        return scoring.scores_frame(self.model_, deciding, explain=True)

    @property
    def rules_(self) -> pl.DataFrame:
        """The rules in order, ending with the default."""
        check_is_fitted(self)
        return rules_frame(self.model_.summary, self.model_.rules, predicate=True)

    def _deciding_rules(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        with thread_limit(self.threads):
            return scoring.deciding_rules(self.model_, scoring.read_needed(self.model_, self._aligned(X)))

    def _aligned(self, X: Any) -> Table:
        """Columns are found by name, or by position where either side has no names."""
        table = frame_table(X)
        if has_names(X) and hasattr(self, "feature_names_in_"):
            return table
        if len(table.column_names) != self.n_features_in_:
            raise RulelodeError(
                f"X has {len(table.column_names)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        theirs = dict(zip(self._column_names, table.column_names, strict=True))

        def fetch(names: Sequence[str]) -> list[pl.Series]:
            columns = table.fetch([theirs[name] for name in names])
            return [column.alias(name) for column, name in zip(columns, names, strict=True)]

        return replace(table, column_names=self._column_names, fetch=fetch)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _target_series(y: Any) -> pl.Series:
    if y is None:
        raise RulelodeError("This estimator requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    if len(getattr(y, "shape", (0,))) != 1:
        y = column_or_1d(y, warn=True)
    return to_series(str(name or "class"), y)


class CBAClassifier(_RuleClassifier):
    """A ranked list of class association rules, of which the first match decides.

    The parameters are the options of `rulelode train --model cba`. `min_count` overrides `min_support`.

    >>> model = CBAClassifier().fit({"channel": ["web", "web", "web", "fax"]}, ["ok", "ok", "ok", "fraud"])
    >>> model.explain({"channel": ["fax", "post"]})["explanation"].to_list()
    ['IF channel=fax THEN class=fraud', 'OTHERWISE class=ok']
    """

    _learner = "cba"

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
        cuts: Mapping[str, Sequence[object]] | None = None,
        categorical: str | Iterable[str] | None = None,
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
        check_is_fitted(self)
        return self.model_.details["coverage"]
