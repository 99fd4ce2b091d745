"""A model on rows that may have no labels yet: how far its score, inputs and rules have moved from training.

A shift is an *alarm* if it is both large, by the population stability index, and beyond chance among all the checks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from rulelode.engine.data.items.columns import Column, category_names
from rulelode.engine.data.row_keys import GROUP, members
from rulelode.engine.data.rows.codes import encode_column
from rulelode.engine.evaluation import drift, evaluation
from rulelode.engine.evaluation.metric_sums import MetricSums
from rulelode.engine.evaluation.periods import Periods, in_order
from rulelode.engine.model.baseline import Spread, values_of
from rulelode.engine.model.model import Model
from rulelode.engine.model.scores import Inputs
from rulelode.engine.model.scoring import with_room_for_scores
from rulelode.engine.sources.table import Batch, Table
from rulelode.messages import RulelodeError, folded, listing, note

LARGE_PSI = 0.1
_FALSE_ALARMS = 0.01  # among the score and the inputs. The rules have as much again
_MANY_UNSEEN = 0.1  # of the rows, beyond the share that rare categories always bring
_INPUT_FIGURES = ("psi", "p_value", "trained_missing", "missing", "unseen")
_FIGURES = (*_INPUT_FIGURES, "trained_coverage", "coverage")


@dataclass(frozen=True)
class Counts:
    """Of one period's rows."""

    n_rows: int
    bins: list[np.ndarray]  # for each spread
    odd: np.ndarray  # [inputs, 2]: missing and unseen
    rules: np.ndarray
    metrics: MetricSums | None

    def __add__(self, other: "Counts") -> "Counts":
        bins = [own + more for own, more in zip(self.bins, other.bins, strict=True)]
        metrics = self.metrics + other.metrics if self.metrics and other.metrics else self.metrics or other.metrics
        return Counts(self.n_rows + other.n_rows, bins, self.odd + other.odd, self.rules + other.rules, metrics)


