"""From model names and keyword options to learners."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from rulelode.engine.learners.additive import AdditiveRules
from rulelode.engine.learners.caar import CAAR
from rulelode.engine.learners.causal_tree import CausalTree
from rulelode.engine.learners.cba import CBA
from rulelode.engine.learners.crqar import CRQARClasses, CRQARNumbers
from rulelode.engine.learners.training import Training
from rulelode.engine.rows.targets import TASKS
from rulelode.messages import UsageError, flag, note, require_choice, suggestion

LEARNERS: Mapping[str, Mapping[str, Any]] = {
    "additive": {"classification": AdditiveRules, "regression": AdditiveRules},
    "cba": {"classification": CBA},
    "caar": {"classification": CAAR},
    "causal-tree": {"classification": CausalTree},
    "crqar": {"classification": CRQARClasses, "regression": CRQARNumbers},
}
DEFAULT_MODEL = "additive"
FOR_TRAINING = [field.name for field in fields(Training)][1:]


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set. None asks for the default."""
    chosen = {name: value for name, value in options.items() if value is not None}
    if "min_support" in chosen and "min_count" in chosen:
        raise UsageError("Give --min-support or --min-count, not both.")
    return chosen


def tasks_of(model: str | None, task: str | None) -> set[str]:
    """What the model can do, checked against the task that the user asked for."""
    if task is not None:
        require_choice("task", task, TASKS)
    if model is None:
        return set(TASKS)
    if model not in LEARNERS:
        choices = f"Choose from {', '.join(LEARNERS)}."
        raise UsageError(f"No model {model!r}. {suggestion(str(model), LEARNERS, choices)}")
    if task is not None and task not in LEARNERS[model]:
        raise UsageError(f"The {model} model does not do {task}. Use --model {DEFAULT_MODEL}.")
    return set(LEARNERS[model])


def training_for(model: str, task: str, options: Mapping[str, Any]) -> Training:
    """From options that are all set."""
    kind = LEARNERS[model][task]
    known = [field.name for field in fields(kind)]
    for option in options:
        if option not in (*known, *FOR_TRAINING):
            hint = suggestion(option, [*known, *FOR_TRAINING], f"It takes {', '.join(map(flag, known))}.")
            subject = "The" if len(set(LEARNERS[model].values())) == 1 else f"For {task}, the"
            raise UsageError(f"{subject} {model} model has no option {flag(option)}. {hint}")
    note_idle_n_bins(options.get("bins", getattr(kind, "bins", None)), options.get("n_bins"), kind.n_bins)
    own, shared = ({name: options[name] for name in names if name in options} for names in (known, FOR_TRAINING))
    return Training(learner=kind(**own), **shared)


def note_idle_n_bins(bins: str | None, n_bins: int | None, default: int | None) -> None:
    if bins == "mdl" and n_bins not in (None, default):
        note("--n-bins had no effect: mdl chooses the number of bins itself. Add --bins quantile, for one.")


def settings_of(training: Training) -> dict[str, Any]:
    return {**vars(training.learner), **{name: getattr(training, name) for name in FOR_TRAINING}}


def names_of(columns: str | Iterable[object] | None) -> list[str]:
    """An option that takes one column or several."""
    if isinstance(columns, Iterable) and not isinstance(columns, str):
        return [str(name) for name in columns]
    return [] if columns is None else [str(columns)]


def parsed_model(spec: str) -> tuple[str, dict[str, Any]]:
    """A model's name and its settings.

    >>> parsed_model("caar:k=0.9,dynamic-support=false,bins=width")
    ('caar', {'k': 0.9, 'dynamic_support': False, 'bins': 'width'})
    """
    model, _, settings = spec.partition(":")
    options: dict[str, Any] = {}
    for setting in filter(None, map(str.strip, settings.split(","))):
        key, _, text = map(str.strip, setting.partition("="))
        if not text:
            raise UsageError(f"Write a model's settings as in cba:min_support=0.05,max_conditions=2, not {spec!r}.")
        if (key := key.lstrip("-").replace("-", "_")) in options:
            raise UsageError(f"{spec!r} sets {key} twice.")
        options[key] = _parsed_value(text)
    return model.strip(), options


def _parsed_value(text: str) -> object:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return {"true": True, "false": False}.get(text.lower(), text)
