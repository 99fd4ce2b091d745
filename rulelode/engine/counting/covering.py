"""The step that lets partitions cover their rows as if they were one."""

from collections.abc import Callable

import numpy as np

from rulelode.engine.runtime.partitions import Part, Partitions


def agree_on_kept(
    parts: Partitions[Part], attempt: Callable[[Part, np.ndarray | None], np.ndarray], classes: np.ndarray | None
) -> np.ndarray | None:
    """Which rules of a list are right about a row, in any part, that no earlier kept rule matches.

    `attempt` gives the rows left for each rule [rules, classes], if the marked rules are kept or, given None, if a
    part decides for itself. Each pass settles at least one more rule, and nearly always a few settle all.
    One part needs no agreement, and gets None.
    """
    kept = None
    while len(parts) > 1:
        counts = parts.total(lambda part, kept=kept: attempt(part, kept))  # type: ignore[misc]
        right = of_right_rules(counts, classes).sum(axis=1) > 0
        if kept is not None and np.array_equal(right, kept):
            break
        kept = right
    return kept


def of_right_rules(counts: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """`counts` [rules, classes], with zeros for a rule that has no row of its own class."""
    return counts if classes is None else counts * (counts[np.arange(len(classes)), classes] > 0)[:, None]
