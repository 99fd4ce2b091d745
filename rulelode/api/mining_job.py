"""One mining job, as the functions and `Database.mine` all run it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulelode.api.learners import note_idle_n_bins
from rulelode.engine.data.dataset import Dataset
from rulelode.engine.data.items.basket_items import BasketItems
from rulelode.engine.data.items.bins import cuts_for, given_cuts
from rulelode.engine.data.items.items import Items
from rulelode.engine.data.reading import DatasetReader
from rulelode.engine.data.row_keys import KeyColumns
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.data.rows.encoding import encode_table
from rulelode.engine.data.rows.many_values import may_have_many, without_rare
from rulelode.engine.data.rows.rows import Rows
from rulelode.engine.data.rows.targets import TASKS, Target
from rulelode.engine.data.weights import UNWEIGHTED
from rulelode.engine.learners import screening
from rulelode.engine.mining.constraints import CONSTRAINTS
from rulelode.engine.mining.highlights import highlights
from rulelode.engine.mining.results import size_of
from rulelode.engine.mining.searching import DEFAULT_TOP_K, Search
from rulelode.engine.mining.thresholds import TooManyResults, min_counts
from rulelode.engine.model import tables
from rulelode.engine.runtime.engine_choice import EngineChoice
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.sources.reader import Reader
from rulelode.engine.sources.table import Table
from rulelode.engine.store.runs import RunTables
from rulelode.messages import RulelodeError, UsageError, counted, flag, note
from rulelode.options.commands import MineItemsets, MineRules
from rulelode.options.declaring import declared, values_of
from rulelode.options.groups import BinMethod, Binning
from rulelode.options.mining import ItemsetOptions

_DEFAULT_CONDITIONS = 3
_FEW_ITEMS = 7  # in a basket, all of whose rules can be ranked


class Mining(Search, DatasetReader):
    has_n_bins = False

    @classmethod
    def of(cls, arguments: MineItemsets | MineRules, itemsets: bool) -> "Mining":
        given: dict[str, Any] = {name: getattr(arguments, name) for name in declared(cls) if name in arguments.given}
        for_rules = given.keys() - declared(ItemsetOptions).keys() - {"itemsets", "support_of", "correction"}
        if itemsets and for_rules:
            raise UsageError(f"{flag(min(for_rules))} is for rules. Leave it out, or leave out --itemsets=True.")
        job = cls(**{**given, "itemsets": itemsets})
        job.has_n_bins = "n_bins" in given
        if job.correction != cls.correction and job.max_p_value is None:
            note("--correction had no effect: it is for --max-p-value.")
        if not {"min_support", "min_count", "top_k"} & given.keys():
            job.top_k = min(DEFAULT_TOP_K, job.max_results)
            job.is_default = not itemsets and job.rank_by in (None, "leverage")
            if job.is_default:
                job.rank_by, job.min_improvement = "leverage", job.min_improvement or 0
            else:
                what = "most frequent itemsets" if itemsets else f"rules of highest {job.rank_by}"
                note(f"No support was given, so these are the {job.top_k:,} {what}. See --top-k.")
        if job.rank_by == "lift" and not {"min_support", "min_count"} & given.keys():
            note("The highest lifts are those of the rarest rules, which may be chance. --min-count sets a floor.")
        job.min_confidence = job.least_confidence
        return job

    def as_run(
        self, source: Any, reader: Reader, choice: EngineChoice
    ) -> tuple[dict[str, Any], dict[str, Any], RunTables, list[int]]:
        """Its facts, settings and stored tables, and the ids of a few rules to show."""
        dataset, results = self.run(source, reader, choice)
        kind, name = "itemsets" if self.itemsets else "rules", dataset.origin.name
        facts: dict[str, Any] = {"kind": kind, "source": name, "target": None}
        if isinstance(dataset, Rows) and dataset.items.class_names:
            facts |= tables.summary_facts(name, dataset.summary)
        facts |= {"n_rows": len(dataset), f"n_{kind}": sum(map(size_of, results))}
        shown = [] if self.itemsets else highlights(dataset, results)
        return facts, self._settings(dataset.items), tables.mined_tables(dataset, results, self.itemsets), shown

    def run(self, source: Any, reader: Reader, choice: EngineChoice) -> tuple[Dataset, Partitions[Any]]:
        has_target = self.target or (isinstance(source, str | os.PathLike) and os.fspath(source).endswith(".num"))
        dataset = self.read(
            source,
            reader,
            self._binning("mdl" if has_target else "quantile"),
            every_id_used=reader.store is not None or any(getattr(self, name) for name in CONSTRAINTS),
        )
        if self.support_of == "class" and (self.itemsets or not dataset.items.class_names):
            raise UsageError("--support-of=class is for rules with a --target.")
        if not isinstance(dataset, Rows) and (idle := [flag(name) for name in ("bins", "cuts") if getattr(self, name)]):
            name = dataset.origin.name
            note(f"{' and '.join(idle)} had no effect: {name} was read as baskets. --layout=table has bins.")
        return dataset, self._default_search(dataset, choice) if self.is_default else self.search(dataset, choice)

    def _default_search(self, dataset: Dataset, choice: EngineChoice) -> Partitions[Any]:
        """Long rules are too many to rank exactly, so unless the user has set a length, the data does."""
        longest = (
            len(dataset.summary.vocabulary.columns) + 1 if isinstance(dataset, Rows) else dataset.as_baskets().longest
        )
        is_free = self.max_conditions is None and self.max_length is None
        if is_free and longest > _FEW_ITEMS:
            self.max_conditions = _DEFAULT_CONDITIONS
        while True:
            try:
                results = self.search(dataset, choice)
                break
            except TooManyResults:
                if not is_free or self.max_conditions == 1:
                    raise
                self.max_conditions = (self.max_conditions or _DEFAULT_CONDITIONS + 1) - 1
        length = (
            f", with at most {counted(self.max_conditions, 'condition')}" if is_free and self.max_conditions else ""
        )
        note(
            f"No support was given, so these are up to {self.top_k:,} rules of highest leverage that improve on their "
            f"sub-rules{length}. See --top-k and --min-support."
        )
        return results

    def _encoded(self, table: Table, ignore: Sequence[str], key_columns: KeyColumns) -> EncodedTable:
        """A numeric target's classes are its bins, if some were asked for."""
        own_bins = Binning(
            bins="round" if self.bins in (None, "mdl") else self.bins, n_bins=self.n_bins, cuts=self.cuts
        )

        def task_of(target: Target) -> str:
            has_cuts = given_cuts(own_bins, target.name) is not None
            if not (target.is_number and (has_cuts or target.is_measurement)):
                return "classification"
            if not (has_cuts or self.bins or self.has_n_bins):
                raise RulelodeError(
                    f"The target {target.name!r} is a number, and rules predict classes. To see where it is high or "
                    f"low, use segments (find_segments in Python). To mine its ranges, add --cuts or --bins; if each "
                    f"value is a class, --categorical={target.name!r}."
                )
            return "regression"

        encoded = encode_table(table, self.target, ignore, self.categorical, task_of, TASKS, self.weight, key_columns)
        if not encoded.target.is_binned:
            note_idle_n_bins(self.bins or "mdl", self.n_bins, Mining.n_bins)
            return encoded
        target, histogram = encoded.target, encoded.target_histogram()
        return encoded.with_target_cuts(cuts_for(own_bins, target.name, target.value_type, *histogram.occurring()))

    def _settings(self, items: Items) -> dict[str, Any]:
        basket = self.basket[0] if len(self.basket) == 1 else self.basket or None
        if not isinstance(items, BasketItems):
            return values_of(self) | {"layout": "table", "basket": basket}
        item = items.columns[0] if self.item_separator else self.item
        return values_of(self) | {"layout": items.layout, "basket": basket, "item": item}

    def _binned(self, table: EncodedTable, bins: Binning) -> Rows:
        named = [label for name in CONSTRAINTS for label in getattr(self, name)]
        if self.is_default:  # with no support to keep them out, each id would make a rule of one row
            is_named = {
                own.key[0]: any(label.partition("=")[0] == own.key[0] for label in named) for own in table.headings
            }
            table = replace(table, categorical=[*table.categorical, *filter(is_named.get, is_named)])
            table = replace(table, headings=screening.headings_without_ids(table))
        if any(map(may_have_many, table.headings)):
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
        return Binning(bins=self.bins or default, n_bins=self.n_bins, cuts=self.cuts)
