"""Sums of products over sets of rows: all that a least-squares fit needs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from operator import add, and_
from typing import Any

import numpy as np

from rulelode.engine.data.items import values
from rulelode.engine.data.items.intervals import in_stretches
from rulelode.engine.data.items.terms import Term
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.data.rows.encoded import EncodedRows
from rulelode.engine.data.rows.histograms import Histogram
from rulelode.engine.data.rows.rows import Rows
from rulelode.messages import RulelodeError

MAX_TERMS = 2_500
PENALTY = 3.0  # of the ridge fits, on standardised terms
_RAREST_TERM = 0.001  # a category in a smaller share of the rows gets no term of its own
_PIECE_CELLS = 4_000_000


@dataclass(frozen=True)
class Design:
    """A row of the design matrix Z is 1, the standardised terms, and the centred target."""

    vocabulary: Vocabulary
    terms: tuple[Term, ...]
    means: np.ndarray  # of the terms and the target
    scales: np.ndarray  # of the terms

    @classmethod
    def of(cls, rows: Rows, with_categories: bool = True) -> "Design":
        vocabulary = rows.summary.vocabulary
        shares = rows.summary.item_counts.sum(axis=1) / rows.summary.n_rows
        column_ids = {column.key: column_id for column_id, column in enumerate(vocabulary.columns) if column.is_binned}
        found = [
            (Term(item.column_id, item_id), share, (share * (1 - share)) ** 0.5)
            for item_id, (item, share) in enumerate(zip(vocabulary.items, shares.tolist(), strict=True))
            if with_categories and _RAREST_TERM <= share < 1 and not vocabulary.columns[item.column_id].is_binned
        ]
        numeric = replace(
            rows.table, headings=[heading for heading in rows.table.headings if heading.key in column_ids]
        )
        for histogram in numeric.histograms():
            if histogram.n_present > 1 and not values.differ_by_rounding(*histogram.occurring()[0][[0, -1]].tolist()):
                found.append(_numeric_term(column_ids[histogram.key], histogram))
        if len(found) > MAX_TERMS:
            raise RulelodeError(
                f"The inputs make {len(found):,} terms, and a line takes at most {MAX_TERMS:,}. "
                "Use --ignore on the columns with the most categories."
            )
        found.sort(key=lambda entry: entry[0].column_id)
        _, target_mean, _ = _numeric_term(-1, rows.table.target_histogram())
        means = np.array([*(mean for _, mean, _ in found), target_mean])
        scales = np.array([scale for *_, scale in found])
        return cls(vocabulary, tuple(term for term, _, _ in found), means, scales)

    def matrix(self, part: EncodedRows) -> np.ndarray:
        assert part.numeric_target is not None
        matrix = np.ones((len(self.terms) + 2, len(part)))
        columns = self.vocabulary.columns
        bin_codes = {
            i: part.bin_codes(columns[i]) for i in {term.column_id for term in self.terms if term.item_id is not None}
        }
        for row, term in zip(matrix[1:], self.terms, strict=False):
            if term.item_id is None:
                row[:] = term.of_numbers(part.columns[columns[term.column_id].key].doubles())
            else:
                row[:] = term.of_bin_codes(self.vocabulary, bin_codes[term.column_id])
        matrix[-1] = part.numeric_target.doubles()
        matrix[1:] -= self.means[:, None]
        matrix[1:-1] /= self.scales[:, None]
        return np.ascontiguousarray(matrix.T)

    def in_own_units(self, lines: np.ndarray, centred: np.ndarray | bool = True) -> np.ndarray:
        """Lines [lines, 1 + terms] over Z, as lines over the columns. The `centred` ones get the target's mean."""
        slopes = lines[:, 1:] / self.scales
        return np.column_stack([lines[:, 0] + centred * self.means[-1] - slopes @ self.means[:-1], slopes])


