"""What to search for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar

import numpy as np

from rulelode.engine import memory
from rulelode.engine.rows.weights import UNWEIGHTED, Weighing
from rulelode.messages import RulelodeError, listing, note, require_choice, require_fraction, require_whole

ENGINES = ("auto", "sql", "bitmap", "spark")
MAX_CANDIDATES = 200_000_000  # of one length: several minutes and gigabytes


class TooManyResults(RulelodeError):
    """A search passed its limit. Callers that can advise a threshold catch this."""

    def __init__(self, what: str, message: str | None = None) -> None:
        super().__init__(message or f"Too many {what}.")
        self.what = what

    def __reduce__(self) -> tuple:
        return type(self), (self.what, str(self))


@dataclass(frozen=True, kw_only=True)
class Support:
    min_support: float = 0.01
    min_count: int | None = None  # overrides min_support
    needs_support: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.min_support is not None or self.needs_support:
            require_fraction("min_support", self.min_support, remedy="For a number of rows, use --min-count.")
        require_whole("min_count", self.min_count)


@dataclass(frozen=True, kw_only=True)
class Search(Support):
    support_of: str = "all"
    min_confidence: float = 0.5
    max_conditions: int | None = None
    engine: str = "auto"

    def __post_init__(self) -> None:
        Support.__post_init__(self)
        require_fraction("min_confidence", self.min_confidence, zero=True)
        require_whole("max_conditions", self.max_conditions)
        require_choice("support_of", self.support_of, ("all", "class"))
        require_choice("engine", self.engine, ENGINES)

    def min_counts(self, class_counts: np.ndarray, weighing: Weighing = UNWEIGHTED) -> np.ndarray:
        """The fewest rows that a rule for each class must be right about."""
        total = int(class_counts.sum())
        if self.min_count is not None:
            return np.full(len(class_counts), min(weighing.least(self.min_count), total + 1))
        wholes = class_counts.tolist() if self.support_of == "class" else [total] * len(class_counts)
        return np.array([least_count(weighing.eased(self.min_support), whole) for whole in wholes])

    def note_classes_without_rules(self, classes: Sequence[str], n_rules: np.ndarray) -> None:
        """Where a support of all the rows may be more than a class can reach."""
        if self.support_of == "all" and n_rules.any() and (lacking := list(compress(classes, n_rules == 0))):
            support = "" if self.min_support and not self.min_count else " and --min-support"
            note(
                f"No rule predicts the class {listing(lacking)}. "
                f"With --support-of class{support}, a rule needs only a share of its own class."
            )


def least_count(fraction: float, whole: int) -> int:
    """The least count whose share of `whole` meets the fraction, and at least 1.

    Shares are compared as quotients, which round the way the threshold did. Products do not: 0.07 * 100 > 7.

    >>> least_count(0.07, 100), least_count(0.071, 100)
    (7, 8)
    """
    count = max(1, math.floor(fraction * whole) - 1)
    while count < whole and count / whole < fraction:
        count += 1
    return count


def check_candidates(n_candidates: int, length: int) -> None:
    if n_candidates > MAX_CANDIDATES:
        raise TooManyResults(
            "candidates",
            f"There are {n_candidates:,} candidate rules with {length} conditions, past the limit of "
            f"{MAX_CANDIDATES:,}. Set --max-conditions {length - 1}, raise --min-support, or --ignore columns.",
        )


def check_results(n_rules: int, max_results: int | None, length: int) -> None:
    memory.require_for_result(n_rules * (60 + 8 * length), f"{n_rules:,} rules")
    if max_results is not None and n_rules > max_results:
        shorter = f"Set --max-conditions {length - 1}, raise" if length > 1 else "Raise"
        raise TooManyResults(
            "rules",
            f"More than {max_results:,} rules meet the thresholds. "
            f"{shorter} --min-support or --min-confidence, or raise --max-results.",
        )