class Monitoring:
    def __init__(self, model: Model, table: Table, positive: Any, ignore: Sequence[str]) -> None:
        self._model, self._table, self._positive = model, table, evaluation.positive_of(model, positive)
        self._used, every = model.needed_columns(), dict(enumerate(model.vocabulary.columns))
        self._columns = {i: column for i, column in every.items() if i in self._used or table.has(column.name)}
        spreads = (Spread(**row) for row in model.all_details.get("baseline", pl.DataFrame()).iter_rows(named=True))
        self._spreads = [own for own in spreads if own.column_id is None or own.column_id in self._columns]
        self._ignored = set(map(folded, table.find_all(ignore)))
        self._has_labels = table.has(model.vocabulary.target.name)
        if absent := list(dict.fromkeys(column.name for i, column in every.items() if i not in self._columns)):
            note(f"{table.name} lacks {listing(absent)}, which the model does not need.")
        if not self._spreads:
            note(
                "This model has no record of how its training rows were spread, so the stability of its score and "
                "inputs cannot be checked. Its rules' coverage and unseen values can. Train it again for the rest."
            )

    def run(self, by: str | None) -> dict[str, Any]:
        """A summary, whose `results` have a row for the score, each input and each rule, in each period."""
        periods = None if by is None else Periods.of(by, self._table)
        found = self._count_all(periods)
        whole = reduce(add, found.values())
        if whole.metrics:
            evaluation.check_classes(self._model.vocabulary.target, whole.metrics)
        checks = self._checks(whole, 1)
        summary = self._summary(whole, checks) | {"unchecked": [] if self._spreads else ["score", "inputs"]}
        summary["inputs"] = checks.filter(kind="input").select("name", *_INPUT_FIGURES, "used", "alarm").to_dicts()
        return summary | ({"results": checks} if periods is None else self._by_period(found, periods))

    def _by_period(self, found: dict[str | None, Counts], periods: Periods) -> dict[str, Any]:
        summaries, results = [], []
        for label in in_order(list(found)):
            # That a period's rows differ in the column which defines it is no news.
            checks = self._checks(found[label], len(found)).remove(kind="input", name=periods.column)
            summaries.append({"period": label, **self._summary(found[label], checks)})
            results.append(checks.select(pl.lit(label, pl.String).alias("period"), pl.all()))
        return {"alarms": sum(own["alarms"] for own in summaries), "periods": summaries, "results": pl.concat(results)}

    def _count_all(self, periods: Periods | None) -> dict[str | None, Counts]:
        columns = [*self._columns.values(), *[self._model.vocabulary.target] * self._has_labels]
        names = [*(own.name for own in columns), *([periods.column] if periods else [])] or self._table.column_names[:1]
        table, found = with_room_for_scores(self._table, self._model), dict[str | None, Counts]()
        for counted in table.map(names, lambda batch: dict(self._count(batch, periods)), category_names(columns)):
            found |= {label: found[label] + own if label in found else own for label, own in counted.items()}
            if periods:
                periods.check(len(found))
        if not found:
            raise RulelodeError(f"{table.name} has no rows.")
        return found

    def _count(self, batch: Batch, periods: Periods | None) -> Iterator[tuple[str | None, Counts]]:
        inputs, target = Inputs.of_series(self._columns, batch), self._model.vocabulary.target
        actual = encode_column(batch[target.name], target.kind) if self._has_labels else None
        if periods is None:
            groups: Any = [(None, None)] * bool(inputs.n_rows)
        else:
            periods.check((labels := periods.labels(batch[periods.column])).n_unique())
            groups = members(labels.to_frame(GROUP))
        for label, rows in groups:
            own, metrics = inputs if rows is None else inputs.take(rows), None
            scores = self._model.scores(own)
            known = actual if actual is None or rows is None else actual.take(rows)
            if known is not None and len(labelled := np.flatnonzero(known.codes < known.n_codes - 1)):
                truth, unseen_labels = evaluation.truth_of(known.take(labelled), target)
                of_labelled = scores if len(labelled) == own.n_rows else self._model.scores(own.take(labelled))
                metrics = MetricSums.of(of_labelled, truth, None, self._positive, unseen_labels)
            bins = [spread.count(*values_of(scores, spread.column_id)) for spread in self._spreads]
            odd = [
                np.count_nonzero(own.bin_codes[column_id] == code)
                for column_id, column in self._columns.items()
                for code in (column.missing_bin_code, column.unseen_bin_code)
            ]
            matched = scores.matches.counts(np.zeros(own.n_rows), np.zeros(len(self._model.rules)))[0]
            if self._model.rules.ends_in_default:
                matched[-1] = np.count_nonzero(scores.rules == len(matched) - 1)
            yield label, Counts(own.n_rows, bins, np.reshape(odd, (-1, 2)), matched, metrics)

    def _checks(self, counts: Counts, n_periods: int) -> pl.DataFrame:
        level = _FALSE_ALARMS / (n_periods * max(1, 2 * len(self._spreads)))
        spreads = {own.column_id: (own, now) for own, now in zip(self._spreads, counts.bins, strict=True)}
        rows = [self._of_score(*spreads[None], level)] if spreads else []
        shares = counts.odd / counts.n_rows
        for (column_id, column), (missing, unseen) in zip(self._columns.items(), shares, strict=True):
            if folded(column.name) in self._ignored:
                continue
            is_used = column_id in self._used
            row = {"kind": "input", "name": _name(column), "missing": missing, "unseen": unseen, "used": is_used}
            if spreads:
                row |= self._of_input(*spreads[column_id], unseen, level)
                row["alarm"] &= is_used or column.kind != "date"  # time always moves on
            else:
                row["alarm"] = is_used and unseen >= 2 * _MANY_UNSEEN and counts.n_rows >= 100
            if column.kind == "basket":  # an item is absent, never missing
                row |= {"missing": None, "trained_missing": None}
            rows.append(row)
        schema = {"kind": pl.String, "name": pl.String, "rule_id": pl.Int64, **dict.fromkeys(_FIGURES, pl.Float64)}
        frame = pl.DataFrame(rows, schema={**schema, "used": pl.Boolean, "alarm": pl.Boolean})
        return pl.concat([frame, self._of_rules(counts, n_periods)], how="diagonal")

    def _of_score(self, spread: Spread, now: np.ndarray, level: float) -> dict[str, Any]:
        psi, p_value = _shift(spread.counts, now)
        # Training rows sit more neatly in their own rules than any new rows will.
        is_large = psi >= LARGE_PSI + 2 * self._model.n_rules / self._model.summary.n_rows
        return {
            "kind": "score",
            "name": "score",
            "psi": psi,
            "p_value": p_value,
            "alarm": is_large and p_value <= level,
        }

    @staticmethod
    def _of_input(spread: Spread, now: np.ndarray, unseen: float, level: float) -> dict[str, Any]:
        (psi, p_value), n_trained, n_rows = _shift(spread.counts, now), sum(spread.counts), int(now.sum())
        if spread.cuts:  # a number is unseen if it lies outside the training range
            unseen = now[:-1][np.equal(spread.counts[:-1], 0)].sum() / n_rows
        usual = [spread.singles, n_trained - spread.singles]
        is_new = (
            unseen - usual[0] / n_trained >= _MANY_UNSEEN
            and _shift(usual, np.array([unseen, 1 - unseen]) * n_rows)[1] <= level
        )
        alarm = bool(is_new or (psi >= LARGE_PSI and p_value <= level))
        shares = {"trained_missing": spread.counts[-1] / n_trained, "unseen": unseen}
        return {"psi": psi, "p_value": p_value, **shares, "alarm": alarm}

    def _of_rules(self, counts: Counts, n_periods: int) -> pl.DataFrame:
        model, n_rows, n_trained = self._model, counts.n_rows, self._model.summary.n_rows
        trained, rivals = model.rules.antecedent_counts, self._rivals
        with np.errstate(divide="ignore", invalid="ignore"):
            z = drift.z_of_shares(trained, n_trained, counts.rules, n_rows)
            is_sure = z > drift.bars(rivals, n_trained, n_rows, n_periods)
        psi = _psi(np.array([trained, n_trained - trained]), np.array([counts.rules, n_rows - counts.rules]))
        columns = {"kind": "rule", "name": self._rule_names, "rule_id": np.arange(1, len(trained) + 1), "psi": psi}
        shares = {"trained_coverage": trained / n_trained, "coverage": counts.rules / n_rows}
        return pl.DataFrame({**columns, **shares, "alarm": is_sure & (psi >= LARGE_PSI)})

    @cached_property
    def _rivals(self) -> np.ndarray:
        rivals = drift.log_rivals_of(self._model)
        rivals[-1] = rivals.sum() if self._model.rules.ends_in_default else rivals[-1]
        return rivals

    @cached_property
    def _rule_names(self) -> pl.Series:
        unconditional = "no other rule" if self._model.rules.ends_in_default else "all rows"
        return pl.Series(self._model.condition_texts()).replace("", unconditional)

    @staticmethod
    def _summary(counts: Counts, checks: pl.DataFrame) -> dict[str, Any]:
        score = checks.filter(kind="score")
        summary = {"rows": counts.n_rows, "alarms": int(checks["alarm"].sum()), "score_psi": score["psi"].first()}
        if counts.metrics:
            summary |= {"labelled_rows": counts.metrics.sums["rows"], **counts.metrics.measures()}
        return summary


