"""The inputs of a linear consequent."""

from typing import NamedTuple

import numpy as np

from rulelode.engine.data.items.vocabulary import Vocabulary

_FAR = 1_000  # times a range


class Term(NamedTuple):
    """A numeric column, with its training range and median; or, with an `item_id`, 1 where that item holds."""

    column_id: int
    item_id: int | None = None
    minimum: float | None = None
    maximum: float | None = None
    median: float | None = None

    @property
    def origin(self) -> float:
        """Where a line measures it from. A narrow range far from 0, as epoch times have, would lose digits in a sum."""
        if self.minimum is None or self.maximum is None or self.median is None:
            return 0.0
        return self.median if abs(self.median) > _FAR * (self.maximum - self.minimum) else 0.0

    def name(self, vocabulary: Vocabulary) -> str:
        return vocabulary.columns[self.column_id].name if self.item_id is None else vocabulary.label(self.item_id)

    def of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """A missing number is the median, and one outside the training range is its nearer end."""
        return np.where(np.isnan(numbers), self.median or 0.0, np.clip(numbers, self.minimum, self.maximum))

    def of_bin_codes(self, vocabulary: Vocabulary, bin_codes: np.ndarray) -> np.ndarray:
        assert self.item_id is not None
        return vocabulary.columns[self.column_id].meets(vocabulary.items[self.item_id], bin_codes)
