"""What changed: between two sets of rows, in a model's inputs, and between two models."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl
from rich.console import RenderableType

from rulelode.engine.comparison.verdicts import Comparison
from rulelode.messages import counted
from rulelode.terminal.grids import grid, share, spelt
from rulelode.terminal.segment_views import numbered, wrapped

_SHOWN = 8
_ALIKE = 0.8  # the overlap from which two rules are counted as the same


def headline(summary: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    unit = "rows" if "change" in summary else "baskets"
    sizes = f"{summary['rows_before']:,} {unit} before, {summary['rows_after']:,} after"
    if not summary["target"]:
        return [f"Stored {summary['run']!r}: {sizes}."]
    subject = summary["target"] + ("" if settings["positive"] is None else f"={settings['positive']}")
    if settings["per"]:
        subject = f"{subject} per {settings['per']}"
    else:
        is_rate = settings["measure"] == "mean" and settings["positive"] is not None
        subject = f"The {'rate' if is_rate else settings['measure']} of {subject}"
    level, move = _spellers(summary["changes"], settings)
    change = move(summary["change"]) + _growth(summary, settings, ", {}")
    moved = f"went from {level(summary['before'])} to {level(summary['after'])} ({change})"
    return [f"Stored {summary['run']!r}: {sizes}.", f"{subject} {moved}."]


def changes(frame: pl.DataFrame, settings: Mapping[str, Any]) -> Iterator[RenderableType]:
    rows = frame.to_dicts()
    if not rows:
        return
    level, move = _spellers(rows, settings)
    figures = []
    for row in rows:
        row["title"] = " AND ".join(row["antecedent"]) or ("everything else" if row["rule_id"] > 1 else "all rows")
        sizes = f"{row['rows_before']:,} -> {row['rows_after']:,} {'rows' if row['consequent'] is None else 'baskets'}"
        levels = f"{level(row['before'])} -> {level(row['after'])}" + _growth(row, settings, " ({})")
        text = f"{move(row['contribution'])}: {levels}, in {sizes}"
        if row["consequent"]:
            row["title"] = f"{', '.join(row['antecedent'])} -> {', '.join(row['consequent'])}"
            text += "; lift " + " -> ".join(
                "none" if row[own] is None else f"{row[own]:.2f}" for own in ("lift_before", "lift_after")
            )
        if settings["target"] and settings["measure"] != "sum" and len(rows) > 1:
            text += f"; rate {move(row['rate_effect'])}, mix {move(row['mix_effect'])}"
        figures.append(text)
    yield from ("", numbered(rows, figures))
    if rows[0]["consequent"] is None and len(rows) > 1:
        how = "A row counts in the first segment that it matches, so the parts add up to the change. "
        if settings["measure"] == "sum":
            how += "Each segment grew faster or slower than the rows below it."
        elif settings["target"]:
            how += '"Rate" is a segment\'s own mean moving, and "mix" is more or fewer such rows.'
        yield from ("", wrapped(how, "dim"))


def _growth(row: Mapping[str, Any], settings: Mapping[str, Any], pattern: str) -> str:
    """Sums of different sizes are compared by their growth."""
    has_growth = settings["measure"] == "sum" and row["before"] > 0
    return pattern.format(f"{row['after'] / row['before'] - 1:+z,.0%}") if has_growth else ""


def _spellers(
    rows: list[dict[str, Any]], settings: Mapping[str, Any]
) -> tuple[Callable[[Any], str], Callable[[Any], str]]:
    """For a level and for a move, with digits enough for the largest contribution."""
    is_share = not settings["target"] or (
        settings["positive"] is not None and settings["measure"] != "sum" and not settings["per"]
    )
    largest = max((abs(row["contribution"]) for row in rows), default=1) * (100 if is_share else 1) or 1
    decimals = min(12, max(int(is_share), 2 - is_share - math.floor(math.log10(largest))))

    def level(value: float | None) -> str:
        return "none" if value is None else share(value, decimals) if is_share else f"{value:,.{decimals}f}"

    return level, lambda value: f"{100 * value:+z.{decimals}f} points" if is_share else f"{value:+z,.{decimals}f}"


def monitoring(summary: Mapping[str, Any]) -> Iterator[RenderableType]:
    results, alarms = summary["results"], counted(summary["alarms"], "alarm") if summary["alarms"] else "no alarm"
    yield f"{summary['run']!r} on {counted(summary['rows'], 'row')}: {alarms}."
    metrics = [name for name in ("accuracy", "roc_auc", "rmse", "mae") if summary.get(name) is not None]
    if metrics:
        figures = ", ".join(f"{name} {spelt(summary[name])}" for name in metrics)
        yield f"On the {counted(summary['labelled_rows'], 'row')} with a label: {figures}."
    yield ""
    yield from [_periods(summary, metrics[:2])] if "periods" in summary else _checks(results)
    how = "PSI, the population stability index, is against all of training. An alarm is 0.1 or more, beyond chance."
    yield from ("", wrapped(f"{how} --output FILE keeps every check.", "dim"))


def _periods(summary: Mapping[str, Any], metrics: list[str]) -> RenderableType:
    inputs = summary["results"].filter(kind="input").drop_nulls("psi").sort("alarm", "psi")
    moved_most = {period: f"{name} {psi:.2f}" for period, name, psi in inputs["period", "name", "psi"].rows()}
    lines = []
    for own in summary["periods"]:
        shifts = _psi(own["score_psi"]), moved_most.get(own["period"], "")
        figures = ("" if own.get(name) is None else spelt(own[name]) for name in metrics)
        lines.append([own["period"], f"{own['rows']:,}", *shifts, *figures, own["alarms"]])
    return grid(["period", "rows", "score PSI", "input that moved most", *metrics, "alarms"], lines, (1, 2, 4, 5))


def _checks(results: pl.DataFrame) -> Iterator[RenderableType]:
    """The score, and the inputs and rules that moved most."""
    ordered = results.sort("alarm", "psi", "unseen", descending=True, nulls_last=True, maintain_order=True)
    score, inputs, rules = (ordered.filter(kind=kind) for kind in ("score", "input", "rule"))
    lines = []
    for row in pl.concat([score, inputs[: max(_SHOWN, int(inputs["alarm"].sum()))]]).iter_rows(named=True):
        before = "" if row["trained_missing"] is None else f"{share(row['trained_missing'], 1)} -> "
        missing = before + share(row["missing"], 1) if row["missing"] or row["trained_missing"] else ""
        name = row["name"] + " (no rule uses it)" * (row["used"] is False)
        lines.append([name, _psi(row["psi"]), missing, share(row["unseen"] or None, 1), "ALARM" * row["alarm"]])
    yield grid(["moved most", "PSI", "missing", "unseen", ""], lines, right=(1, 2, 3))
    if (moved := rules.filter("alarm")).height:
        lines = [
            [row["rule_id"], row["name"], f"{share(row['trained_coverage'], 1)} -> {share(row['coverage'], 1)}"]
            for row in moved[:_SHOWN].iter_rows(named=True)
        ]
        yield from ("", f"{counted(moved.height, 'rule')} with an alarm:")
        yield grid(["id", "rule", "share of rows"], lines, (2,))


def _psi(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def differences(result: Comparison) -> Iterator[RenderableType]:
    """Where trained models disagree, and the largest rules that only one has."""
    is_number = result.metric in ("rmse", "mae", "r2")
    spell = spelt if is_number else lambda value: share(value, 1)
    for other, overall in result.disagreement.items():
        matches = result.rule_matches.filter((pl.col("model") == other) | (pl.col("other") == other))
        pair, rows = f"{result.first!r} and {other!r}", result.disagreements.filter(other=other).to_dicts()
        how = f"are {spell(overall)} apart on average" if is_number else f"disagree on {spell(overall)} of the rows"
        yield from ("", wrapped(f"{pair} {how}" + (", and most here:" if rows else ".")))
        if rows:
            yield numbered(
                rows, [f"{spell(own['mean'])} in {counted(own['rows'], 'row')}; {_sides(own)}" for own in rows]
            )
        for (model, against), own in matches.group_by("model", "other", maintain_order=True):
            alone = own.filter(pl.col("overlap") < _ALIKE).sort("rows", descending=True, maintain_order=True)
            twins = f"{own.height - alone.height:,} of the {counted(own.height, 'rule')} of {model!r}"
            twins += f" cover about the same rows as one of {against!r}."
            yield from ("", wrapped(twins + " The largest others:" * bool(alone.height)))
            if alone.height:
                lines = [
                    [row["rule_id"], row["text"], f"{row['rows']:,}", share(row["overlap"], 0)]
                    for row in alone[:3].iter_rows(named=True)
                ]
                yield grid(["id", "rule", "rows", "best overlap"], lines, (2, 3))


def _sides(row: Mapping[str, Any]) -> str:
    return f"{row['model']} says {row['prediction']}, and {row['other']} {row['other_prediction']}"
