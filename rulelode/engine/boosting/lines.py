"""Rules that each add a short line to a base line."""

from typing import Any, NamedTuple

import numpy as np

from rulelode.engine.boosting import output_kernels as kernels
from rulelode.engine.boosting.conditions import Conditions, Search, Taste
from rulelode.engine.boosting.grid import Grid
from rulelode.engine.boosting.growth import N_FOLDS, Grower

_PENALTY = 3.0  # on standardised terms
_DISCOUNT = 0.8
_LEAST_TERM_GAIN = 0.3  # times the residuals' variance
_RULE_TERMS, _SCARCE_RULE_TERMS = 3, 12
_CANDIDATE_TERMS = 24  # on a wide table, those most aligned with the residuals; also the most in the base
_SLOPES_TRIED, _SCARCE_SLOPES_TRIED = 1, 4
_HELD_OUT_ROWS = 1_500
_SCARCE_ROWS = 20  # for each allowed rule; with more, the rules are too few to overfit


class _Rule(NamedTuple):
    gain: float
    conditions: Conditions
    rows: np.ndarray
    line: np.ndarray


class LinesGrower(Grower):
    most_steps = 1_500

    def __init__(self, *arguments: Any, max_rules: int | None) -> None:
        """Scarce rules take long steps, and are refitted. Otherwise short steps average out the noise."""
        super().__init__(*arguments)
        assert self.grid.design is not None
        self._terms = np.ascontiguousarray(self.grid.design[:, :-1])
        self._residuals = self.grid.design[:, -1].copy()
        n_rows, self._total = self.grid.weights.sum(), self.weights.sum()
        self._is_scarce = max_rules is not None and n_rows >= _SCARCE_ROWS * max_rules
        self._rate = 0.6 if self._is_scarce else float(np.clip(n_rows**0.5 / 220, 0.1, 0.5))
        self._discount = 0.97 if self._is_scarce else _DISCOUNT
        self._taste = Taste(
            max_conditions=self.max_conditions,
            penalty=5.0,
            least_hessian=min(5.0 if self._is_scarce else 1.0, self._total / 4),
            centring=0.5,
            discount=self._discount,
        )
        self._negligible, self._variance = 1e-12 * self.loss(self.weights), 0.0
        everything = Conditions(np.ones(0, bool), np.zeros(0))
        self._rules = [self._fitted(everything, np.arange(len(self.weights), dtype=np.uint32), is_base=True)]
        self._apply(self._rules[0], -1)

    @classmethod
    def folds_needed(cls, grid: Grid) -> float:
        return N_FOLDS * _HELD_OUT_ROWS / grid.copies.sum()

    def add(self) -> bool:
        """Look for rows that a constant would help, and for rows that a slope would."""
        self._variance = self.loss(self.weights) / self._total
        n_terms = self._terms.shape[1]
        found = []
        for term in (
            0,
            *(1 + self.random.permutation(n_terms - 1)[: _SCARCE_SLOPES_TRIED if self._is_scarce else _SLOPES_TRIED]),
        ):
            if conditions := self._search(np.eye(1, n_terms, term)[0]).best(1):
                found.append(self._fitted(conditions, conditions.rows(self.grid)))
        best = max(found, key=lambda rule: rule.gain, default=None)
        if best is None or best.gain <= self._negligible:
            return False
        best = self._revised(best) if self._is_scarce else best
        self._rules.append(best._replace(line=best.line * self._rate))
        self._apply(self._rules[-1], -1)
        self.record(len(self.steps), best.conditions, best.rows)
        return True

    def settle(self) -> None:
        if self._is_scarce:
            self._refit(revise=False)

    def polish(self) -> None:
        for _ in range(3 * self._is_scarce):
            self._refit(revise=True)
            self._refit(revise=False)

    def outputs(self) -> np.ndarray:
        return np.array([rule.line for rule in self._rules])

    def loss(self, weights: np.ndarray) -> float:
        return float(np.einsum("r,r,r->", self._residuals, self._residuals, weights))

    def tolerance(self, losses: list[float]) -> float:
        return 0.002 * min(losses) + 1e-6 * losses[0]

    def _search(self, line: np.ndarray) -> Search:
        pairs = np.empty((len(self.weights), 2))
        kernels.line_gradients(self.grid.design_by_term, line, self._residuals, self.weights, pairs)
        return Search(self.grid, self.grid.cells, pairs, self._taste)

    def _fitted(self, conditions: Conditions, rows: np.ndarray, is_base: bool = False) -> _Rule:
        max_terms = _CANDIDATE_TERMS if is_base else _SCARCE_RULE_TERMS if self._is_scarce else _RULE_TERMS
        line = np.zeros(self._terms.shape[1])
        candidates = np.arange(self._terms.shape[1])
        if len(line) > 1 + _CANDIDATE_TERMS:
            weights, residuals = self.weights.take(rows), self._residuals.take(rows)
            centred = (residuals - np.sum(residuals * weights) / max(weights.sum(), 1e-9)) * weights
            alignment = np.abs(np.einsum("r,rt->t", centred, self._terms.take(rows, axis=0)))
            candidates = np.append(0, np.sort(1 + np.argsort(-alignment[1:], kind="stable")[:_CANDIDATE_TERMS]))
        data = self._terms, self._residuals, self.weights
        gain = kernels.sparse_line(
            *data,
            rows,
            candidates,
            _PENALTY * (1 + self._is_scarce),
            _LEAST_TERM_GAIN * self._variance,
            max_terms,
            line,
        )
        return _Rule(gain * self._discount ** conditions.costs.sum(), conditions, rows, line)

    def _revised(self, rule: _Rule) -> _Rule:
        """With the conditions that best suit its own line, if those lead to a better rule."""
        size = np.sqrt(np.mean(self._values(rule) ** 2))
        if size < 1e-150:
            return rule
        conditions = self._search(rule.line / size).improved(rule.conditions)
        if np.array_equal(conditions.allowed, rule.conditions.allowed):
            return rule
        rows = conditions.rows(self.grid)
        is_enough = self.weights.take(rows).sum() >= self._taste.least_hessian
        return max(rule, self._fitted(conditions, rows), key=lambda each: each.gain) if is_enough else rule

    def _refit(self, revise: bool) -> None:
        for step, rule in enumerate(self._rules):
            self._apply(rule, 1)
            rule = self._fitted(rule.conditions, rule.rows, is_base=not step)
            if revise and step:
                rule = self._revised(self._revised(rule))
                self.record(step, rule.conditions, rule.rows)
            self._rules[step] = rule
            self._apply(rule, -1)

    def _apply(self, rule: _Rule, sign: int) -> None:
        self._residuals[rule.rows] += self._values(rule) * sign

    def _values(self, rule: _Rule) -> np.ndarray:
        # Without BLAS, whose own threads would fight with the folds'.
        return np.einsum("rt,t->r", self._terms.take(rule.rows, axis=0), rule.line)
