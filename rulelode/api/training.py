"""Training a model from a source, or from the rules of a mining run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rulelode.api.learners import tasks_of, training_for
from rulelode.engine.data.rows import splitting
from rulelode.engine.data.rows.encoded import EncodedTable, not_on_spark
from rulelode.engine.data.rows.encoding import encode_as_run, encode_table
from rulelode.engine.learners.cba import CBAFromRules
from rulelode.engine.learners.training import Training
from rulelode.engine.model import restoring, tables
from rulelode.engine.model.model import Model
from rulelode.engine.runtime.engine_choice import EngineChoice
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.reader import Reader
from rulelode.engine.store.file import Store
from rulelode.messages import UsageError, flag, folded
from rulelode.options.commands import Train
from rulelode.options.declaring import declared
from rulelode.options.groups import Aims
from rulelode.options.learners import DEFAULT_MODEL, LEARNERS, AnyLearnerOptions

_SETTINGS = ("ignore", "categorical", "weight", "sample")


def train(arguments: Train, reader: Reader, store: Store) -> tuple[dict[str, Any], dict[str, Any], ReadPlan, Model]:
    """The run's facts and settings, how its source was read, and the model."""
    known = declared(AnyLearnerOptions) | declared(Aims)
    given = {name: getattr(arguments, name) for name in known if name in arguments.given}
    if given.get("engine") == "spark":  # where the rows are, and no choice of the learner's
        del given["engine"]
    tasks = tasks_of(arguments.model, arguments.task)
    if arguments.from_run is None:
        model = arguments.model or DEFAULT_MODEL
        name, encoded, training = _from_source(arguments, reader, model, tasks, given)
        settings = training.settings
    else:
        model, settings = "cba", {**given, "from_run": arguments.from_run, "where": arguments.where}
        name, encoded, training = _from_run(arguments, reader, store, given)
    rows = encoded if arguments.sample is None else splitting.sample(encoded, arguments.sample, arguments.seed)
    choice = EngineChoice.for_run(arguments.source, given.get("engine", "auto"))
    fitted = training.fit(replace(rows, choice=choice))
    facts = {
        "kind": "model",
        "model": model,
        "engine": "spark" if rows.parts.is_remote else choice.engine,
        **tables.summary_facts(name, fitted.summary),
        **tables.model_facts(fitted),
    }
    plan = replace(reader.worked_out(), inputs=list(dict.fromkeys(heading.key[0] for heading in encoded.headings)))
    return facts, {name: getattr(arguments, name) for name in _SETTINGS} | settings, plan, fitted


def _from_source(
    arguments: Train, reader: Reader, model: str, tasks: set[str], given: Mapping[str, Any]
) -> tuple[str, EncodedTable, Training]:
    if arguments.where is not None:
        raise UsageError("--where needs --from-run.")
    if arguments.source is None:
        raise UsageError("Name a SOURCE to train on, or use --from-run.")
    table, spec = reader.open(arguments.source), LEARNERS[model]
    if len(set(spec.options.values())) == 1:  # its options do not depend on the task, so check them at once
        training_for(model, arguments.task or min(tasks), given)
    if table.is_remote and not spec.runs_on_spark:
        raise not_on_spark(f"The {model} model trains")
    encoded = encode_table(
        table, arguments.target, arguments.ignore, arguments.categorical, arguments.task, tasks, arguments.weight
    )
    return table.name, encoded, training_for(model, encoded.task, given)


def _from_run(
    arguments: Train, reader: Reader, store: Store, given: Mapping[str, Any]
) -> tuple[str, EncodedTable, Training]:
    run, source = str(arguments.from_run), arguments.source
    for name in [*given.keys() - declared(Aims).keys(), *["model"] * (arguments.model not in (None, "cba"))]:
        raise UsageError(f"{flag(name)} does not go with --from-run, which builds CBA from the rules in --where.")
    facts, summary, rules = restoring.load_rules(store, run, arguments.where)
    if arguments.target is not None and folded(arguments.target) != folded(facts["target"]):
        raise UsageError(f"Run {run!r} predicts {facts['target']!r}, not {arguments.target!r}. Leave out --target.")
    vocabulary, plan, weight = summary.vocabulary, facts["read_plan"], arguments.weight
    if source is None:  # the same file, whose cells are where they were
        reader = replace(reader, plan=reader.plan.laid_out_as(plan))
        source, weight = facts["source"], weight or facts["settings"].get("weight")
    table = reader.following(vocabulary.precedent(plan)).open(source)
    categorical = [*table.find_all(arguments.categorical), *facts["settings"]["categorical"]]
    learner = CBAFromRules(vocabulary, rules, table.find_all(arguments.ignore))
    encoded = encode_as_run(table, vocabulary.columns, vocabulary.target, weight or table.default_weight)
    return table.name, replace(encoded, categorical=categorical), Training(learner, Aims(**given))
