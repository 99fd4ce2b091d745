"""The registry of learners: each one's options with their defaults, and what the rest of rulelode must know of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from rulelode.messages import UsageError, flag, require_fraction, require_whole, suggestion
from rulelode.options import groups
from rulelode.options.declaring import About, option_class
from rulelode.options.groups import (
    MAX_CONDITIONS,
    ONE_LEARNER,
    RULES,
    BinMethod,
    Binning,
    SearchOptions,
    Seed,
    Support,
    SupportOf,
)

MAX_RULES = 100_000
DEFAULT_MODEL = "additive"


def _check_max_rules(name: str, n_rules: Any) -> None:
    require_whole(name, n_rules)
    if n_rules > MAX_RULES:
        raise UsageError(f"{flag(name)} can be at most {MAX_RULES:,}, not {n_rules:,}.")


@option_class
class AdditiveOptions(Binning):
    max_rules: Annotated[
        int | None, About("additive: the most rules. Default: cross-validated.", "N", RULES, _check_max_rules)
    ] = None
    max_conditions: Annotated[int, MAX_CONDITIONS] = 4
    bins: Annotated[BinMethod, groups.BINS_METHOD] = "fine"
    n_bins: Annotated[int | None, groups.N_BINS] = None  # type: ignore[assignment]  # a longer table then gets more
    seed: Seed = 0


@option_class
class CBAOptions(Binning, SearchOptions):
    support_of: SupportOf = "class"  # so that a rare class gets rules too
    max_conditions: Annotated[int | None, MAX_CONDITIONS] = 3


@option_class
class CAAROptions(Binning, Support):
    k: Annotated[
        float, About("caar: how near a round's best confidence a rule must be.", "SHARE", ONE_LEARNER, require_fraction)
    ] = 0.98
    dynamic_support: Annotated[
        bool,
        About(
            "caar: support is of the remaining rows, or all.",
            "",
            ONE_LEARNER,
            flags="--dynamic-support/--fixed-support",
        ),
    ] = True


@option_class
class CausalTreeOptions(Binning):
    alpha: Annotated[
        float | None,
        About("causal-tree: 1 is factor analysis. Default: search.", "SHARE", ONE_LEARNER, require_fraction),
    ] = None
    seed: Seed = 0


@option_class
class CRQAROptions(CBAOptions):
    bins: Annotated[BinMethod, groups.BINS_METHOD] = "cluster"
    n_bins: Annotated[int, groups.N_BINS] = 3
    min_support: Annotated[float, groups.MIN_SUPPORT] = 0.05


@option_class
class CRQARRegressionOptions(CBAOptions):
    bins: Annotated[BinMethod, groups.BINS_METHOD] = "cluster"
    support_of: SupportOf = "all"
    min_confidence: groups.MinConfidence = 0.3
    consequent: Annotated[
        Literal["rule", "category"], About("crqar: a line for each rule (default), or category.", "KIND", ONE_LEARNER)
    ] = "rule"


@option_class
class AnyLearnerOptions(AdditiveOptions, CRQARRegressionOptions, CAAROptions, CausalTreeOptions):  # type: ignore[misc]
    """What `train` takes. Only the options that are given count, since each learner has defaults of its own."""


@dataclass(frozen=True, kw_only=True)
class LearnerSpec:
    """The module of that name in `engine/learners` has `fit(table, options)`, which returns a `Model`."""

    name: str
    options: Mapping[str, type]  # for each task that it can do
    estimator: str  # the name of its estimators, before Classifier or Regressor
    combiner: Literal["first match", "sum"] = "first match"
    has_default: bool = True  # its last rule has no condition
    counts_every_rule: bool = True  # in `n_rules`; a tree counts only its leaves
    runs_on_spark: bool = True
    shown_as: Literal["list", "rounds", "scorecard", "sentences", "tree"] = "list"  # in the terminal and the report

    @property
    def module(self) -> str:
        return self.name.replace("-", "_")

    @property
    def estimator_names(self) -> dict[str, str]:
        return {task: self.estimator + ("Regressor" if task == "regression" else "Classifier") for task in self.options}


_SPECS = (
    LearnerSpec(
        name="additive",
        options={"classification": AdditiveOptions, "regression": AdditiveOptions},
        estimator="AdditiveRules",
        combiner="sum",
        runs_on_spark=False,
        shown_as="scorecard",
    ),
    LearnerSpec(name="cba", options={"classification": CBAOptions}, estimator="CBA"),
    LearnerSpec(name="caar", options={"classification": CAAROptions}, estimator="CAAR", shown_as="rounds"),
    LearnerSpec(
        name="causal-tree",
        options={"classification": CausalTreeOptions},
        estimator="CausalTree",
        counts_every_rule=False,
        shown_as="tree",
    ),
    LearnerSpec(
        name="crqar",
        options={"classification": CRQAROptions, "regression": CRQARRegressionOptions},
        estimator="CRQAR",
        has_default=False,
        runs_on_spark=False,
        shown_as="sentences",
    ),
)
LEARNERS = {spec.name: spec for spec in _SPECS}


def learner_named(name: object) -> LearnerSpec:
    if not (isinstance(name, str) and name in LEARNERS):
        choices = f"Choose from {', '.join(LEARNERS)}."
        raise UsageError(f"No model {name!r}. {suggestion(str(name), LEARNERS, choices)}")
    return LEARNERS[name]
