"""How often each of a column's distinct values occurs with each class, put together from the parts' own counts."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.data.items import values
from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.rows.codes import Dictionary
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import stretches
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.runtime.temporary import TemporaryFile
from rulelode.engine.store.scratch import queried
from rulelode.messages import progress

RARE = "\0rare"  # the label of all the values that make no item
_BYTES_PER_CATEGORY = 1_200  # as an item, with its stored label and predicate
_MEMORY_SHARE = 0.25
_FEW_VALUES = 50
_BATCH_VALUES = 100_000


@dataclass(frozen=True, kw_only=True)
class Histogram(Dictionary):
    counts: np.ndarray  # [codes, classes]
    rows: np.ndarray  # [codes], whatever their weights

    @classmethod
    def of(cls, column: Dictionary, counts: np.ndarray, rows: np.ndarray | None = None) -> "Histogram":
        own = {field.name: getattr(column, field.name) for field in fields(Dictionary)}
        return cls(**own, counts=counts, rows=counts.sum(axis=1) if rows is None else rows)

    @property
    def n_present(self) -> int:
        return int(np.count_nonzero(self.rows[:-1]))

    def occurring(self) -> tuple[np.ndarray, np.ndarray]:
        """The numbers that some row has, and their counts by class."""
        assert self.numbers is not None
        present = np.flatnonzero(self.rows[:-1])
        return self.numbers[present], self.counts[present]

    def occurring_labels(self) -> list[str]:
        return [label for label in compress(self.labels, self.rows.tolist()) if label != RARE]

    def by_bin_code(self, column: Column) -> np.ndarray:
        counts = np.zeros((column.unseen_bin_code + 1, self.counts.shape[1]), np.int64)
        np.add.at(counts, self.bin_codes_of_codes(column), self.counts)
        return counts

    def take(self, codes: np.ndarray) -> "Histogram":
        """Only a few numbers can become categories, so many need not carry their `originals` along."""
        own = replace(self, counts=self.counts[np.append(codes, -1)], rows=self.rows[np.append(codes, -1)])
        if self.numbers is None:
            return replace(own, labels=[self.labels[code] for code in codes.tolist()])
        originals = self.originals[codes] if self.originals is not None and len(codes) < _FEW_VALUES else None
        return replace(own, numbers=self.numbers[codes], originals=originals)

    @classmethod
    def merged(cls, parts: Sequence["Histogram"]) -> "Histogram":
        whole = parts[0]
        if len(parts) == 1:
            return whole
        if whole.numbers is None:
            labels, codes = values.as_codes(pl.concat(pl.Series(part.labels, dtype=pl.String) for part in parts))
            whole = replace(whole, labels=labels)
        else:
            every_number = np.concatenate([part.numbers_of_codes()[:-1] for part in parts])
            numbers, examples, codes = np.unique(every_number, return_index=True, return_inverse=True)
            originals = [part.originals for part in parts if part.originals is not None]
            is_known = len(originals) == len(parts)
            whole = replace(whole, numbers=numbers, originals=pl.concat(originals)[examples] if is_known else None)
        counts = np.zeros((whole.n_codes, whole.counts.shape[1]), np.int64)
        rows = np.zeros(whole.n_codes, np.int64)
        for part, own in zip(parts, np.split(codes, np.cumsum([part.n_codes - 1 for part in parts])), strict=False):
            places = np.append(own.astype(np.int64), -1)
            counts[places] += part.counts
            rows[places] += part.rows
        return replace(whole, counts=counts, rows=rows)


@dataclass(frozen=True, kw_only=True)
class _HistogramOnDisk(Histogram):
    """Of numbers that all occur. `counts` and `rows` are only those of the missing value."""

    stored_numbers: Any
    stored_counts: Any

    @property
    def n_present(self) -> int:
        return len(self.stored_numbers)

    def occurring(self) -> tuple[np.ndarray, np.ndarray]:
        return self.stored_numbers, self.stored_counts

    def by_bin_code(self, column: Column) -> np.ndarray:
        counts = super().by_bin_code(column)
        for rows in stretches(0, self.n_present):
            np.add.at(counts, column.bin_codes_of_numbers(self.stored_numbers[rows]), self.stored_counts[rows])
        return counts


class _Stored:
    """An array in a file. An index reads only what it asks for."""

    def __init__(self, empty: np.ndarray) -> None:
        self._empty = empty
        self._file = TemporaryFile()
        self._length = 0

    def extend(self, rows: np.ndarray) -> None:
        with self._file.writing("ab") as file:
            file.write(rows.tobytes())
        self._length += len(rows)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> np.ndarray:
        shape = self._length, *self._empty.shape[1:]
        return np.array(np.frombuffer(self._file.mapped(), self._empty.dtype).reshape(shape)[index])


def most_in_memory(n_classes: int) -> int:
    """The codes that can be merged at once."""
    return int(memory.share(_MEMORY_SHARE) / _bytes_per_code(n_classes))


def require_room_for_categories(name: str, n_categories: int, n_classes: int = 1) -> None:
    size = n_categories * (_BYTES_PER_CATEGORY + 2 * _bytes_per_code(n_classes))
    memory.require(
        size, f"Making items of {n_categories:,} categories or more", f"--ignore={name!r}, which has very many"
    )


def summed_in_duckdb(name: str, frames: Iterable[pl.DataFrame], in_order: bool) -> Iterator[pl.DataFrame]:
    """The partitions' counts of each `value`, added up, in batches."""
    progress(f"Counting the values of {name!r}")
    query = sql.statement("data/histogram", ordering="ORDER BY value" * in_order)
    return queried(f"count the values of {name!r}", frames, lambda: query, _BATCH_VALUES)


def merged_in_duckdb(parts: Partitions[Histogram]) -> Histogram:
    """For more values than can be merged in memory. Every row may have a number of its own, so numbers stay on disk."""
    parts = parts.derive(lambda part: part.take(np.flatnonzero(part.rows[:-1])))
    if max(parts.map(lambda part: part.n_codes)) <= _FEW_VALUES:
        return Histogram.merged(list(parts))
    missing = Histogram.merged(list(parts.map(lambda part: part.take(np.zeros(0, np.intp)))))
    batches = summed_in_duckdb(missing.name, map(_frame, parts), in_order=True)
    if missing.numbers is not None:
        numbers, counts = map(_Stored, missing.occurring())
        for batch in batches:
            numbers.extend(batch["value"].to_numpy())
            counts.extend(batch[:, 2:].to_numpy(order="c"))
        return _HistogramOnDisk(**vars(missing), stored_numbers=numbers, stored_counts=counts)
    held = []
    for batch in batches:
        held.append(batch)
        require_room_for_categories(missing.name, sum(map(len, held)), missing.counts.shape[1])
    whole = pl.concat(held)
    rows, by_class = np.append(whole[:, 1], missing.rows), np.vstack([whole[:, 2:].to_numpy(), missing.counts])
    return replace(missing, labels=whole["value"].to_list(), rows=rows, counts=by_class)


def _frame(part: Histogram) -> pl.DataFrame:
    value = pl.Series(part.labels, dtype=pl.String) if part.numbers is None else part.numbers
    return pl.DataFrame({"value": value, "rows": part.rows[:-1]}).hstack(pl.DataFrame(part.counts[:-1], orient="row"))


def _bytes_per_code(n_classes: int) -> int:
    return 100 + 30 * n_classes
