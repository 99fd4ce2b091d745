"""Counting given itemsets or rules in any dataset."""

from functools import partial

import numpy as np

from rulelode.engine.counting.bitmaps import Bitmaps
from rulelode.engine.counting.walk import count_itemsets
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.runtime.arrays import used_items
from rulelode.engine.runtime.threads import in_pieces, in_threads


class Counter:
    """A table's classes are counted together on bitmaps. Anything else walks a prefix tree over baskets.

    Sets are rows of item ids, padded with -1.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def sets(self, sets: np.ndarray) -> np.ndarray:
        """The rows that meet each."""
        parts = self.dataset.as_baskets().parts
        pieces = (sets[rows] for rows in in_pieces(len(sets)))
        return np.concatenate([parts.total(partial(count_itemsets, itemsets=own)) for own in pieces])

    def by_class(self, antecedents: np.ndarray) -> np.ndarray:
        """The rows of a table that meet each [antecedents, classes]."""
        assert isinstance(self.dataset, Rows)
        item_ids, positions = used_items(antecedents)
        bitmaps = Bitmaps.of(self.dataset, item_ids)
        bitmaps.expect(*positions.shape)
        batches = np.array_split(positions, 1 + len(positions) // bitmaps.per_thread)
        return np.hstack(list(in_threads(bitmaps.count, batches))).T.astype(np.int64)

    def rules(self, antecedents: np.ndarray, consequents: np.ndarray) -> np.ndarray:
        """The counts [3, rules] of rules, of their antecedents and of their consequents."""
        rows = self.dataset
        if not (isinstance(rows, Rows) and rows.items.class_names and Bitmaps.fit(rows, used_items(antecedents)[0])):
            return np.array([*map(self.sets, (np.hstack([antecedents, consequents]), antecedents, consequents))])
        counts, classes = self.by_class(antecedents), consequents[:, 0] - rows.items.n_inputs
        return np.array(
            [counts[np.arange(len(classes)), classes], counts.sum(axis=1), rows.summary.class_counts[classes]]
        )
