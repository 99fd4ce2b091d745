"""A change between two sides of a table, as a few segments and everything else, whose parts add up to it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.changes.choosing import ChangeChooser
from rulelode.engine.changes.measure import Kind, Measure, totals
from rulelode.engine.changes.sides import AFTER, SIDE, telling_apart
from rulelode.engine.data.items import spelling
from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.data.items.values import require_finite
from rulelode.engine.data.row_keys import EXACT_WEIGHT, GROUP, NUMBER, KeyColumns
from rulelode.engine.data.rows.bin_codes import BinnedRows
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.encoding import encode_inputs, encode_table
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.data.rows.targets import TASKS, Target, class_named, rarer_of_two
from rulelode.engine.segments import testing
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.discovery import with_conditions, within_limits
from rulelode.engine.segments.figures import Population
from rulelode.engine.segments.samples import Sample, split
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, UsageError, counted, listing, note
from rulelode.options.changes import ChangeOptions


def explain(table: Table, options: ChangeOptions) -> tuple[dict[str, Any], pl.DataFrame]:
    """The change as a whole, and its rows of `lode.changes`. The table has the column `SIDE`."""
    rows = with_conditions(_encoded(table, options), options.cuts)
    class_id, columns, scale = _class_of(rows, options.positive), rows.summary.vocabulary.columns, rows.weight_scale
    rows.parts = rows.parts.derive(lambda part: _with_numbers(part, class_id, options.per))
    kind: Kind = "share" if not options.target else "sum" if options.measure == "sum" else "ratio"
    everyone = Population(rows.parts.derive(lambda part: _with_denominator(Sample.of(part))), columns, None, scale)
    measure = Measure.of(kind, everyone.parts, scale.as_copies)
    _check(measure, len(rows), options.per)

    conditions = Conditions.of(rows.summary, options, telling_apart(rows)).within_opening_hours()
    searched, held_out = (
        replace(everyone, parts=own.derive(_with_denominator)) for own in split(rows, options.holdout, options.seed)
    )
    chooser = ChangeChooser(conditions, measure, searched, held_out if options.holdout else None, options.top)
    found = within_limits(chooser.segments, options.max_conditions)
    p_values = testing.holm(np.array([p_value for _, p_value in found])).tolist()
    kept = [
        (segment, p if options.holdout else None)
        for (segment, _), p in zip(found, p_values, strict=True)
        if p <= testing.LEVEL
    ]
    if found and not kept:
        note("No kind of row moved apart by more than chance. If the rows are totals, --holdout=0 tests nothing.")
    elif not kept:
        note("No kind of row moved apart from the others.")
    elif kind != "ratio" and any(columns[item.column_id].kind == "weekday" for segment, _ in kept for item in segment):
        note("A weekday's total also moves if one period has more of that day. Whole weeks are fairer to compare.")
    whole = measure.figures(measure.totals)
    summary = {name: whole[name] for name in ("rows_before", "rows_after")}
    summary |= {
        "before": float(whole["before"]),
        "after": float(whole["after"]),
        "change": float(whole["after"] - whole["before"]),
    }
    summary |= {"positive": None if class_id is None else rows.summary.vocabulary.classes[class_id]}
    frame = pl.DataFrame(list(_changes(everyone, measure, kept)), schema_overrides=_TYPES)
    return summary, frame.with_row_index("rule_id", 1).cast({"rule_id": pl.Int64}).fill_nan(None)


_TYPES: dict[str, Any] = {"antecedent": pl.List(pl.String), "p_value": pl.Float64}


def _encoded(table: Table, options: ChangeOptions) -> EncodedTable:
    per = options.per and table.find(options.per)
    aside = [*table.find_all(options.ignore), SIDE, *filter(None, [per])]
    categorical = table.find_all(options.categorical)
    weight = table.find(options.weight) if options.weight else table.default_weight
    keys = KeyColumns(group=SIDE, number=per, exact_weight=weight)
    if not options.target:
        inputs = [name for name in table.column_names if name not in (*aside, weight)]
        return encode_inputs(table, inputs, categorical, weight, key_columns=keys)

    def task_of(target: Target) -> str:
        return TASKS[target.is_number and options.positive is None]

    return encode_table(table, options.target, aside, categorical, task_of, TASKS, weight, keys)


def _class_of(rows: Rows, positive: object) -> int | None:
    target, classes = rows.summary.vocabulary.target, rows.items.class_names
    if target.is_binned or not classes:
        return None
    if positive is not None or (target.value_type == "boolean" and "true" in classes):
        return class_named(target, True if positive is None else positive, "--positive")
    if len(classes) > 2:
        raise UsageError(f"{target.name!r} has the classes {listing(classes)}. Name one with --positive.")
    return rarer_of_two(rows.summary.class_counts) if len(classes) == 2 else 0


def _with_numbers(part: BinnedRows, class_id: int | None, per_name: str | None) -> BinnedRows:
    """Each row's numerator, denominator, side and exact weight."""
    assert part.row_keys is not None
    values = part.classes == class_id if part.numbers is None else part.numbers
    per = part.row_keys[NUMBER].to_numpy() if per_name else np.ones(len(part))
    require_finite(per_name or "", per)
    weights = part.row_keys[EXACT_WEIGHT].to_numpy() if EXACT_WEIGHT in part.row_keys.columns else np.ones(len(part))
    numbers = np.column_stack([values, per, (part.row_keys[GROUP] == AFTER).to_numpy(), weights])
    return replace(part, numbers=numbers, row_keys=None)


def _with_denominator(sample: Sample) -> Sample:
    assert sample.binned.numbers is not None
    return sample.at(sample.rows[~np.isnan(sample.binned.numbers[sample.rows, 1])])


def _check(measure: Measure, n_rows: int, per: str | None) -> None:
    if n_lacking := n_rows - int(measure.totals[:, 0].sum()):
        note(f"Left out {counted(n_lacking, 'row')} where {per!r} is missing.")
    for side, (n_own, _, denominator) in zip(("before", "after"), measure.totals, strict=True):
        if not n_own:
            raise RulelodeError(f"There are no rows to measure {side} the change. Check the sources, or --split.")
        if denominator <= 0:
            raise RulelodeError(
                f"The sum of {per!r} is not above 0 {side} the change, so there is no ratio. Check --per."
            )


def _changes(
    left: Population, measure: Measure, kept: list[tuple[list[Item], float | None]]
) -> Iterator[dict[str, Any]]:
    """The first match takes a row, so each predicate leaves out the rows of those before it."""
    others: list[str] = []
    for segment, p_value in [*kept, ([], None)]:
        entries: list[tuple[Column, Item]] = [(left.columns[item.column_id], item) for item in segment]
        own = [spelling.condition(*entry) for entry in entries]
        described = {"antecedent": [spelling.label(*entry) for entry in entries]}
        figures = measure.figures(left.within(segment).parts.total(totals))
        yield {**described, **figures, "p_value": p_value, "predicate": " AND ".join([*own, *others]) or "true"}
        others.append(f"({' AND '.join(own)}) IS NOT TRUE")
        left = left.outside(segment)
