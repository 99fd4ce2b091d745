"""Rules that give each class points. The softmax of a row's points is its probabilities."""

from typing import Any

import numpy as np

from rulelode.engine.boosting import output_kernels as kernels
from rulelode.engine.boosting.conditions import Conditions, Search, Taste
from rulelode.engine.boosting.grid import Cells, Grid
from rulelode.engine.boosting.growth import N_FOLDS, Grower

# Penalties and charges are in units of the *dispersion*: the gradients' variance over what the model expects. It is
# near 1 where the classes overlap, and falls towards 0 where rules separate them, so such rules can grow bold.
_PENALTY = 10.0
_SEARCH_PENALTY = 8.0
_CHARGE = 2.5
_SPARSITY = 0.03  # with more than two classes, so that most get no points from a rule
_STARTS = 4
_SEARCHED_ROWS = 16_000
_HELD_OUT_MINORITY = 1_000


class PointsGrower(Grower):
    most_steps = 500

    def __init__(self, *arguments: Any, n_classes: int) -> None:
        super().__init__(*arguments)
        n_rows = len(self.weights)
        totals = np.bincount(self.grid.classes, self.weights, n_classes) + 0.5
        self._probabilities = np.tile(totals / totals.sum(), (n_rows, 1))
        self._points = [np.log(totals / totals.sum())]
        self._members = [np.arange(n_rows, dtype=np.uint32)]
        # A class is searched when its last search promises the most. Of two, one stands for both.
        self._promise = np.where((totals > 0.5) & (np.arange(n_classes) >= (n_classes == 2)), np.inf, -np.inf)
        self._moments = np.zeros((2, n_classes))
        self._stake_bars = np.full(n_classes, 1e-300)
        self._dispersion = 1.0
        self._n_searched = max(_SEARCHED_ROWS, n_rows // 10)

    @classmethod
    def folds_needed(cls, grid: Grid) -> float:
        rows = np.bincount(grid.classes, grid.copies)
        return N_FOLDS * _HELD_OUT_MINORITY / max(1, rows.sum() - rows.max())

    def add(self) -> bool:
        found: dict[int, Conditions | None] = {}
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
        rows = conditions.rows(self.grid)
        self.record(len(self.steps), conditions, rows)
        self._members.append(rows)
        self._points.append(np.zeros_like(self._points[0]))
        self._refit(len(self.steps) - 1)
        self._refit(0)
        return True

    def settle(self) -> None:
        for step in range(len(self.steps)):
            self._refit(step)

    def polish(self) -> None:
        for _ in range(3):
            self.settle()

    def outputs(self) -> np.ndarray:
        return np.array(self._points)

    def loss(self, weights: np.ndarray) -> float:
        """The Brier score, which unlike the log loss is not ruled by a few confident mistakes."""
        rows = np.flatnonzero(weights)
        errors = self._probabilities.take(rows, axis=0)
        errors[np.arange(len(rows)), self.grid.classes.take(rows)] -= 1
        return float(np.einsum("rc,rc,r->", errors, errors, weights.take(rows)))

    def tolerance(self, losses: list[float]) -> float:
        return 0.004 * losses[0]

    def _search(self, class_id: int) -> Search:
        """On a long table, rows that the model has right are thinned, keeping the histograms' expected sums."""
        grid, n_rows = self.grid, len(self.weights)
        rows, pairs = np.empty(n_rows, np.intp), np.empty((n_rows, 2))
        while True:
            bar, chance = self._stake_bars[class_id], self.random.random()
            n_taken, hessian, variance, noise = kernels.class_gradients(
                self._probabilities, grid.classes, self.weights, class_id, bar, chance, rows, pairs
            )
            if n_rows <= 1.5 * self._n_searched:
                break
            self._stake_bars[class_id] = max(bar, 1e-3 * hessian / n_rows) * max(n_taken / self._n_searched, 0.5)
            if n_taken < 1.5 * self._n_searched:
                break
        self._moments[:, class_id] = hessian, variance
        expected, found = self._moments.sum(axis=1).tolist()
        self._dispersion = max(1e-3, min(1.0, found / expected)) if expected > 0 else 1.0
        taste = Taste(
            max_conditions=self.max_conditions,
            penalty=_SEARCH_PENALTY * self._dispersion,
            centring=0.8,
            discount=0.99,
            charge=_CHARGE * noise / max(hessian, 1e-9),
        )
        cells = grid.cells if n_taken == n_rows else Cells.of(grid.cells.by_row.take(rows[:n_taken], axis=0))
        return Search(grid, cells, pairs[:n_taken], taste)

    def _refit(self, step: int) -> None:
        penalty, sparsity = (_PENALTY * self._dispersion, _SPARSITY * (len(self._promise) > 2)) if step else (1e-3, 0.0)
        kernels.refit_points(
            self._members[step],
            self._points[step],
            self._probabilities,
            self.grid.classes,
            self.weights,
            penalty,
            sparsity,
        )
