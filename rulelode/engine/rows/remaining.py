"""The (item, class) table of the rows that no rule has settled yet."""

from collections.abc import Sequence

import numpy as np

from rulelode.engine.items.vocabulary import Vocabulary
from rulelode.engine.rows.tally import tally


class Remaining:
    """Rows are counted once more, as they leave, so all rounds together cost one pass."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        slots: Sequence[np.ndarray],
        classes: np.ndarray,
        item_counts: np.ndarray,
        class_counts: np.ndarray,
    ) -> None:
        self.item_counts, self.class_counts = item_counts, class_counts
        self._vocabulary, self._slots, self._classes = vocabulary, slots, classes
        self._rows = np.arange(len(classes))
        self._sizes = [column.missing_slot + 1 for column in vocabulary.columns]
        slot_starts = np.cumsum([0, *self._sizes])
        self._item_cells = slot_starts[vocabulary.item_columns] + vocabulary.item_slots

    def cover(self, item_ids: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Going down a list of one-item rules, remove the rows of each that is right about a remaining row.

        Returns the rows that each removed [rules, classes].
        """
        n_classes, row_classes = len(self.class_counts), self._classes.take(self._rows)
        removed, stays = np.zeros((len(item_ids), n_classes), np.int64), np.ones(len(self._rows), bool)
        column_ids, wanted = self._vocabulary.item_columns[item_ids], self._vocabulary.item_slots[item_ids]
        slots = {column_id: self._slots[column_id].take(self._rows) for column_id in set(column_ids.tolist())}
        for rule, (column_id, slot) in enumerate(zip(column_ids.tolist(), wanted.tolist(), strict=True)):
            matched = np.flatnonzero((slots[column_id] == slot) & stays)
            counts = np.bincount(row_classes.take(matched), minlength=n_classes)
            if counts[classes[rule]]:
                removed[rule], stays[matched] = counts, False

        leaving, self._rows = self._rows[~stays], self._rows[stays]
        cells = tally([column.take(leaving) for column in self._slots], self._sizes, row_classes[~stays], n_classes)
        self.item_counts = self.item_counts - cells[self._item_cells]
        self.class_counts = self.class_counts - removed.sum(axis=0)
        return removed
