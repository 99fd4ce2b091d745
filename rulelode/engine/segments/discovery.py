"""From a table to its confirmed segments: bin, split, choose, test and measure."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from rulelode.engine.data.dataset import Origin
from rulelode.engine.data.items.bins import given_cuts
from rulelode.engine.data.row_keys import KeyColumns
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.encoding import encode_table
from rulelode.engine.data.rows.histograms import Histogram
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.data.rows.targets import TASKS, class_named, rarer_of_two
from rulelode.engine.data.weights import WeightScale
from rulelode.engine.learners import screening
from rulelode.engine.runtime.threads import Result
from rulelode.engine.segments import testing
from rulelode.engine.segments.choosing import Chooser
from rulelode.engine.segments.conditions import Conditions
from rulelode.engine.segments.figures import Population, sign_of
from rulelode.engine.segments.findings import Finding, corrected, lists_of
from rulelode.engine.segments.samples import Sample, split
from rulelode.engine.segments.search import TooWide
from rulelode.engine.sources.table import Table
from rulelode.messages import RulelodeError, UsageError, listing, note
from rulelode.options.groups import Binning
from rulelode.options.segments import SegmentOptions

_DEFAULT_CONDITIONS = 3
_QUICK_TRIPLES, _MOST_TRIPLES = 150_000_000, 20_000_000_000  # seconds, and up to an hour
_FEW_ROWS, _FEW_BINS, _BINS = 2_000, 11, 16
_LEAST_IDS = 20
_LIKE_AN_ID = re.compile(r"(^|[\W_])(?i:id|key)$|[a-z]I[Dd]$")


def binned(table: Table, options: SegmentOptions) -> Rows:
    """The group is a column too, so that a stored segment can be found again within it."""
    if table.is_remote:
        raise UsageError("Segments are found on one machine, not on Spark. Pass a file or a local frame.")
    group = options.group_by
    ignore = [name for name in table.find_all(options.ignore) if name != group]
    task = "classification" if options.positive is not None else options.task
    categorical = [*options.categorical, *filter(None, [group])]
    encoded = encode_table(
        table, options.target, ignore, categorical, task, TASKS, options.weight, KeyColumns(group=group)
    )
    rows = with_conditions(encoded, options.cuts)
    rows.origin = Origin(table.name, bool(group))
    screening.note_giveaways(rows.summary, left_out=[group or ""])
    return rows


def with_conditions(table: EncodedTable, cuts: Any) -> Rows:
    """Binned for conditions that people would write, with no ids, and with each date's calendar."""
    binning = Binning(bins="round", n_bins=_FEW_BINS if len(table) < _FEW_ROWS else _BINS, cuts=cuts)
    if given_cuts(binning, table.target.name) is not None:
        raise UsageError(f"--cuts is for the inputs, and {table.target.name!r} is the target, which is taken as it is.")
    table = table.with_calendar()
    histograms = _without_serial_numbers(screening.without_ids(table), table, binning)
    return Rows.binned(table, binning, screening.with_codes_as_categories(histograms, binning, most=2))


def _without_serial_numbers(
    histograms: Iterable[Histogram], table: EncodedTable, binning: Binning
) -> Iterator[Histogram]:
    """Whole numbers are ids if their name ends in id, or if they all differ and nearly run without a gap."""
    names = []
    for own in histograms:
        if own.kind == "number" and own.n_present >= _LEAST_IDS and given_cuts(binning, own.name) is None:
            low, high = own.occurring()[0][[0, -1]]
            is_serial = own.value_type == "integer" and own.n_present == len(table) > (high - low) / 2
            if is_serial or (_LIKE_AN_ID.search(own.name) and low % 1 == high % 1 == 0):
                names.append(own.name)
                continue
        yield own
    if names:
        note(f"Left out {listing(names)}: whole numbers that look like ids. --cuts or --categorical keeps a column.")


