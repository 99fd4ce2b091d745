"""Sums of products over sets of rows: all that a least-squares fit needs."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from rulelode.engine.items.terms import Term
from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.messages import RulelodeError

MAX_TERMS = 2_000
_RAREST_TERM = 0.001  # a category in a smaller share of the rows gets no term of its own


class Moments:
    """Each answer is Z'Z, where a row of Z is 1, the standardised terms, and the centred target."""

    def __init__(
        self, vocabulary: Vocabulary, table: EncodedTable, slots: Sequence[np.ndarray], item_counts: np.ndarray
    ) -> None:
        assert table.numeric_target is not None
        self._vocabulary, self._slots, self._classes = vocabulary, slots, table.classes
        self._numbers = {i: column.doubles() for i, column in enumerate(table.columns) if column.numbers is not None}
        self.terms = self._terms((item_counts >= _RAREST_TERM * len(table)) & (item_counts < len(table)))
        if len(self.terms) > MAX_TERMS:
            raise RulelodeError(
                f"The inputs make {len(self.terms):,} terms, and a line takes at most {MAX_TERMS:,}. "
                "Use --ignore on the columns with the most categories."
            )
        design = np.ones((len(self.terms) + 2, len(table)))
        for row, term in zip(design[1:], self.terms, strict=False):
            is_number = term.item_id is None
            row[:] = (
                term.of_numbers(self._numbers[term.column_id])
                if is_number
                else term.of_slots(vocabulary, slots[term.column_id])
            )
        design[-1] = table.numeric_target.doubles()
        self.means, self.scales = design[1:].mean(axis=1), design[1:-1].std(axis=1)
        self.scales[self.scales == 0] = 1  # differences so small that their squares vanish
        design[1:] -= self.means[:, None]
        design[1:-1] /= self.scales[:, None]
        self._design = np.ascontiguousarray(design.T)

    def of_antecedent(self, item_ids: Iterable[int]) -> np.ndarray:
        matching = np.ones(len(self._design), bool)
        for item_id in item_ids:
            column, item = self._vocabulary.entry(item_id)
            matching &= column.meets(item, self._slots[item.column_id])
        rows = self._design.compress(matching, axis=0)
        return rows.T @ rows

    def of_class(self, class_id: int, weigh: Callable[[Mapping[int, np.ndarray], int], np.ndarray]) -> np.ndarray:
        """`weigh` gives each row's weight, from the numeric columns and the number of rows."""
        chosen = np.flatnonzero(self._classes == class_id)
        weights = weigh({column_id: numbers[chosen] for column_id, numbers in self._numbers.items()}, len(chosen))
        rows = self._design[chosen]
        return rows.T @ (rows * weights[:, None])

    def in_own_units(self, lines: np.ndarray) -> np.ndarray:
        """Lines [lines, 1 + terms] over Z, as lines over the columns themselves."""
        slopes = lines[:, 1:] / self.scales
        return np.column_stack([lines[:, 0] + self.means[-1] - slopes @ self.means[:-1], slopes])

    def _terms(self, common: np.ndarray) -> tuple[Term, ...]:
        terms, starts = [], self._vocabulary.column_starts.tolist()
        for column_id in range(len(self._vocabulary.columns)):
            if column_id not in self._numbers:
                terms += [
                    Term(column_id, item) for item in range(starts[column_id], starts[column_id + 1]) if common[item]
                ]
                continue
            present = self._numbers[column_id][~np.isnan(self._numbers[column_id])]
            if len(present) and present.min() < present.max():
                terms.append(
                    Term(column_id, None, float(present.min()), float(present.max()), float(np.median(present)))
                )
        return tuple(terms)
