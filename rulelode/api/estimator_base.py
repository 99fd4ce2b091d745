"""scikit-learn's protocol, written once for every learner."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from rulelode.api.options import LEARNERS
from rulelode.engine.items import values
from rulelode.engine.model.rule_frames import rules_frame
from rulelode.engine.model.score_frames import scores_frame
from rulelode.engine.model.scoring import Scores
from rulelode.engine.model.sentences import rule_texts
from rulelode.engine.model.tables import line_tables
from rulelode.engine.rows.encoding import encode_series, implied_task, names_of
from rulelode.engine.sources.frames import frame_table, has_names, to_series
from rulelode.engine.sources.table import Table
from rulelode.engine.threads import thread_limit
from rulelode.messages import RulelodeError


class RuleEstimator(BaseEstimator):
    """X is Polars, pandas, Arrow or NumPy data. Text, categories and missing values need no encoding."""

    _model: ClassVar[str]
    task: ClassVar[str]
    categorical: str | Iterable[str] | None
    threads: int | None

    def learner_settings(self) -> tuple[str, dict[str, Any]]:
        """The model's name and its options, as `Database.train` takes them."""
        settings = {name: value for name, value in self.get_params().items() if name not in ("categorical", "threads")}
        if settings.get("min_count") is not None:
            del settings["min_support"]
        return self._model, settings

    def fit(self, X: Any, y: Any) -> Self:
        learner = LEARNERS[self._model][self.task](**self.learner_settings()[1])
        table, categorical = frame_table(X), names_of(self.categorical)
        target = _target_series(y, "class" if self.task == "classification" else "target")
        table.require(name for name in categorical if name != target.name)
        task = self.task if target.name in categorical else implied_task(target, [self.task])
        with thread_limit(self.threads):
            inputs = list(table.read(table.column_names).values())
            if len(inputs[0]) != len(target):
                raise RulelodeError(f"X has {len(inputs[0]):,} rows, but y has {len(target):,}.")
            self.model_ = learner.fit(encode_series(inputs, target, categorical, task))

        self._column_names = list(table.column_names)
        self.n_features_in_ = len(table.column_names)
        if has_names(X):
            self.feature_names_in_ = np.array(table.column_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def explain(self, X: Any) -> pl.DataFrame:
        """For each row: what `score --explain` writes."""
        return scores_frame(self._scores(X), explain=True)

    @property
    def rules_(self) -> pl.DataFrame:
        """The rules in order, each also as a sentence in `text`."""
        check_is_fitted(self)
        frame = rules_frame(self.model_.summary, self.model_.rules, predicate=True)
        return frame.with_columns(text=pl.Series(rule_texts(self.model_)))

    @property
    def n_rules_(self) -> int:
        """Without the default; for a tree, its leaves."""
        check_is_fitted(self)
        return int(self.model_.n_rules)

    def _detail(self, name: str) -> pl.DataFrame:
        check_is_fitted(self)
        detail: pl.DataFrame = self.model_.details.get(name, pl.DataFrame())
        return detail

    def _scores(self, X: Any) -> Scores:
        check_is_fitted(self)
        with thread_limit(self.threads):
            return Scores.of_table(self.model_, self._aligned(X))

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


class RuleClassifier(ClassifierMixin, RuleEstimator):
    task = "classification"

    def fit(self, X: Any, y: Any) -> Self:
        known = super().fit(X, y).model_.vocabulary.target
        self.classes_ = values.restored(list(known.categories), known.value_type).to_numpy()
        if isinstance(getattr(y, "dtype", None), np.dtype):
            self.classes_ = self.classes_.astype(y.dtype)
        return self

    def predict(self, X: Any) -> np.ndarray:
        classes = self._scores(X).classes
        return self.classes_.take(classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], in the order of `classes_`."""
        return self._scores(X).probabilities


class RuleRegressor(RegressorMixin, RuleEstimator):
    task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        return self._scores(X).values

    @property
    def coefficients_(self) -> pl.DataFrame:
        """The main columns of `lode.coefficients`."""
        check_is_fitted(self)
        tables = line_tables(self.model_.vocabulary, self.model_.lines)
        coefficients = tables["coefficients"]
        return coefficients.select("rule_id", term=tables["terms"]["term"][coefficients["term_id"]], value="value")


def _target_series(y: Any, default_name: str) -> pl.Series:
    if y is None:
        raise RulelodeError("This estimator requires y to be passed, but the target y is None.")
    name = getattr(y, "name", None)
    if len(getattr(y, "shape", (0,))) != 1:
        y = column_or_1d(y, warn=True)
    return to_series(str(name or default_name), y)
