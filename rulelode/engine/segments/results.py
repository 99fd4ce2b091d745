"""Segments as a frame, as stored tables, and back from those: to score rows, or to be measured again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from rulelode.engine.data.items.columns import Item
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.data.rows.encoding import encode_as_run
from rulelode.engine.data.rows.rows import Rows, Summary
from rulelode.engine.model import restoring, tables
from rulelode.engine.model.segment_list import SegmentList
from rulelode.engine.runtime.arrays import ascending, from_lists, to_lists
from rulelode.engine.segments import testing
from rulelode.engine.segments.figures import sign_of
from rulelode.engine.segments.findings import Finding, corrected, group_items, lists_of
from rulelode.engine.sources.table import Table

_COUNTS = ("rows", "new_rows", "n_rows")
_FIGURES = ("rows", "mean", "overall", "new_rows", "new_mean", "covered", "covered_rows", "quality")
_TESTS = ("holdout_mean", "lower", "upper", "p_value")


@dataclass(frozen=True)
class Segments:
    """In terms of just the columns and items that they use."""

    vocabulary: Vocabulary
    findings: list[Finding]
    group_id: int | None

    @classmethod
    def of(cls, vocabulary: Vocabulary, findings: list[Finding], group_id: int | None) -> Self:
        used = {item for own in findings for item in (*own.items, *group_items(group_id, own.group))}
        places = {column_id: place for place, column_id in enumerate(sorted({item.column_id for item in used}))}

        def moved(item: Item) -> Item:
            return item._replace(column_id=places[item.column_id])

        columns = tuple(vocabulary.columns[column_id] for column_id in places)
        items = tuple(sorted(map(moved, used), key=lambda item: (item.column_id, repr(item))))
        findings = [replace(own, items=list(map(moved, own.items))) for own in findings]
        return cls(Vocabulary(columns, vocabulary.target, items), findings, places.get(group_id))  # type: ignore[arg-type]

    @classmethod
    def restored(cls, facts: Mapping[str, Any], table_of: Callable[[str], pl.DataFrame]) -> tuple[Self, Summary]:
        summary = restoring.summary_of(table_of)
        vocabulary, table = summary.vocabulary, table_of("segments")
        findings = [
            Finding(
                [vocabulary.items[item_id] for item_id in row["antecedent_ids"]],
                None if row["class"] is None else vocabulary.classes.index(row["class"]),
                row["group_value"],
                row,
            )
            for row in table.iter_rows(named=True)
        ]
        names, group = [column.name for column in vocabulary.columns], facts["settings"]["group_by"]
        return cls(vocabulary, findings, names.index(group) if group in names else None), summary

    @cached_property
    def _ids(self) -> dict[Item, int]:
        return {item: item_id for item_id, item in enumerate(self.vocabulary.items)}

    def antecedents(self, with_group: bool = False) -> np.ndarray:
        group_id = self.group_id if with_group else None
        lists = [[self._ids[item] for item in (*own.items, *group_items(group_id, own.group))] for own in self.findings]
        return ascending(from_lists(pl.Series(lists, dtype=pl.List(pl.Int32))))

    def frame(self, is_weighted: bool, is_grouped: bool) -> pl.DataFrame:
        """The columns of `lode.segments`."""
        frame = self._table(to_lists(self.antecedents(), self.vocabulary.labels).alias("antecedent"))
        return frame.drop(*["weight"] * (not is_weighted), *["group_value"] * (not is_grouped))

    def stored_tables(self, rows: Rows) -> dict[str, pl.DataFrame]:
        summary = Rows.of_items(rows.table, self.vocabulary).unweighted().summary
        table = self._table(to_lists(self.antecedents()).alias("antecedent_ids"))
        return {**tables.summary_tables(summary), "segments": table if rows.is_weighted else table.drop("weight")}

    def _table(self, antecedents: pl.Series, figures: tuple[str, ...] = _FIGURES + _TESTS) -> pl.DataFrame:
        classes, conditions = self.vocabulary.classes, self.vocabulary.condition
        predicates = [
            " AND ".join(conditions(item) for item in own if item >= 0) for own in self.antecedents(True).tolist()
        ]

        def figure(name: str) -> pl.Series:
            own = pl.Series(
                name, [each.figures.get(name) for each in self.findings], pl.Int64 if name in _COUNTS else pl.Float64
            )
            return own if name in _COUNTS else own.fill_nan(None)

        columns = [
            pl.Series("rule_id", np.arange(1, len(self.findings) + 1)),
            antecedents,
            pl.Series(
                "class", [None if own.class_id is None else classes[own.class_id] for own in self.findings], pl.String
            ),
            *map(figure, figures),
            pl.Series("predicate", predicates, pl.String),
            *map(figure, ("n_rows", "weight")),
            pl.Series("group_value", [own.group for own in self.findings], pl.String),
        ]
        return pl.DataFrame(columns)

    def as_model(self, summary: Summary) -> SegmentList:
        phrases = [[self.vocabulary.label(self._ids[item]) for item in own.items] for own in self.findings]
        outputs = self._table(pl.Series("segment", list(map(" AND ".join, phrases)), pl.String), ("new_mean",))
        named = ["class"] * (outputs["class"].n_unique() > 1)
        return SegmentList.of(summary, self.antecedents(True), outputs.select("segment", *named, mean="new_mean"))

    def measured_in(self, table: Table, weight: str | None, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A summary, whose `results` have each segment as found and in these rows, and whether it passed its test."""
        vocabulary = self.vocabulary
        rows = Rows.of_items(encode_as_run(table, vocabulary.columns, vocabulary.target, weight), vocabulary)
        measured = []
        for population, same in lists_of(rows, self.group_id, self.findings):
            segments = [own.items for own in same]
            tests = population.tests(segments, sign_of(settings["direction"]), not settings["overlap"])
            for own, figures, test in zip(same, population.figures(segments), tests, strict=True):
                found = {f"found_{name}": own.figures[name] for name in ("mean", "overall")}
                measured.append(replace(own, figures=figures | test | found))
        frame = replace(self, findings=corrected(measured))._table(
            to_lists(self.antecedents(), vocabulary.labels).alias("antecedent"),
            ("found_mean", "found_overall", *_FIGURES[:-1], *_TESTS[1:]),
        )
        frame = frame.with_columns(held=pl.when(pl.col("rows") > 0).then(pl.col("p_value") <= testing.LEVEL))
        held = frame["held"]
        return {
            **{"rows": len(rows), "segments": frame.height},
            **{"held": int(held.sum()), "failed": int((~held).sum()), "untested": held.null_count()},
            "results": frame.drop(*["weight"] * (not rows.is_weighted), *["group_value"] * (self.group_id is None)),
        }