def find(rows: Rows, options: SegmentOptions) -> list[Finding]:
    """By group, then class, then in the order found."""
    group_id = group_column(rows, options.group_by)
    conditions = Conditions.of(rows.summary, options, left_out=[] if group_id is None else [group_id])
    if len(options.require) > (options.max_conditions or _DEFAULT_CONDITIONS):
        raise UsageError(f"--require names {len(options.require)} conditions. Raise --max-conditions to that.")
    findings = within_limits(partial(_chosen, rows, conditions, options), options.max_conditions)
    n_found = len(findings)
    if options.holdout:
        findings = [own for own in corrected(findings) if own.figures["p_value"] <= testing.LEVEL]
    measured = _measured(rows, group_id, findings)
    # The search sees only some of the rows, so all of them may fall short of the support.
    if len(findings := [own for own in measured if _has_support(own, options, rows.weight_scale)]) < len(measured):
        measured = _measured(rows, group_id, findings)
    if not findings and n_found:
        note("No segment held up in the held-out rows, so chance could explain them. --holdout=0 lists them untested.")
    elif not findings:
        note(
            "No condition sets any rows apart. Check that there are enough rows and inputs, and that the target varies."
        )
    elif group_id is not None:
        group = rows.summary.vocabulary.columns[group_id]
        labels = {*group.categories, *[None] * group.has_missing} - {own.group for own in findings}
        if lacking := sorted("(missing)" if label is None else label for label in labels):
            note(f"Found no segment where {group.name!r} is {listing(lacking)}.")
    return measured


def _measured(rows: Rows, group_id: int | None, findings: list[Finding]) -> list[Finding]:
    return [
        replace(own, figures=own.figures | figures)
        for population, same in lists_of(rows, group_id, findings)
        for own, figures in zip(same, population.figures([own.items for own in same]), strict=True)
    ]


def _has_support(finding: Finding, options: SegmentOptions, scale: WeightScale) -> bool:
    if options.min_count:
        return bool(round(finding.figures["weight"] * scale.scale) >= scale.least(options.min_count))
    return bool(finding.figures["support"] >= scale.eased(options.min_support or 0))


def group_column(rows: Rows, name: str | None) -> int | None:
    names = [column.name for column in rows.summary.vocabulary.columns]
    return None if name is None else names.index(name)


def within_limits(search: Callable[[int, int], Iterable[Result]], given: int | None) -> list[Result]:
    """`search` takes the most conditions, and the most combinations of three. The user may have `given` the first."""
    try:
        return list(search(given or _DEFAULT_CONDITIONS, _MOST_TRIPLES if given else _QUICK_TRIPLES))
    except TooWide:
        if given:
            raise RulelodeError(
                f"Three of these columns make over {_MOST_TRIPLES:,} combinations of values. "
                "Set --max-conditions=2, raise --min-support, or --ignore columns."
            ) from None
    note("The table is very wide, so segments have at most 2 conditions. --max-conditions=3 takes longer.")
    return list(search(2, 0))


def _chosen(
    rows: Rows, conditions: Conditions, options: SegmentOptions, max_conditions: int, most_triples: int
) -> Iterator[Finding]:
    columns, class_ids = rows.summary.vocabulary.columns, _classes(rows, options.positive)
    for group, own in rows.groups():
        searched, held_out = (
            split(own, options.holdout, options.seed) if options.holdout else (own.parts.derive(Sample.of), None)
        )
        for class_id in class_ids:
            population = Population(searched, columns, class_id, rows.weight_scale)
            chosen = list(Chooser(options, conditions, population).segments(max_conditions, most_triples))
            segments, tests = [segment for segment, _ in chosen], [dict[str, Any]()] * len(chosen)
            if held_out is not None:
                tests = replace(population, parts=held_out).tests(
                    segments, sign_of(options.direction), not options.overlap
                )
            for (segment, quality), test in zip(chosen, tests, strict=True):
                yield Finding(segment, class_id, group, {"quality": quality, **test})


def _classes(rows: Rows, positive: object) -> list[int | None]:
    target, counts = rows.summary.vocabulary.target, rows.summary.class_counts
    if target.is_binned:
        return [None]
    if positive is not None:
        return [class_named(target, positive, "--positive")]
    return [rarer_of_two(counts)] if len(counts) == 2 else list(range(len(counts)))
