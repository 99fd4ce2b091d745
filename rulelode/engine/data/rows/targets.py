"""What a target column is: classes or a number."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rulelode.engine.data.items import values
from rulelode.engine.data.items.columns import Column
from rulelode.engine.data.items.look_alikes import note_look_alikes, note_missing_words
from rulelode.engine.data.items.values import ValueType
from rulelode.engine.data.rows.codes import EncodedColumn
from rulelode.engine.sources.frames import to_series
from rulelode.messages import RulelodeError, UsageError, counted, listing, note, suggestion

TASKS = ("classification", "regression")
MAX_CLASSES = 1_000
_MOST_INTEGER_CLASSES = 20
_FLAGS = ({"0", "1"}, {"-1", "1"})


@dataclass(frozen=True)
class Target:
    """What some rows show of the target."""

    name: str
    value_type: ValueType
    is_number: bool
    has_fractions: bool
    labels: frozenset[str]  # of rows that have weight; past the most classes, only enough to show that

    @classmethod
    def of(cls, column: EncodedColumn, weights: np.ndarray | None) -> "Target":
        codes = np.flatnonzero(np.bincount(column.codes, weights))[: MAX_CLASSES + 1]
        if column.numbers is None or column.originals is None:
            return cls(column.name, column.value_type, False, False, frozenset(column.labels[code] for code in codes))
        values.require_finite(column.name, column.numbers)
        labels = frozenset(values.as_labels(column.originals.gather(codes)))
        return cls(column.name, column.value_type, True, bool((column.numbers % 1).any()), labels)

    @classmethod
    def merged(cls, parts: Sequence["Target"]) -> "Target":
        first = parts[0]
        labels = frozenset().union(*(part.labels for part in parts))
        is_number, has_fractions = all(part.is_number for part in parts), any(part.has_fractions for part in parts)
        return cls(first.name, first.value_type, is_number, has_fractions, labels)

    @property
    def is_measurement(self) -> bool:
        """Numbers that are too many or too fine to be classes."""
        return self.is_number and (self.has_fractions or len(self.labels) > _MOST_INTEGER_CLASSES)

    def column(self, task: str) -> Column:
        if task == "regression":
            return Column(self.name, "number", self.value_type)
        if len(self.labels) > MAX_CLASSES:
            raise RulelodeError(
                f"The target {self.name!r} has too many different values: at most {MAX_CLASSES:,} classes are "
                "supported. Check --target, or group the values."
            )
        classes = values.in_value_order(list(self.labels), self.value_type)
        note_look_alikes(self.name, classes)
        note_missing_words(self.name, classes, "a class")
        return Column(self.name, "category", self.value_type, tuple(classes))


def are_long_ids(series: pl.Series) -> bool:
    """A few whole numbers, which would run together as doubles."""
    if series.dtype not in (pl.Int64, pl.UInt64, pl.Int128, pl.Decimal):
        return False
    distinct = series.alias("").unique()
    return distinct.cast(pl.Float64).n_unique() < len(distinct) <= _MOST_INTEGER_CLASSES


def implied_task(target: Target, tasks: Collection[str], has_gaps: bool) -> str:
    if "classification" not in tasks:
        return "regression"
    if "regression" not in tasks:
        if target.has_fractions:
            raise RulelodeError(
                f"The target {target.name!r} holds continuous numbers, not classes. To predict a number, use "
                f"--model=additive; if each value is a class, add --categorical={target.name!r}."
            )
        return "classification"
    n_values = len(target.labels)
    if not target.is_number:
        return "classification"
    if target.has_fractions or (target.value_type != "integer" and n_values > _MOST_INTEGER_CLASSES):
        return "regression"
    # Floats are measurements, unless they are two flags, or pandas may have made them of integers to hold a gap.
    may_be_labels = target.value_type == "integer" or has_gaps or target.labels in _FLAGS
    task, other = TASKS if may_be_labels and n_values <= _MOST_INTEGER_CLASSES else TASKS[::-1]
    many = f"{n_values:,}" if n_values <= MAX_CLASSES else f"over {MAX_CLASSES:,}"
    note(f"Assumed {task}: the target {target.name!r} holds {many} different integers. --task={other} changes that.")
    return task


def check_labelled(target: str | None, n_labelled: int, n_unlabelled: int) -> None:
    if not n_labelled:
        raise RulelodeError(
            f"The target {target!r} is missing in every row. Check --target."
            if n_unlabelled
            else "The source has no rows."
        )
    if n_unlabelled:
        note(f"Left out {counted(n_unlabelled, 'row')} where the target {target!r} is missing.")


def rarer_of_two(class_counts: np.ndarray) -> int:
    return int(class_counts[1] <= class_counts[0])


def class_named(target: Column, label: object, option: str) -> int:
    series = to_series("", [label])
    spelt = values.as_labels(series).item() or ""
    bin_code = int(target.bin_codes_of_labels([spelt], values.value_type_of(option, series.dtype))[0])
    if bin_code >= target.n_values:
        hint = suggestion(spelt, target.categories, f"Its classes are {listing(target.categories)}.")
        raise UsageError(f"{option} names {spelt!r}, which is no class of {target.name!r}. {hint}")
    return bin_code
