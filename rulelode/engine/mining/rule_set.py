"""Class rules as arrays of codes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulelode.engine.runtime.arrays import lengths_of, stable_order


@dataclass(frozen=True)
class Rules:
    antecedents: np.ndarray  # int32 [rules, longest]: ascending item ids, padded with -1
    classes: np.ndarray  # [rules]
    counts: np.ndarray  # [rules]: rows that meet the antecedent and have the class
    antecedent_counts: np.ndarray  # [rules]
    weighted: "Rules | None" = None  # in a weighted job's result: the same rules, with weights for counts

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def lengths(self) -> np.ndarray:
        return lengths_of(self.antecedents)

    def ends_in_default(self, n_rows: int) -> bool:
        """Whether the last rule has no condition, and counts only the rows that the others leave."""
        return bool(len(self) and self.antecedents[-1, 0] < 0 and self.antecedent_counts[-1] < n_rows)

    def take(self, rows: np.ndarray) -> "Rules":
        counts, weighted = (self.counts[rows], self.antecedent_counts[rows]), self.weighted
        return Rules(
            self.antecedents.take(rows, axis=0),
            self.classes[rows],
            *counts,
            None if weighted is None else weighted.take(rows),
        )

    @classmethod
    def counted(cls, antecedents: np.ndarray, classes: np.ndarray, class_counts: np.ndarray) -> "Rules":
        """From each antecedent's rows by class [rules, classes]."""
        return cls(antecedents, classes, class_counts[np.arange(len(classes)), classes], class_counts.sum(axis=1))

    @classmethod
    def joined(cls, parts: Sequence["Rules"]) -> "Rules":
        longest = max((part.antecedents.shape[1] for part in parts), default=1)
        antecedents = np.full((sum(map(len, parts)), longest), -1, np.int32)
        start = 0
        for part in parts:
            antecedents[start : start + len(part), : part.antecedents.shape[1]] = part.antecedents
            start += len(part)
        none = np.zeros(0, np.int64)
        return cls(
            antecedents,
            np.concatenate([none, *(part.classes for part in parts)]),
            np.concatenate([none, *(part.counts for part in parts)]),
            np.concatenate([none, *(part.antecedent_counts for part in parts)]),
        )

    def in_item_order(self) -> "Rules":
        """By length, items and class: the order in which the engines find rules."""
        return self.take(np.lexsort((self.classes, *self.antecedents.T[::-1], self.lengths)))

    def ranked(self) -> "Rules":
        """By confidence, then count. Ties stay as they are, so rules in item order come out in CBA's rank."""
        most = int(self.antecedent_counts.max(initial=0))
        confidence = self.counts / np.maximum(self.antecedent_counts, 1)
        # Below 2**26 rows, unequal confidences are unequal doubles. Below 2**24, they scale to unequal integers.
        levels = (confidence * (2.0 * most * most)).astype(np.int64) if most < 2**24 else confidence.view(np.int64)
        order = stable_order(most - self.counts.astype(np.int64))
        return self.take(order.take(stable_order(levels.max(initial=0) - levels.take(order))))


def used_items(antecedents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ids of the items that occur, and the antecedents as positions among them, still padded with -1."""
    used = np.zeros(antecedents.max(initial=-1) + 2, bool)
    used[antecedents] = True
    used[-1] = False
    positions = np.cumsum(used, dtype=np.int32) - 1
    positions[-1] = -1
    return np.flatnonzero(used), positions.take(antecedents)
