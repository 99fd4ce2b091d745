"""Mined rules or itemsets in new baskets: which of them held."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.counting.counter import Counter
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.mining.results import count_columns, with_measures
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.model.mined_run import MinedRun
from rulelode.engine.runtime.arrays import from_lists
from rulelode.messages import counted, progress
from rulelode.sql.measures import COUNTS, WEIGHTS

_KEPT_LIFT = 0.9


def recount(run: MinedRun, found: Dataset) -> dict[str, Any]:
    """A summary, whose `results` have each rule or itemset as mined and in these baskets.

    A rule held if it still meets the run's confidence or, chosen by strength with none, has a lift above 1. It is NULL
    if its antecedent never occurs. An itemset held if it still meets the run's support.
    """
    results = run.results
    progress(f"Counting {results.height:,} {run.facts['kind']} in {counted(len(found), 'basket')}")
    frame = (_itemsets_again if run.facts["kind"] == "itemsets" else _rules_again)(run, found)
    held = frame["held"]
    return {
        "rows": len(found),
        "unit": "row" if run.summary else "basket",
        run.facts["kind"]: frame.height,
        "measure": _measure_of(run),
        **{"held": int(held.sum()), "failed": int((~held).sum()), "untested": held.null_count()},
        **(_of_lifts(frame, run) if run.facts["kind"] == "rules" else {}),
        "results": frame.with_columns(results["group_value"]) if found.origin.is_grouped else frame,
    }


def _itemsets_again(run: MinedRun, found: Dataset) -> pl.DataFrame:
    results = run.results
    settings = run.facts["settings"]
    sets = from_lists(run.results["item_ids"])
    counts = np.zeros(results.height, np.int64)
    supports = np.full(results.height, np.nan)
    for rows, dataset in _by_group(run, found):
        counts[rows] = Counter(dataset.unweighted()).sets(sets[rows])
        supports[rows] = (Counter(dataset).sets(sets[rows]) if dataset.is_weighted else counts[rows]) / dataset.total
    then = results.select(pl.coalesce("weight", "count") / pl.coalesce("total_weight", "n_rows")).to_series()
    least = settings["min_support"] or pl.lit(then).min().over(results["group_value"])  # as top-k found it
    if settings["min_count"] and not results["weight"].count():
        least = pl.Series(settings["min_count"] / results["n_rows"].to_numpy())
    columns: dict[str, Any] = {
        "items": run.labelled(sets),
        "mined_support": then,
        "count": counts,
        "support": pl.Series(supports).fill_nan(None),
    }
    return results.select("itemset_id", **columns).with_columns(held=pl.col("support") >= least)


def _rules_again(run: MinedRun, found: Dataset) -> pl.DataFrame:
    left, right = (from_lists(run.results[f"{side}_ids"]) for side in ("antecedent", "consequent"))
    counts: dict[str, np.ndarray] = {name: np.zeros(len(left), np.int64) for name in COUNTS}
    counts |= {name: np.zeros(len(left)) for name in WEIGHTS if found.is_weighted}
    for rows, dataset in _by_group(run, found):
        unknown = np.zeros(len(rows), np.int64)
        rules = RuleSet(Side.of(left[rows], unknown), Side.of(right[rows], unknown), unknown, 0)
        rules = rules.recounted(Counter(dataset))
        rules = rules.with_rows(Counter(dataset.unweighted())) if dataset.is_weighted else rules
        for name, figures in count_columns(rules).items():
            counts[name][rows] = figures
    frame = run.results.select("rule_id", antecedent=run.labelled(left), consequent=run.labelled(right))
    frame = frame.hstack(run.measures().select(pl.all().name.prefix("mined_")))
    frame = frame.hstack(with_measures(pl.DataFrame(counts), ()).fill_nan(None))
    least, is_tested = run.facts["settings"]["min_confidence"], pl.when(pl.col("antecedent_count") > 0)
    is_held = (
        pl.col("confidence") >= least
        if _measure_of(run) == "confidence"
        else is_tested.then(pl.col("lift").fill_null(0) > 1)
    )
    kept = is_tested.then(pl.col("lift").fill_null(0) >= _KEPT_LIFT * pl.col("mined_lift"))
    return frame.with_columns(held=is_held, lift_held=kept)


def _of_lifts(frame: pl.DataFrame, run: MinedRun) -> dict[str, Any]:
    """With each class's share of the rows, by which its rules' confidence rises and falls."""
    summary: dict[str, Any] = {"lift_held": int(frame["lift_held"].sum())}
    if not run.items.class_names or run.facts["settings"]["group_by"]:
        return summary
    rates = frame.group_by(pl.col("consequent").list.first().cast(pl.String)).agg(
        mined=(pl.col("mined_confidence") / pl.col("mined_lift")).fill_nan(None).mean(),
        now=(pl.col("confidence") / pl.col("lift")).fill_nan(None).mean(),
    )
    return summary | {"base_rates": rates.drop_nulls().sort("consequent").to_dicts()}


def _measure_of(run: MinedRun) -> str:
    settings = run.facts["settings"]
    if run.facts["kind"] == "itemsets":
        return "support"
    return (
        "lift" if settings.get("rank_by") in ("leverage", "lift") and not settings["min_confidence"] else "confidence"
    )


def _by_group(run: MinedRun, found: Dataset) -> Iterator[tuple[np.ndarray, Dataset]]:
    """The results of each group, with its baskets."""
    return ((run.by_group[group], own) for group, own in found.groups() if group in run.by_group)
