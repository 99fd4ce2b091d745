"""From keyword options to the engine's settings."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Protocol

from rulelode.engine.learners.cba import CBA
from rulelode.engine.model.model import Model
from rulelode.engine.rows.encoding import EncodedTable
from rulelode.messages import UsageError, flag, suggestion


class Learner(Protocol):
    def fit(self, table: EncodedTable) -> Model: ...


LEARNERS: Mapping[str, Any] = {"cba": CBA}
DEFAULT_LEARNER = "cba"


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set. None asks for the default."""
    chosen = {name: value for name, value in options.items() if value is not None}
    if "min_support" in chosen and "min_count" in chosen:
        raise UsageError("Give --min-support or --min-count, not both.")
    return chosen


def learner_named(name: str, options: Mapping[str, Any]) -> Learner:
    if name not in LEARNERS:
        raise UsageError(f"No model {name!r}. {suggestion(name, LEARNERS, f'Choose from {_names()}.')}")
    known = [field.name for field in fields(LEARNERS[name])]
    options = given(options)
    for option in options:
        if option not in known:
            hint = suggestion(option, known, f"It takes {', '.join(map(flag, known))}.")
            raise UsageError(f"The {name} model has no option {flag(option)}. {hint}")
    learner: Learner = LEARNERS[name](**options)
    return learner


def _names() -> str:
    return ", ".join(LEARNERS)
