"""scikit-learn's protocol, written once for every learner."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from rulelode.api.options import names_of, training_for
from rulelode.engine.items import values
from rulelode.engine.limits import limits
from rulelode.engine.model.rule_frames import rules_frame
from rulelode.engine.model.score_frames import scores_frame
from rulelode.engine.model.scoring import Scores, scored
from rulelode.engine.model.sentences import rule_texts
from rulelode.engine.model.tables import line_tables
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.engine.rows.encoding import encode_inputs, encode_table
from rulelode.engine.sources.frames import frame_table, has_names, to_series
from rulelode.engine.sources.opening import open_source
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, counted

_NOT_SETTINGS = ("categorical", "threads", "memory_limit")
_NOTEBOOK_RULES = 50


@dataclass(kw_only=True, eq=False, repr=False)
class RuleEstimator(BaseEstimator):
    """X is Polars, pandas, Arrow or NumPy data. Text, categories and missing values need no encoding."""

    _model: ClassVar[str]
    task: ClassVar[str]
    bins: str = "mdl"
    n_bins: int = 5
    cuts: Mapping[str, Sequence[object]] | None = None
    categorical: str | Iterable[str] | None = None
    threads: int | None = None
    memory_limit: str | int | None = None

    def learner_settings(self) -> tuple[str, dict[str, Any]]:
        """The model's name and its options, as `Database.train` takes them."""
        settings = {name: value for name, value in self.get_params().items() if name not in _NOT_SETTINGS}
        if settings.get("min_count") is not None:
            del settings["min_support"]
        return self._model, settings

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` and `sample_weight` may also both name columns of `X`, which can then be a file or a Spark DataFrame."""
        training = training_for(self._model, self.task, self.learner_settings()[1])
        with limits(self.threads, self.memory_limit):
            table = open_source(X) if isinstance(y, str) else frame_table(X)
            encoded = self._encoded(table, y, sample_weight)
            self.model_ = training.fit(encoded)
        aside = table.find_all(filter(None, (y, sample_weight))) if isinstance(y, str) else []
        self._column_names = [name for name in table.column_names if name not in aside]
        self.n_features_in_ = len(self._column_names)
        if isinstance(y, str) or has_names(X):
            self.feature_names_in_ = np.array(self._column_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def explain(self, X: Any) -> pl.DataFrame:
        """For each row: what `score --explain` writes."""
        return pl.concat(self._answers(X, lambda scores: scores_frame(scores, explain=True)))

    @property
    def rules_(self) -> pl.DataFrame:
        """The rules in order, each also as a sentence in `text`."""
        check_is_fitted(self)
        frame = rules_frame(self.model_.summary, self.model_.rules, predicate=True)
        if self.model_.is_additive and self.model_.lines is None:
            frame = frame.with_columns(points=pl.Series(self.model_.outputs).arr.to_list())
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

    def _encoded(self, table: Table, y: Any, sample_weight: Any) -> EncodedTable:
        categorical = names_of(self.categorical)
        if isinstance(y, str):
            if not isinstance(sample_weight, str | None):
                raise RulelodeError("With y as a column name, sample_weight must name a column too.")
            return encode_table(table, y, (), categorical, None, [self.task], sample_weight)
        inputs, target = table.column_names, _target_series(y, "class" if self.task == "classification" else "target")
        beside = (
            {"y": target} if sample_weight is None else {"y": target, "sample_weight": _weight_series(sample_weight)}
        )
        columns, names = table.read(inputs), []
        for role, column in beside.items():
            if len(column) != len(columns[inputs[0]]):
                raise RulelodeError(f"X has {len(columns[inputs[0]]):,} rows, but {role} has {len(column):,}.")
            names.append(column.name)
            while names[-1] in columns:
                names[-1] += "_"
            columns[names[-1]] = column
        task = self.task if target.name in categorical else None
        categorical = table.find_all(name for name in categorical if name != target.name)
        encoded = encode_inputs(
            frame_table(columns), inputs, categorical, (*names, None)[1], names[0], task, [self.task]
        )
        return replace(encoded, target=replace(encoded.target, name=target.name))

    def _answers(self, X: Any, answer: Callable[[Scores], Any]) -> list[Any]:
        check_is_fitted(self)
        with limits(self.threads, self.memory_limit):
            return list(scored(self.model_, self._aligned(X), lambda scores, _: answer(scores)))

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

    def _repr_html_(self) -> str:
        """In a notebook, a fitted model shows its rules."""
        if not hasattr(self, "model_"):
            return str(self._repr_html_inner())
        rules = self.rules_.select("rule_id", "text", "antecedent_count")
        shown = rules if rules.height <= _NOTEBOOK_RULES else pl.concat([rules[: _NOTEBOOK_RULES - 1], rules[-1:]])
        more = f"; {rules.height - shown.height:,} are left out here, and are in rules_" if shown is not rules else ""
        lines = "".join(
            f'<tr><td>{rule_id}</td><td style="text-align:left">{escape(text)}</td><td>{rows:,}</td></tr>'
            for rule_id, text, rows in shown.rows()
        )
        caption = f"<caption>{escape(repr(self))}: {counted(self.n_rules_, 'rule')}{more}</caption>"
        return f"<table>{caption}<tr><th>id</th><th>rule</th><th>rows</th></tr>{lines}</table>"

    def _repr_mimebundle_(self, **_options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class RuleClassifier(ClassifierMixin, RuleEstimator):
    task = "classification"
    class_weight: str | Mapping[Any, float] | None = None
    positive: Any = None
    threshold: float | None = None
    alert_rate: float | None = None
    min_precision: float | None = None
    holdout: float = 0.25
    seed: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        known = super().fit(X, y, sample_weight).model_.vocabulary.target
        self.classes_ = values.restored(list(known.categories), known.value_type).to_numpy()
        if isinstance(getattr(y, "dtype", None), np.dtype):
            self.classes_ = self.classes_.astype(y.dtype)
        return self

    def predict(self, X: Any) -> np.ndarray:
        classes = np.concatenate(self._answers(X, attrgetter("classes")))
        return self.classes_.take(classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], in the order of `classes_`."""
        return np.concatenate(self._answers(X, attrgetter("probabilities")))

    @property
    def threshold_(self) -> float | None:
        """The probability of the positive class from which a row gets it, if one was given or chosen."""
        check_is_fitted(self)
        return self.model_.decision and self.model_.decision.threshold


class RuleRegressor(RegressorMixin, RuleEstimator):
    task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        return np.concatenate(self._answers(X, attrgetter("values")))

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


def _weight_series(weights: Any) -> pl.Series:
    if np.ndim(weights if hasattr(weights, "shape") else np.asarray(weights)) != 1:
        raise RulelodeError("sample_weight must have one number for each row.")
    return to_series(str(getattr(weights, "name", None) or "sample_weight"), weights)
