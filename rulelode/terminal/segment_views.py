"""Segments, as findings."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl
from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table

from rulelode.messages import counted
from rulelode.terminal.grids import plain, share

Row = Mapping[str, Any]


def segment_lists(
    segments: pl.DataFrame, target: str, settings: Mapping[str, Any], are_first: bool
) -> Iterator[RenderableType]:
    """Under a sentence on what they stand out from. If they `are_first` in the run, what they hold together follows."""
    for own, heading, spell in _lists(segments, target, settings):
        last = own[-1]
        yield from (
            "",
            wrapped(f"{heading} is {settings['direction']}, against {spell(last['overall'])} overall:"),
            "",
        )
        yield numbered(own, [_finding(row, spell) for row in own])
        if are_first and last["covered"] is not None:
            whole = (
                f"the total of {target}'s positive values"
                if last["class"] is None
                else f"the rows with {target}={last['class']}"
            )
            rows_of = "group's rows" if settings["group_by"] else "rows"
            rows, covered = share(last["covered_rows"], 0), share(last["covered"], 0)
            yield from ("", wrapped(f"The list has {rows} of the {rows_of}, and covers {covered} of {whole}."))
    if segments.height:
        held_out = f"{share(settings['holdout'], 0)} of the rows that the search never saw"
        how = f"Each was confirmed on {held_out}, which give the 95% interval in brackets."
        new = ' "New" rows are in no segment above.' * bool((segments["new_rows"] < segments["rows"]).any())
        yield wrapped((how if settings["holdout"] else "Nothing was tested, so some may be chance.") + new, "dim")


def _finding(row: Row, spell: Callable[[float | None], str]) -> str:
    text = f"{_level(row, spell)} in {counted(row['rows'], 'row')}"
    if row["new_rows"] < row["rows"]:
        text += f", {row['new_rows']:,} new at {spell(row['new_mean'])}" if row["new_rows"] else ", none new"
    return text if row["covered"] is None else f"{text}; covered {share(row['covered'], 0)}"


def evaluation(result: Mapping[str, Any], target: str, settings: Mapping[str, Any]) -> Iterator[RenderableType]:
    yield f"{result['run']!r} on {counted(result['rows'], 'row')}"
    yield f"{result['held']:,} of {counted(result['segments'], 'segment')} still stand out by more than chance."
    for own, heading, spell in _lists(result["results"], target, settings):
        before, now = (spell(own[0][name]) for name in ("found_overall", "overall"))
        yield from (
            "",
            wrapped(f"{heading} was {settings['direction']}. Overall it was {before}, and is {now or 'unknown'}:"),
            "",
        )
        yield numbered(own, [_again(row, spell) for row in own])


def _again(row: Row, spell: Callable[[float | None], str]) -> str:
    if row["held"] is None:
        return "no row meets it"
    verdict = "held" if row["held"] else "not confirmed"
    return f"{_level(row, spell)} in {counted(row['rows'], 'row')}, was {spell(row['found_mean'])}; {verdict}"


def _lists(
    segments: pl.DataFrame, target: str, settings: Mapping[str, Any]
) -> Iterator[tuple[list[dict[str, Any]], str, Callable[[float | None], str]]]:
    """Each group's and class's rows, with the start of its heading and the way to spell its means."""
    keys = [name for name in ("group_value", "class") if name in segments.columns]
    for own in (frame.to_dicts() for frame in segments.partition_by(keys, maintain_order=True)):
        label, group = own[0]["class"], own[0].get("group_value")
        heading = f"Where {target}" if label is None else f"Where the rate of {target}={label}"
        if settings["group_by"]:
            heading = f"For {settings['group_by']}{' missing' if group is None else f'={group}'}, w{heading[1:]}"
        yield own, heading, _speller(own, is_rate=label is not None)


def _speller(rows: list[dict[str, Any]], is_rate: bool) -> Callable[[float | None], str]:
    """With enough digits to show how far the means lie from the overall one."""
    gaps = [abs(row["mean"] - row["overall"]) for row in rows if row["mean"] is not None]
    gap = max(gaps, default=1) * (100 if is_rate else 1) or 1
    decimals = min(12, max(int(is_rate), 2 - math.floor(math.log10(gap)) - is_rate))
    return lambda value: "" if value is None else share(value, decimals) if is_rate else f"{value:,.{decimals}f}"


def numbered(rows: list[dict[str, Any]], figures: list[str]) -> Table:
    """Each segment's conditions, with its figures beneath."""
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    for row, text in zip(rows, figures, strict=True):
        table.add_row(str(row["rule_id"]), plain(row.get("title") or " AND ".join(row["antecedent"]), "bold"))
        table.add_row("", plain(text))
    return table


def _level(row: Row, spell: Callable[[float | None], str]) -> str:
    interval = "" if row["lower"] is None else f" ({spell(row['lower']).removesuffix('%')} to {spell(row['upper'])})"
    return f"{'mean ' * (row['class'] is None)}{spell(row['mean'])}{interval}"


def wrapped(text: str, style: str = "") -> RenderableType:
    return Padding(plain(text, style), 0, expand=False)
