"""What to tell a user whose thresholds find nothing, or too much."""

import math
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from rulelode.engine.data.rows.rows import Rows, Summary
from rulelode.engine.mining import top_k
from rulelode.engine.mining.constraints import CONSTRAINTS
from rulelode.engine.mining.group_search import GroupSearch
from rulelode.engine.mining.thresholds import TooManyResults
from rulelode.messages import RulelodeError
from rulelode.options.mining import MiningOptions

_MOST_PAIRS = 200_000_000  # beyond which looking for a threshold is not quick
_FILTERS = ["itemsets", "top_k", "max_length", "max_p_value", "group_by", *CONSTRAINTS]


def too_many(
    options: MiningOptions, error: TooManyResults, group: GroupSearch, min_count: int, limit: int
) -> RulelodeError:
    remedies = f"{'Lower' if options.max_length else 'Set'} --max-length"
    remedies += f"{', use --kind=closed' * (options.kind == 'frequent')}, or raise --max-results."
    many = f"{options.max_results:,} {error.what}"
    if options.top_k is not None:
        remedies = f"Give --min-support. Otherwise: {remedies}" if options.is_by_strength else remedies
        return TooManyResults(error.what, f"Finding the top {options.top_k:,} takes more than {many}. {remedies}")
    if error.has_remedy and not options.group_by:
        return error
    fitting = top_k.fitting_count(group.attempt, min_count, group.highest, limit)
    unit = group.dataset.weight_scale.unit
    count = f"--min-count={math.ceil(fitting[0] / unit)} gives {fitting[1]:,}. Otherwise: " if fitting else ""
    return RulelodeError(f"More than {many} meet the support. {count}{remedies}")


def looser(options: MiningOptions, groups: Iterable[GroupSearch]) -> str:
    """A threshold that finds something, where looking for one is quick."""
    best, unit, longest = 0, 1.0, 0
    is_filtered = options.kind != "frequent" or options.min_improvement is not None
    is_filtered |= any(getattr(options, name) for name in _FILTERS)
    for group in groups:
        if isinstance(group.dataset, Rows) and not is_filtered:
            return _for_one_condition(group.dataset.summary, options.least_confidence)
        baskets = group.dataset.as_baskets()
        longest, unit = max(longest, baskets.longest), baskets.weight_scale.unit
        if baskets.n_lines * baskets.longest > _MOST_PAIRS:
            return "Lower --min-support or --min-count."
        if options.top_k is None and options.max_p_value is None and group.highest > best:
            with suppress(TooManyResults):
                results = top_k.commonest(group.attempt, 1, 1, group.highest, 100_000)
                best = max([best, *(int(result.counts.max(initial=0)) for result in results)])
    if best := int(best / unit):
        return f"--min-count={best} would find some."
    if longest < 2 and not options.itemsets:
        return "No basket has two items, and a rule needs two. Check --basket, --item and --layout."
    if options.max_p_value is not None:
        return "Either none is frequent and confident enough, or chance could explain all that are."
    if not options.itemsets and not options.least_confidence:
        return "No condition makes any consequent likelier. Check the constraints, and that the target varies."
    return "Loosen the constraints." if options.itemsets else "Lower --min-confidence, or loosen the filters."


def _for_one_condition(summary: Summary, min_confidence: float) -> str:
    """Thresholds that some class rule meets."""
    counts = summary.item_counts
    if not counts.any():
        return "No input column has any items."
    confidence = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    counts = np.maximum(counts / summary.weight_scale.unit, 1).astype(np.int64)
    if confidence.max() >= min_confidence:
        return f"--min-count={counts[confidence >= min_confidence].max()} would find some."
    reachable = math.floor(confidence.max() * 1000) / 1000
    return f"--min-count={counts[confidence >= reachable].max()} --min-confidence={reachable} would find some."
