"""One mining job, as the functions and `Database.mine` all run it."""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from rulelode.api.learners import note_idle_n_bins
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items.basket_items import Catalog
from rulelode.engine.data.reading import TransactionReader
from rulelode.engine.data.rows.class_weights import with_class_weights
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.encoding import encode_table
from rulelode.engine.data.rows.many_values import may_have_many, without_rare
from rulelode.engine.data.rows.rows import Rows, Summary
from rulelode.engine.data.weights import UNWEIGHTED
from rulelode.engine.mining.class_rules import mine_class_rules
from rulelode.engine.mining.constraints import CONSTRAINTS
from rulelode.engine.mining.counts import Part
from rulelode.engine.mining.row_counts import with_row_counts
from rulelode.engine.mining.rule_set import Rules
from rulelode.engine.mining.searching import DEFAULT_TOP_K, AssociationSearch
from rulelode.engine.mining.stored import run_tables
from rulelode.engine.mining.thresholds import min_counts
from rulelode.engine.model import tables
from rulelode.engine.runtime.engine_choice import Counting
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.sources.reader import Reader
from rulelode.engine.store.runs import RunTables
from rulelode.messages import UsageError, flag, note
from rulelode.options.commands import MineItemsets, MineRules
from rulelode.options.declaring import declared, values_of
from rulelode.options.groups import BinMethod, Binning
from rulelode.options.mining import ItemsetOptions

_BEYOND_CLASS_SEARCH = ["top_k", "max_length", "min_improvement", "max_p_value", "group_by", "basket", *CONSTRAINTS]


class Mining(AssociationSearch, TransactionReader):
    @classmethod
    def of(cls, arguments: MineItemsets | MineRules, itemsets: bool) -> "Mining":
        given: dict[str, Any] = {name: getattr(arguments, name) for name in declared(cls) if name in arguments.given}
        for_rules = given.keys() - declared(ItemsetOptions).keys() - {"itemsets", "support_of", "correction"}
        if itemsets and for_rules:
            raise UsageError(f"{flag(min(for_rules))} is for rules. Leave it out, or leave out --itemsets=True.")
        job = cls(**{**given, "itemsets": itemsets})
        if job.correction != cls.correction and job.max_p_value is None:
            note("--correction had no effect: it is for --max-p-value.")
        if not {"min_support", "min_count", "top_k"} & given.keys():
            job.top_k = min(DEFAULT_TOP_K, job.max_results)
            what = "itemsets" if itemsets else "rules that meet the confidence"
            note(f"No support was given, so these are the {job.top_k:,} most frequent {what}. See --top-k.")
        return job

    def as_run(
        self, source: Any, reader: Reader, counting: Counting
    ) -> tuple[dict[str, Any], dict[str, Any], RunTables]:
        """Its facts, settings and stored tables."""
        if self.is_class_search(source):
            name, summary, rules = self.run_class_search(source, reader, counting)
            facts = {"kind": "rules", **tables.summary_facts(name, summary), "n_rules": len(rules)}
            return facts, self._settings(Catalog("table")), tables.rule_tables(summary, rules)
        found, parts = self.run(source, reader, counting)
        kind = "itemsets" if self.itemsets else "rules"
        table = found.catalog.summary
        facts = {"kind": kind, "source": found.name, "target": None, "n_rows": len(found.baskets)}
        facts |= tables.summary_facts(found.name, table) if table and table.vocabulary.class_items else {}
        facts[f"n_{kind}"] = sum(len(part.results) for part in parts)
        return facts, self._settings(found.catalog), run_tables(found, parts, self.itemsets)

    def is_class_search(self, source: Any) -> bool:
        """Plain class rules have a search of their own, which counts every class at once."""
        has_target = self.target or (isinstance(source, str | os.PathLike) and os.fspath(source).endswith(".num"))
        is_plain = self.kind == "frequent" and not (
            self.itemsets or self.item or self.item_separator or self.layout == "baskets"
        )
        return bool(
            has_target and is_plain and all(getattr(self, name) in (None, (), []) for name in _BEYOND_CLASS_SEARCH)
        )

    def run(self, source: Any, reader: Reader, counting: Counting) -> tuple[Transactions, Partitions[Part]]:
        found = self.read(
            source,
            reader,
            self._binning("mdl" if self.target else "quantile"),
            every_id_used=reader.store is not None or any(getattr(self, name) for name in CONSTRAINTS),
        )
        has_classes = found.catalog.summary is not None and found.catalog.summary.vocabulary.class_items
        if self.support_of == "class" and (self.itemsets or not has_classes):
            raise UsageError("--support-of=class is for rules with a --target.")
        if found.catalog.summary is None and (idle := [flag(name) for name in ("bins", "cuts") if getattr(self, name)]):
            note(f"{' and '.join(idle)} had no effect: {found.name} was read as baskets. --layout=table has bins.")
        return found, self.search(found, counting)

    def run_class_search(self, source: Any, reader: Reader, counting: Counting) -> tuple[str, Summary, Rules]:
        table = reader.open(source)
        encoded = encode_table(table, self.target, self.ignore, self.categorical, weight=self.weight)
        encoded = replace(encoded, counting=counting)
        rows = self._binned(with_class_weights(encoded, self.class_weight), self._binning("mdl"))
        rules = mine_class_rules(rows, self, max_results=self.max_results)
        if not len(rules):
            note(f"No rule meets the thresholds. {self._looser_for_classes(rows.summary)}")
        return table.name, *with_row_counts(rows.table, rows.summary, rules)

    def _settings(self, catalog: Catalog) -> dict[str, Any]:
        basket = self.basket[0] if len(self.basket) == 1 else self.basket or None
        item = catalog.columns[0] if self.item_separator else self.item
        return values_of(self) | {"layout": catalog.layout, "basket": basket, "item": item}

    def _binned(self, table: EncodedTable, bins: Binning) -> Rows:
        if any(map(may_have_many, table.headings)):
            named = [label for name in CONSTRAINTS for label in getattr(self, name)]
            table = without_rare(table, self._least_count(table), named)
        return Rows.binned(table, bins)

    def _least_count(self, table: EncodedTable) -> int | None:
        """That any result has, if a support was given."""
        if self.min_support is None and self.min_count is None:
            return None
        if not self.group_by:
            wholes = table.class_counts
        elif self.support_of == "class":
            wholes = np.ones(1, np.int64)  # a class may have one row in some group
        else:
            wholes = table.group_counts().min(keepdims=True)
        return int(min_counts(self, wholes, table.weight_scale or UNWEIGHTED).min())

    def _binning(self, default: BinMethod) -> Binning:
        note_idle_n_bins(self.bins or default, self.n_bins, Mining.n_bins)
        return Binning(bins=self.bins or default, n_bins=self.n_bins, cuts=self.cuts)

    def _looser_for_classes(self, summary: Summary) -> str:
        """Thresholds that a rule with one condition meets."""
        counts = summary.item_counts
        if not counts.any():
            return "No input column has any items."
        confidence = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        counts = np.maximum(counts / summary.weight_scale.unit, 1).astype(np.int64)
        if confidence.max() >= self.min_confidence:
            return f"--min-count={counts[confidence >= self.min_confidence].max()} would find some."
        reachable = math.floor(confidence.max() * 1000) / 1000
        return f"--min-count={counts[confidence >= reachable].max()} --min-confidence={reachable} would find some."
