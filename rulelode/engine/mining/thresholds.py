"""What to search for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from rulelode.engine.data.weights import UNWEIGHTED, WeightScale
from rulelode.engine.mining.improvement import improved
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.runtime import memory
from rulelode.messages import RulelodeError, listing, note
from rulelode.options.groups import SearchOptions
from rulelode.options.mining import RuleOptions

Thresholds = SearchOptions | RuleOptions  # a learner's, or those of `mine`
MAX_CANDIDATES = 200_000_000  # of one length: several minutes and gigabytes


class TooManyResults(RulelodeError):
    """A search passed its limit. Callers that can advise a threshold catch this."""

    def __init__(self, what: str, message: str | None = None) -> None:
        super().__init__(message or f"Too many {what}.")
        self.what, self.has_remedy = what, message is not None

    def __reduce__(self) -> tuple:
        return type(self), (self.what, self.message if self.has_remedy else None)


@dataclass(frozen=True)
class LevelSearch:
    """What both level-by-level engines look for. Itemsets are the rules of one class."""

    classes: Side  # the consequents
    min_counts: np.ndarray  # [classes]
    min_confidence: float = 0
    max_conditions: int | None = None
    max_results: int | None = None
    max_antecedents: int | None = None  # that are worth extending
    min_improvement: float | None = None
    undominated: bool = False  # a rule may be left out if a shorter one inside it is as confident

    def rules(
        self, left: Side, classes: np.ndarray, counts: np.ndarray, best_shorter: np.ndarray | None = None
    ) -> RuleSet:
        """Of these, the ones that improve enough on the confidence of the best shorter rule, if that is asked for."""
        left = left._replace(set_counts=left.set_counts.astype(np.int64))
        rules = RuleSet(left, self.classes.at(classes), counts.astype(np.int64), self.classes.set_counts.sum())
        if self.min_improvement is None or best_shorter is None:
            return rules
        return improved(rules, best_shorter, self.min_improvement)


def min_counts(options: Thresholds, class_counts: np.ndarray, weight_scale: WeightScale = UNWEIGHTED) -> np.ndarray:
    """The fewest rows that a rule for each class must be right about."""
    total = int(class_counts.sum())
    if options.min_count is not None:
        return np.full(len(class_counts), min(weight_scale.least(options.min_count), total + 1))
    wholes = class_counts.tolist() if options.support_of == "class" else [total] * len(class_counts)
    return np.array([least_count(weight_scale.eased(options.min_support or 0), whole) for whole in wholes])


def note_classes_without_rules(options: Thresholds, classes: Sequence[str], n_rules: np.ndarray) -> None:
    """Where a support of all the rows may be more than a class can reach."""
    if options.support_of == "all" and n_rules.any() and (lacking := list(compress(classes, n_rules == 0))):
        support = "" if options.min_support and not options.min_count else " and --min-support"
        note(
            f"No rule predicts the class {listing(lacking)}. "
            f"With --support-of=class{support}, a rule needs only a share of its own class."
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
            f"{MAX_CANDIDATES:,}. Set --max-conditions={length - 1}, raise --min-support, or --ignore columns.",
        )


def check_results(n_rules: int, max_results: int | None, length: int) -> None:
    memory.require_for_result(n_rules * (60 + 8 * length), f"{n_rules:,} rules")
    if max_results is not None and n_rules > max_results:
        shorter = f"Set --max-conditions={length - 1}, raise" if length > 1 else "Raise"
        raise TooManyResults(
            "rules",
            f"More than {max_results:,} rules meet the thresholds. "
            f"{shorter} --min-support or --min-confidence, or raise --max-results.",
        )
