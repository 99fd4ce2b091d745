"""How two trained models differ on some rows: where they disagree, and which of their rules cover the same rows."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.counting.bitmaps import Block
from rulelode.engine.data.items.columns import category_names
from rulelode.engine.data.items.values import as_labels
from rulelode.engine.model.model import Model
from rulelode.engine.model.scores import Inputs, Scores
from rulelode.engine.model.scoring import with_room_for_scores
from rulelode.engine.runtime import memory
from rulelode.engine.segments.results import Segments
from rulelode.engine.sources.derived import derived, meeting
from rulelode.engine.sources.table import Batch, Table
from rulelode.messages import note, quietly, without_notes
from rulelode.options.segments import SegmentOptions

_GAP, _SAID = "rulelode gap", ("prediction", "other_prediction")
_MATCHED_RULES = 3_000  # of each model
_PIECE_ROWS = 32_768


class Differences:
    """Each model has a table of its own, which reads the same source as that model was trained."""

    def __init__(self, models: Sequence[Model], tables: Sequence[Table]) -> None:
        self._models, self._is_number = models, models[0].vocabulary.target.is_binned
        self._rules = [np.flatnonzero(model.rules.lengths[model.matcher.rules])[:_MATCHED_RULES] for model in models]
        if any(len(own) == _MATCHED_RULES for own in self._rules):
            note(f"Only the first {_MATCHED_RULES:,} rules of each model are matched.")
        self._shared, self._sizes = np.zeros([len(own) for own in self._rules], np.int64), [0, 0]
        pairs = list(zip(tables, models, strict=True))
        size = min(_PIECE_ROWS, *(with_room_for_scores(*own).batch_rows(own[0].column_names) for own in pairs))
        pieces, n_rows = [], 0
        for scores in zip(*(_in_pieces(model, table, size) for table, model in pairs), strict=True):
            memory.require(48 * (n_rows := n_rows + scores[0].n_rows), f"Comparing {n_rows:,} rows", "use fewer")
            predictions = [pl.Series(own.columns()["prediction"]) for own in scores]
            pieces.append(pl.DataFrame(dict(zip(_SAID, predictions, strict=True))))
            self._add_rules(scores)
        self._predictions = pl.concat(pieces)
        first, second = self._predictions
        self._gaps = (first - second).abs() if self._is_number else as_labels(first) != as_labels(second)

    @property
    def disagreement(self) -> float:
        """The share of the rows with different classes, or the mean distance between the predictions."""
        return float(np.mean(self._gaps.to_numpy()))

    def segments(self, table: Table, ignore: Sequence[str], categorical: Sequence[str], seed: int) -> pl.DataFrame:
        """Where they disagree most."""
        from rulelode.engine.segments import discovery

        start = 0

        def with_gaps(batch: Batch) -> Batch:
            nonlocal start
            gaps = self._gaps.slice(start, len(next(iter(batch.values()))))
            start = (start + len(gaps)) % len(self._gaps)
            return {**batch, _GAP: gaps}

        aim: dict[str, Any] = {"task": "regression"} if self._is_number else {"positive": bool(self._gaps.any())}
        options = SegmentOptions(target=_GAP, ignore=ignore, categorical=categorical, top=5, seed=seed, **aim)
        with quietly(), without_notes():
            rows = discovery.binned(derived(table, [_GAP], with_gaps, table.find_all(categorical)), options)
            frame = Segments.of(rows.summary.vocabulary, discovery.find(rows, options), None).frame(False, False)
            said = [self._said(table, categorical, predicate) for predicate in frame["predicate"]]
        kept = ("rule_id", "antecedent", "rows", "mean", "overall", "covered", "p_value", "predicate")
        frame = frame.select(kept).cast({"antecedent": pl.List(pl.String)})
        return frame.hstack(pl.DataFrame(said, dict.fromkeys(_SAID, pl.String), orient="row"))

    def _said(self, table: Table, categorical: Sequence[str], predicate: str) -> list[str]:
        """In a segment, each model's mean prediction, or the commonest pair of classes that differ."""
        batches = table.batches(table.column_names, table.find_all(categorical))
        is_inside = pl.concat([meeting(batch, predicate, "a segment") for batch in batches]).fill_null(False)
        if self._is_number:
            return [f"{mean:.4g}" for mean in self._predictions.filter(is_inside).mean().row(0)]
        pairs = self._predictions.filter(is_inside & self._gaps).group_by(_SAID).len().sort("len", *_SAID)
        return [as_labels(pairs[name])[-1] for name in _SAID]

    def matches(self, side: int) -> pl.DataFrame:
        """Each of one model's rules, with the other's that shares most of its rows, if any shares one."""
        shared, (own, other) = self._shared.T if side else self._shared, (side, 1 - side)
        sizes = [np.zeros(len(rules), np.int64) + size for rules, size in zip(self._rules, self._sizes, strict=True)]
        overlaps = np.pad(shared / np.maximum(sizes[own][:, None] + sizes[other] - shared, 1), ((0, 0), (1, 0)))
        best = pl.Series(overlaps.argmax(axis=1) - 1).replace(-1, None)
        (ids, texts), (other_ids, other_texts) = map(self._described, (own, other))
        columns = {"rule_id": ids, "text": texts, "rows": sizes[own]}
        matched = {"other_rule_id": other_ids.gather(best), "other_text": other_texts.gather(best)}
        return pl.DataFrame({**columns, **matched, "overlap": overlaps.max(axis=1)})

    def _described(self, side: int) -> tuple[pl.Series, pl.Series]:
        model = self._models[side]
        positions = model.matcher.rules[self._rules[side]]
        return pl.Series(positions + 1, dtype=pl.Int64), pl.Series(model.rule_texts()).gather(positions)

    def _add_rules(self, scores: Sequence[Scores]) -> None:
        """Each pair of rules is an antecedent of two items, whose bitmaps are the rules' rows."""
        n_rows = scores[0].n_rows
        everyone = np.packbits(np.arange(-(-n_rows // 64) * 64) < n_rows, bitorder="little").view(np.uint64)
        bits = [own.matches.bits(rules) & everyone for own, rules in zip(scores, self._rules, strict=True)]
        self._sizes = [
            size + np.bitwise_count(own).sum(axis=1, dtype=np.int64)
            for size, own in zip(self._sizes, bits, strict=True)
        ]
        if self._shared.size and len(everyone):
            block = Block(np.vstack(bits), everyone, np.array([0, len(everyone)]), np.array([0]), np.array([1]))
            pairs = np.indices(self._shared.shape, np.int32).reshape(2, -1).T + np.array([0, len(bits[0])], np.int32)
            self._shared += block.count(pairs, np.int32, compiled=True).reshape(self._shared.shape)


def _in_pieces(model: Model, table: Table, size: int) -> Iterator[Scores]:
    """In pieces of exactly that size, but for the last, so that two readings keep in step."""
    columns = model.needed_columns()
    names = [column.name for column in columns.values()] or table.column_names[:1]
    waiting: dict[str, pl.Series] = {}
    for batch in table.batches(names, category_names(columns.values())):
        waiting = {
            name: pl.concat([waiting[name], own], how="vertical") if waiting else own for name, own in batch.items()
        }
        while len(waiting[names[0]]) >= size:
            yield model.scores(Inputs.of_series(columns, {name: own[:size] for name, own in waiting.items()}))
            waiting = {name: own[size:] for name, own in waiting.items()}
        waiting = waiting if len(waiting[names[0]]) else {}
    if waiting:
        yield model.scores(Inputs.of_series(columns, waiting))