def _name(column: Column) -> str:
    if column.kind == "basket":
        return f"{column.name}: {column.categories[0]}"
    return f"{column.kind}({column.name})" if column.is_calendar else column.name


def _psi(trained: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Over the first axis. A bin that only one side has gets half a row of the other, in the same proportion."""
    sizes = trained.sum(axis=0), now.sum(axis=0)
    before, after = (own / size for own, size in zip((trained, now), sizes, strict=True))
    before = np.where(before > 0, before, np.minimum(after, 0.5 / sizes[0]))
    after = np.where(after > 0, after, np.minimum(before, 0.5 / sizes[1]))
    return np.sum((after - before) * np.log(np.maximum(after, 1e-300) / np.maximum(before, 1e-300)), axis=0)


def _shift(trained: list[int], now: np.ndarray) -> tuple[float, float]:
    """The index, and a p-value from the lesser of Pearson's statistic and the likelihood ratio's."""
    from scipy.special import chdtrc, xlogy

    cells = np.array([trained, now], float)
    cells = cells[:, cells.any(axis=0)]
    expected = np.outer(cells.sum(axis=1), cells.sum(axis=0)) / cells.sum()
    statistic = min(2 * xlogy(cells, cells / expected).sum(), ((cells - expected) ** 2 / expected).sum())
    return float(_psi(*cells)), float(chdtrc(cells.shape[1] - 1, max(0, statistic))) if cells.shape[1] > 1 else 1.0
