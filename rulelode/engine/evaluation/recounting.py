"""Mined rules or itemsets in new baskets: which of them held."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.counting.walk import count_itemsets
from rulelode.engine.data.baskets.partitioned import AnyBaskets
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.mining.counts import Denominator, count_rules
from rulelode.engine.model.mined_run import MinedRun
from rulelode.engine.model.rule_frames import with_measures
from rulelode.engine.runtime.arrays import from_lists
from rulelode.messages import counted, progress
from rulelode.sql.measures import COUNTS, WEIGHTS


def recount(run: MinedRun, found: Transactions) -> dict[str, Any]:
    """A summary, whose `results` have each rule or itemset as mined and in these baskets.

    A rule held if it still meets the run's confidence, and is NULL if its antecedent never occurs. An itemset held
    if it still meets the run's support.
    """
    results = run.results
    progress(f"Counting {results.height:,} {run.facts['kind']} in {counted(len(found.baskets), 'basket')}")
    frame = (_itemsets_again if run.facts["kind"] == "itemsets" else _rules_again)(run, found)
    held = frame["held"]
    return {
        "rows": len(found.baskets),
        "unit": "row" if run.summary else "basket",
        run.facts["kind"]: frame.height,
        **{"held": int(held.sum()), "failed": int((~held).sum()), "untested": held.null_count()},
        "results": frame.with_columns(results["group_value"]) if found.is_grouped else frame,
    }


def _itemsets_again(run: MinedRun, found: Transactions) -> pl.DataFrame:
    results = run.results
    settings = run.facts["settings"]
    sets = from_lists(run.results["item_ids"])
    counts = np.zeros(results.height, np.int64)
    supports = np.full(results.height, np.nan)
    for rows, baskets in _by_group(run, found):
        counts[rows] = count_itemsets(baskets.unweighted(), sets[rows])
        supports[rows] = (
            counts[rows] if not baskets.is_weighted else count_itemsets(baskets, sets[rows])
        ) / baskets.total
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


def _rules_again(run: MinedRun, found: Transactions) -> pl.DataFrame:
    left, right = (from_lists(run.results[f"{side}_ids"]) for side in ("antecedent", "consequent"))
    counts: dict[str, np.ndarray] = {name: np.zeros(len(left), np.int64) for name in COUNTS}
    counts |= {name: np.zeros(len(left)) for name in WEIGHTS if found.baskets.is_weighted}
    for rows, baskets in _by_group(run, found):
        sides = left[rows], right[rows]
        in_rows = count_rules(baskets.unweighted(), *sides) if baskets.is_weighted else None
        for name, figures in Denominator.of(baskets).rule_columns(count_rules(baskets, *sides), in_rows).items():
            counts[name][rows] = figures
    frame = run.results.select("rule_id", antecedent=run.labelled(left), consequent=run.labelled(right))
    frame = frame.hstack(run.measures().select(pl.all().name.prefix("mined_")))
    frame = frame.hstack(with_measures(pl.DataFrame(counts), ()).fill_nan(None))
    return frame.with_columns(held=pl.col("confidence") >= run.facts["settings"]["min_confidence"])


def _by_group(run: MinedRun, found: Transactions) -> Iterator[tuple[np.ndarray, AnyBaskets]]:
    """The results of each group, with its baskets."""
    return ((run.by_group[group], baskets) for group, baskets in found.by_group() if group in run.by_group)
