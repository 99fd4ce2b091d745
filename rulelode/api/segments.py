"""Finding segments, with or without a database."""

import polars as pl

from rulelode.api.jobs import job
from rulelode.api.keywords import function_of
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.segments.results import Segments
from rulelode.engine.sources.reader import Reader
from rulelode.options.commands import FindSegments


@function_of(FindSegments)
def find_segments(arguments: FindSegments) -> pl.DataFrame:
    """Where a class's rate or a number's mean stands out: a few conjunctions, each confirmed on held-out rows.

    >>> calls = {"plan": ["basic", "plus"] * 100, "left": ["yes", "no", "no", "no"] * 50}
    >>> find_segments(calls, target="left").select("antecedent", "rows", "mean", "overall").rows()
    [(['plan=basic'], 100, 0.5, 0.25)]
    """
    with job(arguments) as reader:
        rows, segments = discover(arguments, reader)
        return segments.frame(rows.is_weighted, rows.origin.is_grouped)


def discover(arguments: FindSegments, reader: Reader) -> tuple[Rows, Segments]:
    """It spells `group_by` in the arguments as the source does."""
    from rulelode.engine.segments import discovery

    table = reader.open(arguments.source)
    arguments.group_by = arguments.group_by and table.find(arguments.group_by)
    rows = discovery.binned(table, arguments)
    group_id = discovery.group_column(rows, arguments.group_by)
    return rows, Segments.of(rows.summary.vocabulary, discovery.find(rows, arguments), group_id)
