"""A source's columns as small integer codes, before any bins are learnt."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from rulelode.engine.items import values
from rulelode.engine.items.columns import Column
from rulelode.engine.items.values import Kind, ValueType
from rulelode.engine.rows.tally import tally
from rulelode.engine.sources.table import Table
from rulelode.engine.threads import THREADED_ROWS, in_threads
from rulelode.messages import RulelodeError, UsageError, counted, listing, note

MAX_CLASSES = 1_000
MAX_BASKET_ITEMS = 10_000


@dataclass(frozen=True)
class EncodedColumn:
    """`codes` index the distinct values: sorted `numbers`, or else `labels`. One past the last is missing."""

    name: str
    kind: Kind
    value_type: ValueType
    codes: np.ndarray
    numbers: np.ndarray | None = None
    labels: Sequence[str] = ()

    @property
    def n_codes(self) -> int:
        return (len(self.labels) if self.numbers is None else len(self.numbers)) + 1

    def slots_of_codes(self, column: Column) -> np.ndarray:
        if self.numbers is None:
            return column.slots_of_labels(self.labels, self.value_type)
        return column.slots_of_numbers(np.append(self.numbers, np.nan))

    def slots(self, column: Column) -> np.ndarray:
        return self.slots_of_codes(column).take(self.codes)

    def take(self, rows: np.ndarray) -> "EncodedColumn":
        return replace(self, codes=self.codes.take(rows))


@dataclass(frozen=True)
class EncodedTable:
    """Rows that have a target, as input columns and a class per row."""

    columns: Sequence[EncodedColumn]
    target: Column
    classes: np.ndarray
    categorical: Collection[str] = ()  # columns that the user declared categories

    def __len__(self) -> int:
        return len(self.classes)

    def histograms(self) -> list[np.ndarray]:
        """For each column, rows per (code, class)."""
        sizes = [column.n_codes for column in self.columns]
        counts = tally([column.codes for column in self.columns], sizes, self.classes, len(self.target.categories))
        return np.split(counts, np.cumsum(sizes))[:-1]

    def class_counts(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=len(self.target.categories))


def names_of(columns: str | Iterable[object] | None) -> list[str]:
    """An option that takes one column or several."""
    return [columns] if isinstance(columns, str) else [str(name) for name in (() if columns is None else columns)]


def encode_table(
    table: Table, target: str | None, ignore: Sequence[str] = (), categorical: Sequence[str] = ()
) -> EncodedTable:
    target = target or table.default_target
    if target is None:
        raise UsageError("Name the column to predict with --target.")
    table.require([target, *ignore, *categorical])
    if target in ignore:
        raise UsageError(f"{target!r} is the target, so it cannot be ignored. Remove it from --ignore.")
    inputs = [name for name in table.column_names if name != target and name not in ignore]
    series = table.read([*inputs, target], as_written=categorical)
    return encode_series([series[name] for name in inputs], series[target], categorical)


def encode_series(inputs: Sequence[pl.Series], target: pl.Series, categorical: Collection[str] = ()) -> EncodedTable:
    def encode(series: pl.Series) -> list[EncodedColumn]:
        if isinstance(series.dtype, pl.List):
            return encode_basket(series)
        kind = values.kind_of(values.value_type_of(series.name, series.dtype))
        return [encode_column(series, "category" if series.name in categorical else kind)]

    if target.dtype.is_float() and target.name not in categorical and (target.fill_nan(None) % 1 != 0).any():
        raise RulelodeError(
            f"The target {target.name!r} holds continuous numbers, not classes. "
            f"If each value is a class, add --categorical {target.name}."
        )
    columns = [column for found in in_threads(encode, inputs, len(target) > THREADED_ROWS) for column in found]
    return with_classes(columns, encode_column(target, "category"), categorical)


def encode_column(series: pl.Series, kind: Kind) -> EncodedColumn:
    value_type = values.value_type_of(series.name, series.dtype)
    if kind == "category":
        labels, codes = values.as_codes(series)
        return EncodedColumn(series.name, kind, value_type, codes, labels=labels)
    # NaN sorts last, so its code is the one for missing. Adding 0 turns -0.0 into 0.0.
    numbers, codes = np.unique(values.as_doubles(series, kind) + 0.0, return_inverse=True)
    numbers = numbers[~np.isnan(numbers)]
    return EncodedColumn(series.name, kind, value_type, codes.astype(values.code_type(len(numbers))), numbers)


def encode_basket(series: pl.Series, labels: Sequence[str] | None = None) -> list[EncodedColumn]:
    """One column per item, for the given items or else for all that occur."""
    members = values.basket_members(series)
    value_type = values.value_type_of(series.name, series.dtype.inner)  # type: ignore[attr-defined]
    if labels is None:
        labels = values.in_value_order(list(members), value_type)
    if len(labels) > MAX_BASKET_ITEMS:
        raise RulelodeError(
            f"The lists in {series.name!r} hold {len(labels):,} distinct items, and class rules take at most "
            f"{MAX_BASKET_ITEMS:,}. Remove rare items, or use --ignore."
        )
    columns = []
    for label in labels:
        codes = np.ones(len(series), np.uint8)
        codes[members.get(label, [])] = 0
        columns.append(EncodedColumn(series.name, "basket", value_type, codes, labels=[label]))
    return columns


def with_classes(
    columns: Sequence[EncodedColumn], target: EncodedColumn, categorical: Collection[str] = ()
) -> EncodedTable:
    if len(target.labels) > MAX_CLASSES:
        raise RulelodeError(
            f"The target {target.name!r} has {len(target.labels):,} different values, and at most "
            f"{MAX_CLASSES:,} classes are supported. Check --target, or group the values."
        )
    labelled = labelled_rows(target)
    if labelled is not None:
        columns, target = [column.take(labelled) for column in columns], target.take(labelled)
    classes = tuple(values.in_value_order(list(target.labels), target.value_type))
    known = Column(target.name, "category", target.value_type, classes)
    return EncodedTable(columns, known, target.slots(known), categorical)


def labelled_rows(target: EncodedColumn) -> np.ndarray | None:
    """The rows that have a target, or None if all do."""
    if not len(target.codes):
        raise RulelodeError("The source has no rows.")
    if not target.labels:
        raise RulelodeError(f"The target {target.name!r} is missing in every row. Check --target.")
    missing = target.codes == len(target.labels)
    if not missing.any():
        return None
    note(f"Left out {counted(int(missing.sum()), 'row')} where the target {target.name!r} is missing.")
    return np.flatnonzero(~missing)


def encode_like(columns: Sequence[Column], series: Mapping[str, pl.Series]) -> list[EncodedColumn]:
    """Find a run's columns by name, and read each as its stored kind."""
    encoded = []
    for (name, kind), same in groupby(columns, key=lambda column: (column.name, column.kind)):
        if kind == "basket":
            encoded += encode_basket(series[name], [column.categories[0] for column in same])
        else:
            encoded.append(encode_column(series[name], kind))
    return encoded


def encode_as_run(table: Table, columns: Sequence[Column], target: Column) -> EncodedTable:
    """A source in the terms of an earlier run, whose classes it must keep to."""
    names = [column.name for column in (*columns, target)]
    series = table.read(names, as_written=set(names))
    found = with_classes(encode_like(columns, series), encode_column(series[target.name], "category"))
    classes = target.slots_of_labels(found.target.categories, found.target.value_type)
    unknown = [found.target.categories[code] for code in np.flatnonzero(classes == target.unseen_slot)]
    if unknown:
        raise RulelodeError(f"{table.name} has classes that the run lacks: {listing(unknown)}. Mine it afresh.")
    return EncodedTable(found.columns, target, classes.take(found.classes))
