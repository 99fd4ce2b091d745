"""From a source to an `EncodedTable`: each part is encoded on its own, and then they agree on classes and weights."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby

import numpy as np
import polars as pl

from rulelode.engine.data.items import values
from rulelode.engine.data.items.columns import Column, Key, category_names
from rulelode.engine.data.items.vocabulary import NO_TARGET
from rulelode.engine.data.row_keys import UNTAGGED, KeyColumns
from rulelode.engine.data.rows.codes import EncodedColumn, basket_column, encode_column
from rulelode.engine.data.rows.encoded import EncodedRows, EncodedTable, Heading
from rulelode.engine.data.rows.targets import TASKS, Target, are_long_ids, check_labelled, implied_task
from rulelode.engine.data.weights import Extent, WeightScale, checked_weights
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.runtime.threads import THREADED_ROWS, in_threads
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, UsageError, listing

MAX_BASKET_ITEMS = 10_000
TaskChoice = str | Callable[[Target], str] | None


@dataclass(frozen=True)
class _Draft:
    """A part before the table's classes and the scale of its weights are known. Every row has a target."""

    columns: Mapping[Key, EncodedColumn]
    target: EncodedColumn | None
    weights: np.ndarray | None
    row_keys: pl.DataFrame | None
    n_rows: int
    n_unlabelled: int


def encode_table(
    table: Table,
    target: str | None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    task: TaskChoice = None,
    tasks: Collection[str] = TASKS[:1],
    weight: str | None = None,
    key_columns: KeyColumns = UNTAGGED,
) -> EncodedTable:
    """`task` is the user's choice, or a way to choose by the target's values. `tasks` are those possible."""
    target = target or table.default_target
    if target is None:
        raise UsageError("Name the column to predict with --target.")
    target, weight = table.find(target), table.find(weight) if weight else table.default_weight
    ignore = table.find_all(ignore)
    categorical = table.find_all(categorical)
    if target in ignore:
        raise UsageError(f"{target!r} is the target, so it cannot be ignored. Remove it from --ignore.")
    if target == weight:
        raise UsageError(f"{target!r} is the target, so it cannot be the --weight.")
    inputs = [name for name in table.column_names if name not in (target, weight) and name not in ignore]
    if not isinstance(task, str) and target in (*categorical, *table.categories, table.default_target):
        task = "classification"
    return encode_inputs(table, inputs, categorical, weight, target, task, tasks, key_columns)


def encode_inputs(
    table: Table,
    inputs: Sequence[str],
    categorical: Collection[str],
    weight: str | None,
    target: str | None = None,
    task: TaskChoice = None,
    tasks: Collection[str] = TASKS[:1],
    key_columns: KeyColumns = UNTAGGED,
) -> EncodedTable:
    def encode(series: Mapping[str, pl.Series]) -> _Draft:
        def encode_input(name: str) -> list[EncodedColumn]:
            if isinstance(series[name].dtype, pl.List):
                return encode_basket(series[name])
            kind = values.kind_of(values.value_type_of(name, series[name].dtype))
            return [encode_column(series[name], "category" if name in declared else kind)]

        is_long = len(series[names[0]]) > THREADED_ROWS
        columns = [column for found in in_threads(encode_input, inputs, is_long) for column in found]
        if target is None:
            return _draft(columns, None, weight, key_columns, series)
        # A target that may be either is read as numbers, which can become classes later.
        dtype = series[target].dtype
        is_open = dtype.is_numeric() and (may_regress or not dtype.is_integer()) and not are_long_ids(series[target])
        is_number = task == "regression" or (not isinstance(task, str) and (is_open or not may_classify))
        return _draft(
            columns, encode_column(series[target], "number" if is_number else "category"), weight, key_columns, series
        )

    names = [*inputs, *filter(None, (target, weight)), *key_columns.names]
    declared = {*categorical, *table.categories}
    may_classify, may_regress = (each in tasks for each in TASKS)
    drafts, outlines = table.parts(names, encode, _outline, as_written=[*categorical, *key_columns.labels])
    return replace(_agreed(drafts, outlines, inputs, weight, task, tasks), categorical=categorical)


def encode_as_run(
    table: Table,
    columns: Sequence[Column],
    target: Column,
    weight: str | None = None,
    key_columns: KeyColumns = UNTAGGED,
) -> EncodedTable:
    """A source in the terms of an earlier run, whose classes it must keep to."""

    def encode(series: Mapping[str, pl.Series]) -> _Draft:
        classes = None if target == NO_TARGET else encode_column(series[target.name], target.kind)
        return _draft(encode_like(columns, series), classes, weight, key_columns, series)

    names = list(dict.fromkeys(column.name for column in (*columns, target) if column != NO_TARGET))
    as_written = [*category_names([*columns, target]), *key_columns.names]
    drafts, outlines = table.parts([*names, *filter(None, [weight]), *key_columns.names], encode, _outline, as_written)
    found = _agreed(drafts, outlines, names, weight, TASKS[target.is_binned], TASKS)
    if target == NO_TARGET or target.is_binned:
        return found.with_target_cuts(target.cuts) if target.cuts else found
    classes = target.bin_codes_of_labels(found.target.categories, found.target.value_type)
    unknown = [found.target.categories[code] for code in np.flatnonzero(classes == target.unseen_bin_code)]
    if unknown:
        raise RulelodeError(f"{table.name} has classes that the run lacks: {listing(unknown)}. Mine it afresh.")
    parts = found.parts.derive(lambda part: replace(part, classes=classes.take(part.classes)))
    return replace(found, parts=parts, target=target)