class Moments:
    """Each answer is Z'WZ, with weights that are worth one row on average."""

    def __init__(self, rows: Rows) -> None:
        self.design = Design.of(rows)
        self._parts = rows.table.parts
        self._unit = rows.summary.weight_scale.unit

    def of_all(self) -> np.ndarray:
        return next(self.of_antecedents(np.full((1, 1), -1)))

    def of_antecedents(self, antecedents: np.ndarray) -> Iterator[np.ndarray]:
        vocabulary, size = self.design.vocabulary, len(self.design.terms) + 2
        for batch in np.array_split(antecedents, 1 + len(antecedents) * size**2 // _PIECE_CELLS):

            def choose(piece: EncodedRows, batch: np.ndarray = batch) -> Iterator[tuple[np.ndarray, float]]:
                meets = {-1: np.ones(len(piece), bool)}
                for item_id in np.unique(batch[batch >= 0]).tolist():
                    column, item = vocabulary.entry(item_id)
                    meets[item_id] = column.meets(item, piece.bin_codes(column))
                return ((reduce(and_, map(meets.__getitem__, items)), 1.0) for items in batch.tolist())

            yield from self._products(choose) if len(batch) else ()

    def of_class(self, class_id: int, weigh: Callable[[Mapping[int, np.ndarray], int], np.ndarray]) -> np.ndarray:
        """`weigh` gives each row a further weight, from the numeric columns and the number of rows."""
        numeric = {i: column.key for i, column in enumerate(self.design.vocabulary.columns) if column.is_binned}

        def choose(piece: EncodedRows) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            chosen = piece.classes == class_id
            yield chosen, weigh({i: piece.columns[key].doubles()[chosen] for i, key in numeric.items()}, chosen.sum())

        return self._products(choose)[0]

    def _products(self, choose: Callable[[EncodedRows], Iterator[tuple[np.ndarray, Any]]]) -> np.ndarray:
        """For each set of rows that `choose` marks, with their further weights."""
        design, unit = self.design, self._unit

        def of_piece(piece: EncodedRows) -> np.ndarray:
            matrix, products = design.matrix(piece), []
            for chosen, weights in choose(piece):
                rows = matrix.compress(chosen, axis=0)
                weights = weights if piece.weights is None else weights * piece.weights[chosen] / unit
                products.append(rows.T @ (rows if np.isscalar(weights) else rows * weights[:, None]))
            return np.array(products)

        def of_part(part: EncodedRows) -> np.ndarray:
            step = 1 + _PIECE_CELLS // (len(design.terms) + 2)
            return reduce(add, (of_piece(part.take(slice(i, i + step))) for i in range(0, max(1, len(part)), step)))

        return self._parts.total(of_part)


def ridge(products: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """`start` plus a ridge fit to its residuals. The intercept is not penalised."""
    gram, with_target = products[:-1, :-1], products[:-1, -1]
    start = np.zeros(len(gram)) if start is None else start
    return start + np.linalg.solve(gram + np.diag([0.0] + [PENALTY] * (len(gram) - 1)), with_target - gram @ start)


def _numeric_term(column_id: int, histogram: Histogram) -> tuple[Term, float, float]:
    """With the mean and the deviation of its values, where a missing one is the median."""
    numbers, counts = histogram.occurring()
    values.require_finite(histogram.name, ends := numbers[[0, -1]])
    n_present, n_missing = sum(rows.sum() for _, rows in in_stretches(numbers, counts)), histogram.counts[-1].sum()
    middles, before = np.zeros(2, np.int64), 0
    for _, rows in in_stretches(numbers, counts):
        below = before + np.cumsum(rows)
        middles += [np.searchsorted(2 * below, n_present, side) for side in ("left", "right")]
        before = below[-1]
    term = Term(column_id, None, float(ends[0]), float(ends[1]), float(numbers[middles].mean()))

    def mean_of(change: Callable[[np.ndarray], np.ndarray]) -> float:
        with_missing = chain(in_stretches(numbers, counts), [(np.array([term.median]), np.array([n_missing]))])
        return float(sum(change(own) @ (rows / (n_present + n_missing)) for own, rows in with_missing))

    mean = min(max(mean_of(lambda own: own), ends[0]), ends[1])
    return term, mean, mean_of(lambda own: (own - mean) ** 2) ** 0.5 or 1.0  # tiny differences' squares vanish
