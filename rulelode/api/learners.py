"""From a model's name and keywords to its training."""

from collections.abc import Mapping
from typing import Any

from rulelode.engine.data.rows.targets import TASKS
from rulelode.engine.learners.training import Configured, Training
from rulelode.messages import UsageError, flag, note, suggestion
from rulelode.options.declaring import checked, declared
from rulelode.options.groups import Aims
from rulelode.options.learners import DEFAULT_MODEL, LEARNERS, learner_named


def tasks_of(model: str | None, task: str | None) -> set[str]:
    """What the model can do, checked against the task that the user asked for."""
    if model is None:
        return set(TASKS)
    if task not in (None, *(tasks := set(learner_named(model).options))):
        raise UsageError(f"The {model} model does not do {task}. Use --model={DEFAULT_MODEL}.")
    return tasks


def training_for(model: str, task: str, settings: Mapping[str, Any]) -> Training:
    spec = LEARNERS[model]
    own, aims = declared(kind := spec.options[task]), declared(Aims)
    for name in settings.keys() - own.keys() - aims.keys():
        hint = suggestion(name, [*own, *aims], f"It takes {', '.join(map(flag, own))}.")
        subject = "The" if len(set(spec.options.values())) == 1 else f"For {task}, the"
        raise UsageError(f"{subject} {model} model has no option {flag(name)}. {hint}")
    options = checked(kind(**{name: settings[name] for name in own if name in settings}))
    if "n_bins" in own:
        note_idle_n_bins(options.bins, options.n_bins, own["n_bins"].default)
    return Training(
        Configured(spec, options), checked(Aims(**{name: settings[name] for name in aims if name in settings}))
    )


def note_idle_n_bins(bins: str | None, n_bins: int | None, default: int | None) -> None:
    if bins == "mdl" and n_bins != default:
        note("--n-bins had no effect: mdl chooses the number of bins itself. Add --bins=quantile, for one.")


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
    if "min_support" in options and "min_count" in options:
        raise UsageError(f"{spec!r} sets both min_support and min_count. Give one.")
    return model.strip(), options


def _parsed_value(text: str) -> object:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return {"true": True, "false": False}.get(text.lower(), text)