def encode_basket(series: pl.Series, labels: Sequence[str] | None = None) -> list[EncodedColumn]:
    """One column per item, for the given items or else for all that occur."""
    members = values.basket_members(series)
    value_type = values.value_type_of(series.name, series.dtype.inner)  # type: ignore[attr-defined]
    labels = list(members) if labels is None else labels
    _check_basket_items(series.name, len(labels))
    return [basket_column((series.name, label), value_type, len(series), members.get(label)) for label in labels]


def encode_like(columns: Sequence[Column], series: Mapping[str, pl.Series]) -> list[EncodedColumn]:
    """Find a run's columns by name, and read each as its stored kind."""
    encoded = []
    for (name, kind), same in groupby(columns, key=lambda column: (column.name, column.kind)):
        if kind == "basket":
            encoded += encode_basket(series[name], [column.categories[0] for column in same])
        else:
            encoded.append(encode_column(series[name], kind))
    return encoded


def _draft(
    columns: Sequence[EncodedColumn],
    target: EncodedColumn | None,
    weight: str | None,
    key_columns: KeyColumns,
    series: Mapping[str, pl.Series],
) -> _Draft:
    n_rows = len(next(iter(series.values())))
    weights = None if weight is None else series[weight]
    row_keys = key_columns.of(series)
    labelled = np.arange(n_rows) if target is None else np.flatnonzero(target.codes < target.n_codes - 1)
    if target is not None and len(labelled) < n_rows:
        columns = [column.take(labelled) for column in columns]
        target = target.take(labelled)
        weights = None if weights is None else weights[labelled]
        row_keys = None if row_keys is None else row_keys[labelled]
    checked = None if weights is None else checked_weights(weights)
    by_key = {column.key: column for column in columns}
    return _Draft(by_key, target, checked, row_keys, len(labelled), n_rows - len(labelled))


def _outline(draft: _Draft) -> tuple:
    headings = [
        Heading(key, own.value_type, own.n_codes, own.numbers is not None) for key, own in draft.columns.items()
    ]
    extent = None if draft.weights is None else Extent.of(draft.weights)
    return headings, draft.target and Target.of(draft.target, draft.weights), extent, draft.n_rows, draft.n_unlabelled


def _agreed(
    drafts: Partitions[_Draft],
    outlines: Iterable[tuple],
    inputs: Sequence[str],
    weight: str | None,
    task: TaskChoice,
    tasks: Collection[str],
) -> EncodedTable:
    headings, targets, extents, sizes, unlabelled = zip(*outlines, strict=True)
    check_labelled(targets[0] and targets[0].name, sum(sizes), sum(unlabelled))
    weight_scale = WeightScale.fitting(weight, extents) if weight else None
    known = NO_TARGET
    if targets[0] is not None:
        target = Target.merged(targets)
        chosen = task(target) if callable(task) else task
        known = target.column(chosen or implied_task(target, tasks, has_gaps=any(unlabelled)))
    parts, totals = drafts.map_partitions(partial(_finished, target=known, weight_scale=weight_scale))
    sizes, sums = zip(*totals, strict=True)
    weight_scale = weight_scale and weight_scale.of_mean_one(sum(sums), sum(sizes))
    return EncodedTable(parts, sizes, _in_order(headings, inputs), known, (), weight_scale)


def _finished(
    _: int, draft: _Draft, target: Column, weight_scale: WeightScale | None
) -> tuple[EncodedRows, tuple[int, int]]:
    classes = np.zeros(draft.n_rows, np.uint8) if draft.target is None else draft.target.bin_codes(target)
    part = EncodedRows(
        draft.columns, classes, draft.weights, draft.target if target.is_binned else None, draft.row_keys
    )
    if weight_scale is None or draft.weights is None:
        return part, (len(part), len(part))
    weights = weight_scale.fixed(draft.weights[draft.weights > 0])
    part = part if len(weights) == len(part) else part.take(np.flatnonzero(draft.weights))
    return replace(part, weights=weights), (len(part), int(weights.sum()))


def _in_order(of_parts: Iterable[Sequence[Heading]], inputs: Sequence[str]) -> list[Heading]:
    """Partitions may differ in the items of their list columns."""
    items: dict[str, dict[str | None, Heading]] = {name: {} for name in inputs}
    for heading in chain.from_iterable(of_parts):
        name, label = heading.key
        earlier = items[name].get(label)
        items[name][label] = replace(heading, n_codes=heading.n_codes + earlier.n_codes) if earlier else heading
    ordered = []
    for name, found in items.items():
        _check_basket_items(name, len(found))
        labels: Iterable[str | None] = found
        if len(found) > 1:
            labels = values.in_value_order(list(map(str, found)), min(each.value_type for each in found.values()))
        ordered += [found[label] for label in labels]
    return ordered


def _check_basket_items(name: str, n_items: int) -> None:
    if n_items > MAX_BASKET_ITEMS:
        raise RulelodeError(
            f"The lists in {name!r} hold {n_items:,} distinct items, and class rules take at most "
            f"{MAX_BASKET_ITEMS:,}. Remove rare items, or use --ignore."
        )
