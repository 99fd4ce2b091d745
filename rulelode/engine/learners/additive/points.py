"""Rules that give each class points. The softmax of a row's points is its probabilities."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from rulelode.engine.learners.additive import output_kernels as kernels
from rulelode.engine.learners.additive.binned_matrix import BinnedMatrix, joined, searched_rows
from rulelode.engine.learners.additive.conditions import ConditionSearch, Members, Regularisation, RuleMask
from rulelode.engine.learners.additive.growth import N_FOLDS, Grower
from rulelode.engine.runtime.spillable import Kept

# Penalties and charges are in units of the *dispersion*: the gradients' variance over what the model expects. It is
# near 1 where the classes overlap, and falls towards 0 where rules separate them, so such rules can grow bold.
_PENALTY = 10.0
_SEARCH_PENALTY = 8.0
_CHARGE = 2.5
_SPARSITY = 0.03  # with more than two classes, so that most get no points from a rule
_STARTS = 4
_HELD_OUT_MINORITY = 1_000


class PointsGrower(Grower):
    most_steps = 500

    def __init__(self, *arguments: Any, n_classes: int) -> None:
        super().__init__(*arguments)
        binned, weights = self.binned, self.weights
        totals = sum(binned.each(lambda i: np.bincount(binned.blocks[i].classes(), weights[i](), n_classes)), 0.5)
        shares = totals / np.sum(totals)
        self._probabilities = [
            binned.spillables.state.keep(np.tile(shares, (block.n_rows, 1))) for block in binned.blocks
        ]
        self._points = [np.log(shares)]
        self._members = [Members(binned, RuleMask.none())]
        # A class is searched when its last search promises the most. Of two, one stands for both.
        self._promise = np.where((totals > 0.5) & (np.arange(n_classes) >= (n_classes == 2)), np.inf, -np.inf)
        self._moments = np.zeros((2, n_classes))
        self._stake_bars = np.full(n_classes, 1e-300)
        self._dispersion = 1.0
        self._n_searched = searched_rows(binned.n_rows, is_numbers=False)

    @classmethod
    def folds_needed(cls, binned: BinnedMatrix) -> float:
        rows = binned.class_copies
        return N_FOLDS * _HELD_OUT_MINORITY / max(1, rows.sum() - rows.max())

    def add(self) -> bool:
        found: dict[int, RuleMask | None] = {}
        while (class_id := int(self._promise.argmax())) not in found and self._promise[class_id] > -np.inf:
            if found and self._promise[class_id] < np.inf:
                break
            found[class_id] = conditions = self._search(class_id).best(_STARTS)
            self._promise[class_id] = (
                -np.inf if conditions is None else max(conditions.score, 0) + _CHARGE * self._dispersion
            )
        class_id = max(found, key=self._promise.__getitem__, default=0)
        if (conditions := found.get(class_id)) is None:
            return bool(self._promise.max() > -np.inf)
        self._promise[class_id] *= 0.8
        self._members.append(Members(self.binned, conditions))
        self.record(len(self.steps), self._members[-1])
        self._points.append(np.zeros_like(self._points[0]))
        self._refit([len(self.steps) - 1, 0])
        return True

    def settle(self) -> None:
        self._refit(range(len(self.steps)))

    def polish(self) -> None:
        for _ in range(3):
            self.settle()

    def outputs(self) -> np.ndarray:
        return np.array(self._points)

    def loss(self, weights: list[Kept]) -> float:
        """The Brier score, which unlike the log loss is not ruled by a few confident mistakes."""

        def of_block(number: int) -> float:
            own = weights[number]()
            rows = np.flatnonzero(own)
            errors = self._probabilities[number]().take(rows, axis=0)
            errors[np.arange(len(rows)), self.binned.blocks[number].classes().take(rows)] -= 1
            return float(np.einsum("rc,rc,r->", errors, errors, own.take(rows)))

        return sum(self.binned.each(of_block))

    def tolerance(self, losses: list[float]) -> float:
        return 0.004 * losses[0]

    def _search(self, class_id: int) -> ConditionSearch:
        """On a long table, rows that the model has right are thinned, keeping the histograms' expected sums."""
        binned, most = self.binned, 1.5 * self._n_searched
        while True:
            bar, chance = self._stake_bars[class_id], self.random.random()
            taken, n_taken, sums = [], 0, np.zeros(3)
            for rows, pairs, own in binned.each(partial(self._gradients, class_id, bar, chance)):
                n_taken, sums = n_taken + len(rows), sums + own
                taken += [(rows, pairs)] if n_taken <= most else []
            hessian, variance, noise = sums.tolist()
            if binned.n_rows <= most:
                break
            self._stake_bars[class_id] = max(bar, 1e-3 * hessian / binned.n_rows) * max(n_taken / self._n_searched, 0.5)
            if n_taken < most:
                break
        self._moments[:, class_id] = hessian, variance
        expected, found = self._moments.sum(axis=1).tolist()
        self._dispersion = max(1e-3, min(1.0, found / expected)) if expected > 0 else 1.0
        regularisation = Regularisation(
            max_conditions=self.max_conditions,
            penalty=_SEARCH_PENALTY * self._dispersion,
            centring=0.8,
            discount=0.99,
            charge=_CHARGE * noise / max(hessian, 1e-9),
        )
        cells = binned.cells if n_taken == binned.n_rows else binned.cells_at([rows for rows, _ in taken])
        return ConditionSearch(binned, cells, joined(pairs for _, pairs in taken), regularisation)

    def _gradients(self, class_id: int, bar: float, chance: float, number: int) -> tuple[np.ndarray, np.ndarray, list]:
        n_rows = self.binned.blocks[number].n_rows
        rows, pairs = np.empty(n_rows, np.intp), np.empty((n_rows, 2))
        n_taken, *sums = kernels.class_gradients(*self._state(number), class_id, bar, chance, rows, pairs)
        return rows[:n_taken].copy(), pairs[:n_taken].copy(), sums

    def _state(self, number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._probabilities[number](), self.binned.blocks[number].classes(), self.weights[number]()

    def _refit(self, steps: Iterable[int]) -> None:
        of_rules = _PENALTY * self._dispersion, _SPARSITY * (len(self._promise) > 2)
        only = self._state(0) if len(self.binned.blocks) == 1 else None
        for step in steps:
            members, points, penalties = self._members[step], self._points[step], of_rules if step else (1e-3, 0.0)
            if only:  # on a small table, the calls cost more than their work
                kernels.refit_points(members[0], *only, points, *penalties)
            else:
                self._refit_in_blocks(members, points, penalties)

    def _refit_in_blocks(self, members: Members, points: np.ndarray, penalties: tuple[float, float]) -> None:
        slopes = np.sum(list(self.binned.each(lambda i: kernels.point_slopes(members[i], *self._state(i)))), axis=0)
        factors = kernels.move_points(points, slopes, *penalties)
        list(self.binned.each(lambda i: kernels.rescale(members[i], self._probabilities[i](), factors)))
