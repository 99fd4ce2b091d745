"""Mining without a database."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from rulelode.api.options import given
from rulelode.engine.items.bins import Binning
from rulelode.engine.mining.miner import mine_class_rules
from rulelode.engine.mining.rules import Rules
from rulelode.engine.mining.search import Search
from rulelode.engine.model.rule_frames import rules_frame
from rulelode.engine.rows.encoding import encode_table, names_of
from rulelode.engine.rows.rows import Rows, Summary
from rulelode.engine.sources.opening import open_source
from rulelode.engine.sources.table import Table
from rulelode.engine.threads import thread_limit
from rulelode.messages import UsageError, note, require_whole

MAX_RESULTS = 10_000_000


def mine_rules(
    source: Any,
    *,
    target: str | None = None,
    ignore: str | Iterable[str] | None = None,
    categorical: str | Iterable[str] | None = None,
    min_support: float | None = None,
    min_count: int | None = None,
    support_of: str = "all",
    min_confidence: float = 0.5,
    max_conditions: int | None = None,
    max_results: int = MAX_RESULTS,
    bins: str = "mdl",
    n_bins: int = 5,
    cuts: Mapping[str, Sequence[object]] | None = None,
    engine: str = "auto",
    threads: int | None = None,
    predicate: bool = False,
) -> pl.DataFrame:
    """Every rule that predicts `target` and meets the thresholds, best first.

    `source` is a file, a glob, or Polars, pandas, Arrow or NumPy data. The options are those of `rulelode mine`;
    `predicate=True` adds each antecedent as a SQL condition.

    >>> weather = {"sky": ["sun", "sun", "rain", "rain"], "play": ["yes", "yes", "no", "yes"]}
    >>> mine_rules(weather, target="play", min_count=2).select("antecedent", "consequent", "confidence").rows()
    [(['sky=sun'], ['play=yes'], 1.0)]
    """
    job = ClassMining.of(
        target=target,
        ignore=ignore,
        categorical=categorical,
        min_support=min_support,
        min_count=min_count,
        support_of=support_of,
        min_confidence=min_confidence,
        max_conditions=max_conditions,
        max_results=max_results,
        bins=bins,
        n_bins=n_bins,
        cuts=cuts,
        engine=engine,
    )
    with thread_limit(threads):
        return rules_frame(*job.run(open_source(source)), predicate)


@dataclass(frozen=True, kw_only=True)
class ClassMining(Binning, Search):
    """One search for class rules, as `mine_rules` and `Database.mine` both run it."""

    target: str | None = None
    ignore: str | Iterable[str] | None = None
    categorical: str | Iterable[str] | None = None
    max_results: int = MAX_RESULTS

    def __post_init__(self) -> None:
        Binning.__post_init__(self)
        Search.__post_init__(self)
        require_whole("max_results", self.max_results)

    @classmethod
    def of(cls, **options: Any) -> "ClassMining":
        options = given(options)
        if not {"min_support", "min_count"} & options.keys():
            raise UsageError("Say how common a rule must be, with --min-support (such as 0.01) or --min-count.")
        return cls(**{**options, **{key: names_of(options.get(key)) for key in ("ignore", "categorical")}})

    def settings(self) -> dict[str, Any]:
        return asdict(self)

    def run(self, table: Table, statements: list[str] | None = None) -> tuple[Summary, Rules]:
        rows = Rows.binned(encode_table(table, self.target, names_of(self.ignore), names_of(self.categorical)), self)
        rules = mine_class_rules(rows, self, max_results=self.max_results, statements=statements)
        if not len(rules):
            note(f"No rule meets the thresholds. {self._looser(rows.summary)}")
        return rows.summary, rules

    def _looser(self, summary: Summary) -> str:
        """Thresholds that a rule with one condition meets."""
        counts = summary.item_counts
        if not counts.any():
            return "No input column has any items."
        confidence = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        if confidence.max() >= self.min_confidence:
            return f"--min-count {counts[confidence >= self.min_confidence].max()} would find some."
        reachable = math.floor(confidence.max() * 1000) / 1000
        return f"--min-count {counts[confidence >= reachable].max()} --min-confidence {reachable} would find some."
