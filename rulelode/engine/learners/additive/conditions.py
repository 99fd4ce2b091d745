"""Finding a rule's conditions from gradients, and turning them into items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.learners.additive import condition_kernels as kernels
from rulelode.engine.learners.additive.binned_matrix import MAX_CELLS, BinnedMatrix
from rulelode.engine.learners.additive.histogram_kernels import GradientHistogram, matching_rows, round_gradients
from rulelode.engine.learners.additive.sample_rows import SampleRows

_FEW_ROWS = 1_000  # are not worth weighing up


@dataclass(frozen=True)
class RuleMask:
    """A rule's conditions as the kernels have them: the cells that it allows, and each column's cost."""

    allowed: np.ndarray
    costs: np.ndarray
    score: float = 0.0

    @classmethod
    def none(cls) -> "RuleMask":
        return cls(np.ones(0, bool), np.zeros(0))

    def items(self, binned: BinnedMatrix, columns: Sequence[Column]) -> tuple[Item, ...]:
        """One for each column that it tests."""
        items = []
        for place in np.flatnonzero(self.costs).tolist():
            column_id = binned.column_ids[place]
            mask = self.allowed[binned.starts[place] : binned.starts[place + 1]]
            column = columns[column_id]
            if mask[-1]:
                items.append(
                    Item(column_id, "not in", column.categories)
                    if column.kind == "basket"
                    else Item(column_id, "missing")
                )
            elif column.is_binned:
                bins, edges = np.flatnonzero(mask), (None, *column.cuts, None)
                items.append(Item(column_id, "range", (), edges[bins[0]], edges[bins[-1] + 1]))
            else:
                listed = tuple(
                    column.categories[bin_code] for bin_code in binned.bin_codes[place][:-2][mask[:-2] != mask[-2]]
                )
                items.append(Item(column_id, "not in" if mask[-2] else "in", listed))
        return tuple(items)


class Members:
    """The rows of each block that meet some conditions. Where there is no room to list them, they are found again."""

    def __init__(self, binned: BinnedMatrix, conditions: RuleMask) -> None:
        self.conditions, self._binned = conditions, binned
        self._listed: list[np.ndarray | None] = [None] * len(binned.blocks)

    def __getitem__(self, number: int) -> np.ndarray:
        if (rows := self._listed[number]) is None:
            binned, conditions = self._binned, self.conditions
            rows = matching_rows(binned.blocks[number].cells(), binned.starts, conditions.allowed, conditions.costs)
            if len(rows) < _FEW_ROWS or binned.spillables.members.reserve(rows):
                self._listed[number] = rows
        return rows

    def forget(self) -> None:
        self._listed = [None] * len(self._listed)


@dataclass(frozen=True, kw_only=True)
class Regularisation:
    """What a search prefers; see the kernels' `Goal`."""

    max_conditions: int
    penalty: float
    least_hessian: float = 0.0
    centring: float
    discount: float
    charge: float = 0.0


class ConditionSearch:
    """For one set of gradients. `pairs` [rows, 2] is used up."""

    def __init__(
        self, binned: BinnedMatrix, cells: SampleRows, pairs: np.ndarray, regularisation: Regularisation
    ) -> None:
        scale, total_gradient, total_hessian = round_gradients(pairs, regularisation.penalty)
        self._scale = scale
        least = max(regularisation.least_hessian * scale, 1.0)
        goal = (
            total_gradient,
            max(total_hessian, 1.0),
            regularisation.penalty * scale,
            least,
            regularisation.centring,
            regularisation.discount,
        )
        self._problem = kernels.Problem(
            cells,
            binned.starts,
            binned.ordered,
            pairs,
            kernels.Goal(*goal, regularisation.charge * scale),
            regularisation.max_conditions,
        )
        n_cells, n_columns, words = binned.starts[-1], len(binned.ordered), cells.by_column.shape[1] // 64
        failing, counted, wanted = (np.empty((n_columns + extra, words), np.uint64) for extra in range(3))
        histogram = GradientHistogram(np.empty((n_cells, 2)), failing, counted, wanted, np.zeros(n_columns + 1, bool))
        self._work = kernels.Work(
            histogram, np.empty(MAX_CELLS, np.int64), np.empty(n_cells, bool), np.empty((2, n_cells), bool)
        )

    def best(self, n_openings: int) -> RuleMask | None:
        """The best of the climbs from the best single conditions."""
        allowed, costs = np.ones(len(self._work.masks), bool), np.zeros(len(self._problem.ordered))
        score = kernels.best_climb(self._problem, n_openings, allowed, costs, self._work)
        return RuleMask(allowed, costs, score / self._scale) if costs.any() else None

    def improved(self, start: RuleMask) -> RuleMask:
        allowed, costs = start.allowed.copy(), start.costs.copy()
        score = kernels.climb(self._problem, 0.0, allowed, costs, self._work)
        return RuleMask(allowed, costs, score / self._scale)


def as_antecedents(rules: Sequence[tuple[Item, ...]], vocabulary: Vocabulary) -> tuple[Vocabulary, np.ndarray]:
    """A vocabulary of just these rules' items and cuts, and the rules as its item ids."""

    def order(item: Item) -> tuple:
        lower = -np.inf if item.lower is None else item.lower
        upper = np.inf if item.upper is None else item.upper
        return item.column_id, item.operator == "missing", item.values, item.operator, lower, upper

    items = sorted({item for rule in rules for item in rule}, key=order)
    cuts: list[set[float]] = [set() for _ in vocabulary.columns]
    for item in items:
        cuts[item.column_id] |= {cut for cut in (item.lower, item.upper) if cut is not None}
    columns = tuple(
        replace(column, cuts=tuple(sorted(own))) for column, own in zip(vocabulary.columns, cuts, strict=True)
    )
    item_ids = {item: item_id for item_id, item in enumerate(items)}
    antecedents = np.full((len(rules), max([1, *map(len, rules)])), -1, np.int32)
    for antecedent, rule in zip(antecedents, rules, strict=True):
        antecedent[: len(rule)] = [item_ids[item] for item in rule]
    return Vocabulary(columns, vocabulary.target, tuple(items)), antecedents
