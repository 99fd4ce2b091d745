"""scikit-learn's protocol, written once for every learner."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from html import escape
from operator import attrgetter, methodcaller
from typing import Annotated, Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted, column_or_1d

from rulelode import forks
from rulelode.api import exporting, jobs
from rulelode.api.learners import training_for
from rulelode.api.stored_runs import Run
from rulelode.engine.data.items import values
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.encoding import encode_inputs, encode_table
from rulelode.engine.mining.results import rules_frame
from rulelode.engine.model.additive import Scorecard
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import Regressor
from rulelode.engine.model.scores import Scores
from rulelode.engine.model.scoring import Scoring, score_frames
from rulelode.engine.model.tables import line_tables, model_facts, summary_facts
from rulelode.engine.sources.frames import frame_table, has_names, to_series
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.table import Table
from rulelode.engine.store.outputs import Output
from rulelode.messages import RulelodeError, counted
from rulelode.options import groups
from rulelode.options.declaring import declared, documented, names_of, option_class
from rulelode.options.learners import LEARNERS, LearnerSpec

Estimator = TypeVar("Estimator")

_NOTEBOOK_RULES = 50


@option_class
class RuleEstimator(BaseEstimator):
    """X is Polars, pandas, Arrow or NumPy data. Text, categories and missing values need no encoding."""

    task: ClassVar[str]

    categorical: Annotated[Sequence[str] | None, groups.CATEGORICAL] = None
    numeric: groups.Numeric = None
    threads: groups.Threads = None
    memory_limit: groups.MemoryLimit = None

    def learner_settings(self) -> tuple[str, dict[str, Any]]:
        """The model's name and its options, as `Database.train` takes them."""
        settings = {name: value for name, value in self.get_params().items() if name not in declared(RuleEstimator)}
        if settings.get("min_count") is not None:
            del settings["min_support"]
        return self._spec.name, settings

    @property
    def _spec(self) -> LearnerSpec:
        """The learner that names this class, or one that it was derived from."""
        names = {kind.__name__ for kind in type(self).__mro__}
        return next(spec for spec in LEARNERS.values() if spec.estimator_names.get(self.task) in names)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` and `sample_weight` may also both name columns of `X`, which can then be a file or a Spark DataFrame."""
        training = training_for(self._spec.name, self.task, self.learner_settings()[1])
        is_named = isinstance(y, str)
        with self._job(numeric=self.numeric) as reader:
            table = reader.open(X)
            model = training.fit(self._encoded(table, y, sample_weight))
        aside = table.find_all(filter(None, (y, sample_weight or table.default_weight))) if is_named else []
        plan = replace(
            table.worked_out(),
            inputs=[name for name in table.column_names if name not in aside],
            has_names=is_named or _has_names(X),
        )
        return self._adopt(model, {"source": table.name, "settings": training.settings, "read_plan": plan})

    def explain(self, X: Any) -> pl.DataFrame:
        """For each row of `X`: what `Database.score` gives with `explain=True`."""
        return self._answers(X, methodcaller("frame", explain=True), pl.concat, explain=True)

    def to_sql(self, table: str, dialect: str = "duckdb", keep: str | Iterable[str] | None = None) -> str:
        """One SELECT that scores `table`. `dialect` is duckdb, postgres, sqlite or spark. `keep` limits its columns."""
        return exporting.as_sql(self._run(), table, dialect, None if keep is None else names_of(keep))

    def save(self, path: str | os.PathLike[str], replace: bool = False) -> None:
        """Write a model file, which `load_model` and the command line read. `replace` lets it overwrite `path`."""
        Output.checked(path, replace, (), (".json",)).write_text(exporting.as_json(self._run()))

    def charts(self, data: Any = None) -> dict[str, Any]:
        """The report's pictures, as Plotly figures by name. `data` has the inputs and the target."""
        from rulelode.api.reporting import report_of

        with self._job() as reader:
            return {chart.name: chart.figure for chart in report_of(self._run(), reader, data, None).charts}

    @property
    def rules_(self) -> pl.DataFrame:
        """The rules in order, each also as a sentence in `text`."""
        self._require_fitted()
        frame = rules_frame([self.model_.rules], self.model_.vocabulary, predicate=True).fill_nan(None)
        if isinstance(self.model_, Scorecard):
            frame = frame.with_columns(points=pl.Series(self.model_.points).arr.to_list())
        return frame.with_columns(text=pl.Series(self.model_.rule_texts()))

    @property
    def n_rules_(self) -> int:
        """Without the default; for a tree, its leaves."""
        self._require_fitted()
        return int(self.model_.n_rules)

    def _detail(self, name: str) -> pl.DataFrame:
        self._require_fitted()
        detail: pl.DataFrame = self.model_.details.get(name, pl.DataFrame())
        return detail

    def _encoded(self, table: Table, y: Any, sample_weight: Any) -> EncodedTable:
        categorical = names_of(self.categorical)
        if isinstance(y, str):
            if not isinstance(sample_weight, str | None):
                raise RulelodeError("With y as a column name, sample_weight must name a column too.")
            return encode_table(table, y, (), categorical, None, [self.task], sample_weight)
        if table.is_remote:
            raise RulelodeError("With a Spark DataFrame, name the target: fit(frame, 'churned').")
        inputs = table.column_names
        target = _target_series(y, "class" if self.task == "classification" else "target")
        beside = (
            {"y": target} if sample_weight is None else {"y": target, "sample_weight": _weight_series(sample_weight)}
        )
        as_written = table.find_all(name for name in categorical if name != target.name)
        columns, names = table.read(inputs, as_written=as_written), []
        for role, column in beside.items():
            if len(column) != len(columns[inputs[0]]):
                raise RulelodeError(f"X has {len(columns[inputs[0]]):,} rows, but {role} has {len(column):,}.")
            names.append(column.name)
            while names[-1] in columns:
                names[-1] += "_"
            columns[names[-1]] = column
        task = self.task if target.name in categorical else None
        together = replace(frame_table(columns), categories=table.categories)
        encoded = encode_inputs(together, inputs, as_written, (*names, None)[1], names[0], task, [self.task])
        return replace(encoded, target=replace(encoded.target, name=target.name))

    def _answers(
        self,
        X: Any,
        answer: Callable[[Scores], Any],
        join: Callable[[list], Any] = np.concatenate,
        explain: bool = False,
    ) -> Any:
        """Spark data stays where it is, and gets what `score` gives beside its own columns."""
        self._require_fitted()
        with self._job() as reader:
            table = self._aligned(reader.following(self.model_.vocabulary.precedent(self._facts["read_plan"])), X)
            if table.is_remote:
                return score_frames(self.model_, table, table.column_names, explain).on_cluster()
            return join(list(Scoring(self.model_, table, lambda scores, _: answer(scores)).in_order()))

    def _job(self, **options: Any) -> AbstractContextManager[Reader]:
        return jobs.job(groups.ReadOptions(threads=self.threads, memory_limit=self.memory_limit, **options))

    def _require_fitted(self) -> None:
        forks.require_threads()
        check_is_fitted(self)

    def _run(self) -> Run:
        self._require_fitted()
        facts = {**self._facts, **summary_facts(self._facts["source"], self.model_.summary), **model_facts(self.model_)}
        return Run(type(self).__name__, facts, given=self.model_)

    def _adopt(self, model: Model, facts: Mapping[str, Any]) -> Self:
        self.model_, plan = model, facts["read_plan"]
        self._facts: dict[str, Any] = {"kind": "model", "model": self._spec.name}
        self._facts |= {name: facts[name] for name in ("source", "settings", "read_plan")}
        inputs = self._column_lists()[0]
        self.n_features_in_ = len(inputs)
        if plan.has_names:
            self.feature_names_in_ = np.array(inputs, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _column_lists(self) -> list[Sequence[str]]:
        """What data without names may hold: the columns that training was given, or the model's own, without ids."""
        own = list(dict.fromkeys(column.name for column in self.model_.vocabulary.columns))
        return [self._facts["read_plan"].inputs or own, own]

    def _aligned(self, reader: Reader, X: Any) -> Table:
        """Columns are found by name, or by position where either side has no names."""
        table = reader.open(X)
        if _has_names(X) and hasattr(self, "feature_names_in_"):
            return table
        for names in self._column_lists():
            if len(names) == len(table.column_names):
                return table.renamed(names)
        raise RulelodeError(
            f"X has {len(table.column_names)} features, but {type(self).__name__} is expecting "
            f"{self.n_features_in_} features as input."
        )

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


@option_class
class RuleClassifier(groups.Aims, ClassifierMixin, RuleEstimator):
    task = "classification"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        if isinstance(getattr(y, "dtype", None), np.dtype):
            self.classes_: np.ndarray = self.classes_.astype(y.dtype)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._answers(X, attrgetter("classes"), lambda found: self.classes_.take(np.concatenate(found)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, over the rows that have a target."""
        return _scored(accuracy_score, self.predict(X), y, sample_weight)

    def _adopt(self, model: Model, facts: Mapping[str, Any]) -> Self:
        known = model.vocabulary.target
        self.classes_ = values.restored(list(known.categories), known.value_type).to_numpy()
        return super()._adopt(model, facts)

    def predict_proba(self, X: Any) -> np.ndarray:
        """[rows, classes], in the order of `classes_`."""
        return self._answers(X, attrgetter("probabilities"))

    @property
    def threshold_(self) -> float | None:
        """The probability of the positive class from which a row gets it, if one was given or chosen."""
        self._require_fitted()
        return self.model_.decision.threshold if self.model_.decision else None


class RuleRegressor(RegressorMixin, RuleEstimator):
    task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        return self._answers(X, attrgetter("values"))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R2, over the rows that have a target."""
        return _scored(r2_score, self.predict(X), y, sample_weight)

    @property
    def coefficients_(self) -> pl.DataFrame:
        """The main columns of `lode.coefficients`."""
        self._require_fitted()
        assert isinstance(self.model_, Regressor)
        tables = line_tables(self.model_.vocabulary, self.model_.lines)
        coefficients = tables["coefficients"]
        return coefficients.select("rule_id", term=tables["terms"]["term"][coefficients["term_id"]], value="value")


@dataclass_transform(kw_only_default=True, eq_default=False)
def estimator(kind: type[Estimator]) -> type[Estimator]:
    """For a class that joins a learner's options to `RuleClassifier` or `RuleRegressor`.

    scikit-learn reads parameters from the constructor, which this writes, and lists in the docstring.
    """
    kind = dataclass(kw_only=True, eq=False, repr=False)(kind)
    kind.__doc__ = documented(kind.__doc__, sorted(declared(kind).values(), key=attrgetter("name")))
    return kind


def _has_names(X: Any) -> bool:
    return isinstance(X, str | os.PathLike) or has_names(X)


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


def _scored(metric: Callable[..., float], predicted: np.ndarray, y: Any, weights: Any) -> float:
    target = _target_series(y, "").alias("")
    known = (target.fill_nan(None) if target.dtype.is_float() else target).is_not_null().to_numpy()
    if len(known) != len(predicted):
        raise RulelodeError(f"X has {len(predicted):,} rows, but y has {len(known):,}.")
    weights = None if weights is None else np.asarray(weights)[known]
    return float(metric(target.filter(known).to_numpy(), predicted[known], sample_weight=weights))
