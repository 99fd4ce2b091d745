"""From a source's series to an `EncodedTable`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby

import numpy as np
import polars as pl

from rulelode.engine.items import values
from rulelode.engine.items.columns import Column
from rulelode.engine.items.values import Kind
from rulelode.engine.items.vocabulary import NO_TARGET
from rulelode.engine.rows.encoded import EncodedColumn, EncodedTable
from rulelode.engine.sources import cells
from rulelode.engine.sources.table import Table
from rulelode.engine.threads import THREADED_ROWS, in_threads
from rulelode.messages import RulelodeError, UsageError, counted, listing, note

TASKS = ("classification", "regression")
MAX_CLASSES = 1_000
MAX_BASKET_ITEMS = 10_000
_MOST_INTEGER_CLASSES = 20


def names_of(columns: str | Iterable[object] | None) -> list[str]:
    """An option that takes one column or several."""
    if columns is None:
        return []
    return (
        [str(name) for name in columns]
        if isinstance(columns, Iterable) and not isinstance(columns, str)
        else [str(columns)]
    )


def encode_table(
    table: Table,
    target: str | None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    task: str | None = None,
    tasks: Collection[str] = TASKS[:1],
) -> EncodedTable:
    """`task` is the user's choice, if any, and `tasks` are what the learner can do."""
    target = target or table.default_target
    if target is None:
        raise UsageError("Name the column to predict with --target.")
    table.require([target, *ignore, *categorical])
    if target in ignore:
        raise UsageError(f"{target!r} is the target, so it cannot be ignored. Remove it from --ignore.")
    inputs = [name for name in table.column_names if name != target and name not in ignore]
    series = table.read([*inputs, target], as_written=categorical)
    if table.is_text:
        for name in inputs:
            if name not in categorical:
                cells.refuse_unread_numbers(series[name])
    if task is None:
        is_labels = target in categorical or target == table.default_target
        task = "classification" if is_labels else implied_task(series[target], tasks)
    return encode_series([series[name] for name in inputs], series[target], categorical, task)


def implied_task(target: pl.Series, tasks: Collection[str]) -> str:
    if "classification" not in tasks:
        return "regression"
    if "regression" not in tasks:
        if target.dtype.is_numeric() and (target.alias("").cast(pl.Float64).fill_nan(None) % 1 != 0).any():
            raise RulelodeError(
                f"The target {target.name!r} holds continuous numbers, not classes. To predict a number, use "
                f"--model crqar; if each value is a class, add --categorical {target.name}."
            )
        return "classification"
    if not target.dtype.is_integer():
        return "regression" if target.dtype.is_numeric() else "classification"
    n_values = target.alias("").drop_nulls().n_unique()
    task, other = TASKS if n_values <= _MOST_INTEGER_CLASSES else TASKS[::-1]
    note(
        f"Assumed {task}: the target {target.name!r} holds {n_values:,} different integers. "
        f"--task {other} changes that."
    )
    return task


def encode_series(
    inputs: Sequence[pl.Series], target: pl.Series | None, categorical: Collection[str], task: str
) -> EncodedTable:
    def encode(series: pl.Series) -> list[EncodedColumn]:
        if isinstance(series.dtype, pl.List):
            return encode_basket(series)
        kind = values.kind_of(values.value_type_of(series.name, series.dtype))
        return [encode_column(series, "category" if series.name in categorical else kind)]

    n_rows = len(inputs[0] if target is None else target)
    columns = [column for found in in_threads(encode, inputs, n_rows > THREADED_ROWS) for column in found]
    if target is None:
        return EncodedTable(columns, NO_TARGET, np.zeros(n_rows, np.uint8), categorical)
    return _with_target(columns, encode_column(target, "number" if task == "regression" else "category"), categorical)


def encode_column(series: pl.Series, kind: Kind) -> EncodedColumn:
    value_type = values.value_type_of(series.name, series.dtype)
    if kind == "category":
        labels, codes = values.as_codes(series)
        return EncodedColumn(series.name, kind, value_type, codes, labels)
    # NaN sorts last, so its code is the one for missing. Adding 0 turns -0.0 into 0.0.
    numbers, codes = np.unique(values.as_doubles(series, kind) + 0.0, return_inverse=True)
    example_rows = np.empty(len(numbers), np.uint32)
    example_rows[codes] = np.arange(len(codes))
    present = ~np.isnan(numbers)
    codes = codes.astype(values.code_type(len(numbers)))
    return EncodedColumn(series.name, kind, value_type, codes, (), numbers[present], series[example_rows[present]])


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
        columns.append(EncodedColumn(series.name, "basket", value_type, codes, [label]))
    return columns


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
    names = [column.name for column in (*columns, target) if column != NO_TARGET]
    series = table.read(names, as_written=set(names))
    if target == NO_TARGET:
        return EncodedTable(encode_like(columns, series), target, np.zeros(len(series[names[0]]), np.uint8))
    found = _with_target(encode_like(columns, series), encode_column(series[target.name], "category"))
    classes = target.slots_of_labels(found.target.categories, found.target.value_type)
    unknown = [found.target.categories[code] for code in np.flatnonzero(classes == target.unseen_slot)]
    if unknown:
        raise RulelodeError(f"{table.name} has classes that the run lacks: {listing(unknown)}. Mine it afresh.")
    return EncodedTable(found.columns, target, classes.take(found.classes))


def _with_target(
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
    known = Column(target.name, target.kind, target.value_type, classes)
    return EncodedTable(columns, known, target.slots(known), categorical, target if known.is_binned else None)


def labelled_rows(target: EncodedColumn) -> np.ndarray | None:
    """The rows that have a target, or None if all do."""
    if not len(target.codes):
        raise RulelodeError("The source has no rows.")
    if target.n_codes == 1:
        raise RulelodeError(f"The target {target.name!r} is missing in every row. Check --target.")
    if target.numbers is not None:
        values.require_finite(target.name, target.numbers)
    missing = target.codes == target.n_codes - 1
    if not missing.any():
        return None
    note(f"Left out {counted(int(missing.sum()), 'row')} where the target {target.name!r} is missing.")
    return np.flatnonzero(~missing)
