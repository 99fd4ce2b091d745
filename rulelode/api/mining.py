"""Mining without a database."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

import polars as pl

from rulelode.api import jobs
from rulelode.api.jobs import Shared
from rulelode.api.mining_job import Mining
from rulelode.api.options import names_of
from rulelode.engine.associations import frames
from rulelode.engine.associations.search import MAX_RESULTS
from rulelode.engine.model.rule_frames import rules_frame
from rulelode.messages import UsageError, suggestion
from rulelode.sql.measures import MEASURES

Names = str | Iterable[object] | None


def mine_itemsets(
    source: Any,
    *,
    basket: Names = None,
    item: str | None = None,
    item_separator: str | None = None,
    layout: str | None = None,
    group_by: str | None = None,
    weight: str | None = None,
    ignore: Names = None,
    categorical: Names = None,
    min_support: float | None = None,
    min_count: int | None = None,
    top_k: int | None = None,
    kind: str = "frequent",
    max_length: int | None = None,
    require: Names = None,
    allow: Names = None,
    bar: Names = None,
    max_results: int = MAX_RESULTS,
    bins: str | None = None,
    n_bins: int = 5,
    cuts: Mapping[str, Sequence[object]] | None = None,
    engine: str = "auto",
    **shared: Unpack[Shared],
) -> pl.DataFrame:
    """The frequent, closed or maximal itemsets. The options are those of `rulelode mine --itemsets`.

    `source` is a file or glob; Polars, pandas, Arrow or NumPy data; a list of lists; or a SciPy sparse matrix.

    >>> mine_itemsets([["tea", "lemon"], ["tea", "lemon", "bun"], ["tea"]], min_count=2, kind="closed").rows()
    [(['tea'], 1, 3, 1.0), (['lemon', 'tea'], 2, 2, 0.6666666666666666)]
    """
    job = Mining.of(
        itemsets=True,
        **{name: value for name, value in locals().items() if name not in ("source", "shared")},
    )
    with jobs.job(shared, engine) as reader:
        found, parts = job.run(source, reader)
        return frames.itemsets_frame(parts, found.catalog, group_by is not None)


def mine_rules(
    source: Any,
    *,
    target: str | None = None,
    basket: Names = None,
    item: str | None = None,
    item_separator: str | None = None,
    layout: str | None = None,
    group_by: str | None = None,
    weight: str | None = None,
    ignore: Names = None,
    categorical: Names = None,
    min_support: float | None = None,
    min_count: int | None = None,
    top_k: int | None = None,
    class_weight: str | None = None,
    support_of: str = "all",
    min_confidence: float = 0.5,
    kind: str = "frequent",
    max_conditions: int | None = None,
    max_consequents: int = 1,
    max_length: int | None = None,
    require: Names = None,
    allow: Names = None,
    bar: Names = None,
    require_antecedent: Names = None,
    allow_antecedent: Names = None,
    bar_antecedent: Names = None,
    require_consequent: Names = None,
    allow_consequent: Names = None,
    bar_consequent: Names = None,
    min_improvement: float | None = None,
    max_p_value: float | None = None,
    correction: str = "holm",
    max_results: int = MAX_RESULTS,
    bins: str | None = None,
    n_bins: int = 5,
    cuts: Mapping[str, Sequence[object]] | None = None,
    engine: str = "auto",
    measures: Names = None,
    predicate: bool = False,
    **shared: Unpack[Shared],
) -> pl.DataFrame:
    """Association rules, or with `target` class rules, best first. The options are those of `rulelode mine`.

    `measures` adds further measures by name, or "all". `predicate=True` adds each antecedent as a SQL condition.

    >>> weather = {"sky": ["sun", "sun", "rain", "rain"], "play": ["yes", "yes", "no", "yes"]}
    >>> mine_rules(weather, target="play", min_count=2).select("antecedent", "consequent", "confidence").rows()
    [(['sky=sun'], ['play=yes'], 1.0)]
    """
    job = Mining.of(
        **{name: value for name, value in locals().items() if name not in ("source", "shared", "measures", "predicate")}
    )
    further = list(MEASURES) if measures == "all" else names_of(measures)
    for name in set(further) - set(MEASURES):
        raise UsageError(f"No measure {name!r}. {suggestion(name, MEASURES, 'Choose from ' + ', '.join(MEASURES))}")
    with jobs.job(shared, engine) as reader:
        if job.is_class_search(source):
            _, summary, rules = job.run_class_search(source, reader)
            return rules_frame(summary, rules, further, predicate)
        found, parts = job.run(source, reader)
        return frames.rules_frame(parts, found.catalog, group_by is not None, further, predicate)
