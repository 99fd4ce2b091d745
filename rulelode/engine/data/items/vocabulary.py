"""The items of a table: conditions on its columns, and the classes of its target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.data.items import spelling
from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.data.items.items import Items
from rulelode.engine.sources.plan import ReadPlan
from rulelode.engine.sources.precedent import Expected, Precedent

NO_TARGET = Column("", "category", "text", ("",))  # every row is of its one class, which is no item


@dataclass(frozen=True)
class Vocabulary(Items):
    """Item order is column order."""

    columns: tuple[Column, ...]
    target: Column
    items: tuple[Item, ...]

    @classmethod
    def of_partitions(cls, columns: Sequence[Column], target: Column) -> "Vocabulary":
        items = (item for column_id, column in enumerate(columns) for item in column.partition(column_id))
        return cls(tuple(columns), target, tuple(items))

    @cached_property
    def class_items(self) -> tuple[Item, ...]:
        if self.target == NO_TARGET:
            return ()
        return tuple(self.target.partition(len(self.columns))) or (Item(len(self.columns), "range"),)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """The target's labels, or for a numeric target those of its intervals."""
        return self.target.categories or tuple(spelling.label(self.target, item) for item in self.class_items)

    @property
    def n_inputs(self) -> int:
        return len(self.items)

    @property
    def class_names(self) -> Sequence[str]:
        return self.classes if self.class_items else ()

    @cached_property
    def item_columns(self) -> np.ndarray:
        """The column id of each input item."""
        return np.array([item.column_id for item in self.items], np.int32)

    @cached_property
    def column_starts(self) -> np.ndarray:
        """The first item id of each column, and then the number of items."""
        return np.searchsorted(self.item_columns, np.arange(len(self.columns) + 1))

    @cached_property
    def item_bin_codes(self) -> np.ndarray:
        """The bin code of each input item, where the items are the columns' partitions."""
        return np.arange(len(self.items)) - self.column_starts[self.item_columns]

    @cached_property
    def item_cells(self) -> tuple[list[int], np.ndarray, np.ndarray]:
        """For a crosstab of the columns that have items: their sizes, and each pair of an item and a cell in it."""
        sizes, owners, cells, start = [], [np.zeros(0, np.intp)], [np.zeros(0, np.intp)], 0
        for column_id, items in self.by_column(np.arange(self.n_inputs)):
            column = self.columns[column_id]
            own = [column.bin_codes_meeting(item) for _, item in items]
            owners.append(np.repeat([item_id for item_id, _ in items], list(map(len, own))))
            cells.append(start + np.concatenate(own))
            sizes.append(column.unseen_bin_code + 1)
            start += sizes[-1]
        return sizes, np.concatenate(owners), np.concatenate(cells)

    @cached_property
    def labels(self) -> pl.Series:
        """Of the items and then the classes. Two can read alike: column a with value b=c, and a=b with value c."""
        texts = list(map(self.label, range(self.n_ids)))
        return pl.Series(texts, dtype=pl.Enum(list(dict.fromkeys(texts))))

    def enum_of(self, item_ids: np.ndarray) -> pl.Series:
        """The enum has all the items, so that no option changes a result's types."""
        return self.labels.gather(item_ids)

    def predicates(self, item_ids: np.ndarray) -> pl.Series:
        return pl.Series(map(self.condition, item_ids.tolist()), dtype=pl.String)

    def columns_of_ids(self) -> list[str]:
        return [self.entry(item_id)[0].name for item_id in range(self.n_ids)]

    def column_names(self) -> list[str]:
        return [column.name for column in (*self.columns, self.target) if column.name]

    def precedent(self, plan: ReadPlan) -> Precedent:
        """For reading new rows as those of this run were read."""
        columns = self.columns if self.target == NO_TARGET else (self.target, *self.columns)
        expected = {}
        for name, same in groupby(columns, key=attrgetter("name")):
            first, *others = same  # a list column is one column for each item
            categories = first.categories + tuple(column.categories[0] for column in others if column.categories)
            kind: Any = "category" if first.kind == "basket" else "date" if first.is_calendar else first.kind
            expected[name] = Expected(kind, plan.notations.get(name), categories if kind == "category" else ())
        return Precedent(plan, expected)

    def entry(self, item_id: int) -> tuple[Column, Item]:
        if item_id >= len(self.items):
            return self.target, self.class_items[item_id - len(self.items)]
        item = self.items[item_id]
        return self.columns[item.column_id], item

    def label(self, item_id: int) -> str:
        return spelling.label(*self.entry(item_id))

    def phrase(self, item_id: int) -> str:
        """The label as it reads in a sentence."""
        return spelling.label(*self.entry(item_id), gap=" ")

    def condition(self, item_id: int) -> str:
        return spelling.condition(*self.entry(item_id))

    def by_column(self, item_ids: np.ndarray) -> Iterator[tuple[int, list[tuple[int, Item]]]]:
        """Runs of items on one column, each item with its position in `item_ids`."""
        placed = [(position, self.items[item_id]) for position, item_id in enumerate(item_ids.tolist())]
        placed.sort(key=lambda entry: entry[1].column_id)
        for column_id, entries in groupby(placed, key=lambda entry: entry[1].column_id):
            yield column_id, list(entries)
