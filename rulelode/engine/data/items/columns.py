"""A column as a run knows it, and the items that are conditions on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from rulelode.engine.data.items.aliases import Aliases
from rulelode.engine.data.items.calendar import CYCLES
from rulelode.engine.data.items.values import Kind, ValueType, code_type

Operator = Literal["in", "not in", "range", "missing"]
Key = tuple[str, str | None]  # a column's name, and for a list column one of its items, or a part of the calendar


class Item(NamedTuple):
    """A condition on one column. A range is `lower < value <= upper`, and None leaves that end open.

    Only `missing` holds for a missing value, so `not in` with no values means that there is one.
    """

    column_id: int
    operator: Operator
    values: tuple[str, ...] = ()
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Column:
    """Sorts every possible value into a *bin code*: one per bin or category, then missing, then unseen.

    A list column is known as one `basket` column per item, whose one category is that item. A date column
    may also be known as its `hour`, `weekday` and `month`.
    """

    name: str
    kind: Kind
    value_type: ValueType
    categories: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    has_missing: bool = False

    @property
    def key(self) -> Key:
        return key_of(self.name, self.kind, self.categories)

    @property
    def is_calendar(self) -> bool:
        return self.kind in CYCLES

    @property
    def is_binned(self) -> bool:
        return self.kind in ("number", "date")

    @property
    def n_values(self) -> int:
        """Bins or categories."""
        return len(self.cuts) + 1 if self.is_binned else len(self.categories)

    @property
    def missing_bin_code(self) -> int:
        return self.n_values

    @property
    def unseen_bin_code(self) -> int:
        return self.missing_bin_code + 1

    @property
    def n_items(self) -> int:
        """In its partition."""
        return self.n_values + self.has_missing if self.cuts or self.has_missing or not self.is_binned else 0

    def bin_codes_meeting(self, item: Item) -> np.ndarray:
        if item.operator == "in":
            return np.array(sorted(self._category_bin_codes[value] for value in item.values), np.intp)
        return np.flatnonzero(self.meets(item, np.arange(self.unseen_bin_code + 1)))

    def partition(self, column_id: int) -> list[Item]:
        """One item per bin code that training rows can be in, in bin code order."""
        if not self.is_binned:
            items = [Item(column_id, "in", (category,)) for category in self.categories]
        elif self.cuts or self.has_missing:
            bounds = zip((None, *self.cuts), (*self.cuts, None), strict=True)
            items = [Item(column_id, "range", (), lower, upper) for lower, upper in bounds]
        else:
            return []
        lacking = Item(column_id, "not in", self.categories) if self.kind == "basket" else Item(column_id, "missing")
        return [*items, lacking] if self.has_missing else items

    def bin_codes_of_numbers(self, numbers: np.ndarray) -> np.ndarray:
        if len(self.cuts) * 400 < len(numbers) and len(self.cuts) < 64:
            # A few passes of comparisons beat a binary search's mispredicted branches.
            bin_codes = np.zeros(len(numbers), np.uint8)
            for cut in self.cuts:
                bin_codes += numbers > cut
        else:
            bin_codes = np.searchsorted(self.cuts, numbers).astype(code_type(self.unseen_bin_code))
        bin_codes[np.isnan(numbers)] = self.missing_bin_code
        return bin_codes

    def bin_codes_of_labels(self, labels: Sequence[str], value_type: ValueType) -> np.ndarray:
        """The bin code of each label, followed by the missing bin code, to be indexed by the labels' codes."""
        exact = self._category_bin_codes
        others = [label for label in labels if label not in exact]
        respelt = iter(
            self.aliases.places(others, value_type, self.missing_bin_code, self.unseen_bin_code) if others else ()
        )
        bin_codes = [exact[label] if label in exact else next(respelt) for label in labels]
        return np.array([*bin_codes, self.missing_bin_code], code_type(self.unseen_bin_code))

    def meets(self, item: Item, bin_codes: np.ndarray) -> np.ndarray:
        """Which of the bin codes satisfy the item."""
        if item.operator == "missing":
            return bin_codes == self.missing_bin_code
        if item.operator == "range":
            first = 0 if item.lower is None else self.cuts.index(item.lower) + 1
            last = len(self.cuts) if item.upper is None else self.cuts.index(item.upper)
            return bin_codes == first if first == last else (bin_codes >= first) & (bin_codes <= last)
        listed = np.zeros(len(bin_codes), bool)
        for value in item.values:
            listed |= bin_codes == self._category_bin_codes[value]
        if item.operator == "in":
            return listed
        return ~listed if self.kind == "basket" else ~listed & (bin_codes != self.missing_bin_code)

    @cached_property
    def _category_bin_codes(self) -> dict[str, int]:
        return {category: bin_code for bin_code, category in enumerate(self.categories)}

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.categories, self.value_type)


def key_of(name: str, kind: Kind, labels: Sequence[str]) -> Key:
    return name, labels[0] if kind == "basket" else kind if kind in CYCLES else None


def category_names(columns: Iterable[Column]) -> set[str]:
    """The columns that a text file must give as written."""
    return {column.name for column in columns if not (column.is_binned or column.is_calendar)}
