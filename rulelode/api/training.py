"""Training a model from a source, or from the rules of a mining run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from rulelode.api.options import DEFAULT_MODEL, FOR_TRAINING, LEARNERS, settings_of, tasks_of, training_for
from rulelode.engine.learners.cba import CBAFromRules
from rulelode.engine.learners.training import Training
from rulelode.engine.model import restoring, tables
from rulelode.engine.model.model import Model
from rulelode.engine.rows import splitting
from rulelode.engine.rows.encoded import EncodedTable, not_on_spark
from rulelode.engine.rows.encoding import encode_as_run, encode_table
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.reader import Reader
from rulelode.engine.store.file import Store
from rulelode.messages import UsageError, flag, folded

_SETTINGS = ("ignore", "categorical", "weight", "sample")


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    target: str | None
    model: str | None
    ignore: list[str]
    categorical: list[str]
    task: str | None
    weight: str | None
    sample: float | None
    from_run: str | None
    where: str | None
    options: Mapping[str, Any]  # all set

    def run(self, source: Any, reader: Reader, store: Store) -> tuple[dict[str, Any], dict[str, Any], ReadPlan, Model]:
        """The run's facts and settings, how its source was read, and the model."""
        tasks = tasks_of(self.model, self.task)
        settings = {name: getattr(self, name) for name in _SETTINGS}
        if self.from_run is None:
            if self.where is not None or source is None:
                raise UsageError(
                    "--where needs --from-run." if self.where else "Name a SOURCE to train on, or use --from-run."
                )
            table, model = reader.open(source), self.model or DEFAULT_MODEL
            if len(set(LEARNERS[model].values())) == 1:  # its options do not depend on the task, so check them at once
                training_for(model, self.task or min(tasks), self.options)
            if table.is_remote and model in ("additive", "crqar"):
                raise not_on_spark(f"The {model} model trains")
            name = table.name
            encoded = encode_table(table, self.target, self.ignore, self.categorical, self.task, tasks, self.weight)
            training = training_for(model, encoded.task, self.options)
            settings |= settings_of(training)
        else:
            for option in (*self.options, *(["model"] if self.model not in (None, "cba") else [])):
                if option not in FOR_TRAINING:
                    raise UsageError(
                        f"{flag(option)} does not go with --from-run, which builds CBA from the rules in --where."
                    )
            name, encoded, learner = self._from_run(source, reader, store, self.from_run)
            model, training = "cba", Training(learner=learner, **self.options)
            settings |= {**self.options, "from_run": self.from_run, "where": self.where}
        fitted = training.fit(encoded if self.sample is None else splitting.sample(encoded, self.sample, training.seed))
        facts = {
            "kind": "model",
            "model": model,
            **tables.summary_facts(name, fitted.summary),
            **tables.model_facts(fitted),
        }
        inputs = list(dict.fromkeys(heading.key[0] for heading in encoded.headings))
        return facts, settings, replace(reader.worked_out(), inputs=inputs), fitted

    def _from_run(self, source: Any, reader: Reader, store: Store, run: str) -> tuple[str, EncodedTable, CBAFromRules]:
        facts, summary, rules = restoring.load_rules(store, run, self.where)
        if self.target is not None and folded(self.target) != folded(facts["target"]):
            raise UsageError(f"Run {run!r} predicts {facts['target']!r}, not {self.target!r}. Leave out --target.")
        vocabulary, plan = summary.vocabulary, facts["read_plan"]
        if source is None:  # the same file, whose cells are where they were
            reader = replace(reader, plan=reader.plan.laid_out_as(plan))
        table = reader.following(vocabulary.precedent(plan)).open(facts["source"] if source is None else source)
        weight = self.weight or (facts["settings"].get("weight") if source is None else None) or table.default_weight
        categorical = [*table.find_all(self.categorical), *facts["settings"]["categorical"]]
        learner = CBAFromRules(vocabulary, rules, table.find_all(self.ignore))
        encoded = encode_as_run(table, vocabulary.columns, vocabulary.target, weight)
        return table.name, replace(encoded, categorical=categorical), learner
