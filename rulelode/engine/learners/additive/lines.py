"""Rules that each add a short line to a base line."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from rulelode.engine.learners.additive import output_kernels as kernels
from rulelode.engine.learners.additive.binned_matrix import BinnedMatrix, SampleRows, joined, searched_rows
from rulelode.engine.learners.additive.conditions import ConditionSearch, Members, Regularisation, RuleMask
from rulelode.engine.learners.additive.growth import N_FOLDS, Grower, total
from rulelode.engine.runtime.spillable import Kept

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
    members: Members
    line: np.ndarray


class _Sample(NamedTuple):
    """The rows of each block that searches take on a long table, with weights that stand for the others too."""

    rows: Sequence[np.ndarray]
    weights: Sequence[np.ndarray]
    cells: SampleRows


class LinesGrower(Grower):
    most_steps = 1_500

    def __init__(self, *arguments: Any, max_rules: int | None) -> None:
        """Scarce rules take long steps, and are refitted. Otherwise short steps average out the noise."""
        super().__init__(*arguments)
        binned = self.binned
        self._residuals = [binned.spillables.state.keep(block.by_term()[-1].copy()) for block in binned.blocks]
        self._n_terms = binned.blocks[0].terms().shape[1]
        self._sample: _Sample | None = None
        n_rows, self._total = total([block.weights for block in binned.blocks]), total(self.weights)
        self._is_scarce = max_rules is not None and n_rows >= _SCARCE_ROWS * max_rules
        self._rate = 0.6 if self._is_scarce else float(np.clip(n_rows**0.5 / 220, 0.1, 0.5))
        self._discount = 0.97 if self._is_scarce else _DISCOUNT
        self._regularisation = Regularisation(
            max_conditions=self.max_conditions,
            penalty=5.0,
            least_hessian=min(5.0 if self._is_scarce else 1.0, self._total / 4),
            centring=0.5,
            discount=self._discount,
        )
        self._negligible, self._variance = 1e-12 * self.loss(self.weights), 0.0
        self._rules = [self._fitted(Members(binned, RuleMask.none()), is_base=True)]
        self._apply(self._rules[0], -1)

    @classmethod
    def folds_needed(cls, binned: BinnedMatrix) -> float:
        return N_FOLDS * _HELD_OUT_ROWS / binned.class_copies.sum()

    def add(self) -> bool:
        """Look for rows that a constant would help, and for rows that a slope would."""
        self._variance = self.loss(self.weights) / self._total
        self._thin()
        n_slopes = _SCARCE_SLOPES_TRIED if self._is_scarce else _SLOPES_TRIED
        found = []
        for term in (0, *(1 + self.random.permutation(self._n_terms - 1)[:n_slopes])):
            line = np.zeros(self._n_terms)
            line[term] = 1
            if conditions := self._search(line).best(1):
                found.append(self._fitted(Members(self.binned, conditions)))
        best = max(found, key=lambda rule: rule.gain, default=None)
        if best is None or best.gain <= self._negligible:
            return False
        best = self._revised(best) if self._is_scarce else best
        self._rules.append(best._replace(line=best.line * self._rate))
        self._apply(self._rules[-1], -1)
        self.record(len(self.steps), best.members)
        if not self._is_scarce:  # it is never refitted
            best.members.forget()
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

    def loss(self, weights: list[Kept]) -> float:
        def of_block(number: int) -> float:
            residuals = self._residuals[number]()
            return float(np.einsum("r,r,r->", residuals, residuals, weights[number]()))

        return sum(self.binned.each(of_block))

    def tolerance(self, losses: list[float]) -> float:
        return 0.002 * min(losses) + 1e-6 * losses[0]

    def _thin(self) -> None:
        n_searched = searched_rows(self.binned.n_rows, is_numbers=True)
        if self.binned.n_rows <= 1.5 * n_searched:
            return
        spread = self._variance**0.5 or 1.0
        bar, chance = 2 * spread * self._total / n_searched, self.random.random()

        def of_block(number: int) -> tuple[np.ndarray, np.ndarray]:
            weights = kernels.thinned(self._residuals[number](), self.weights[number](), spread, bar, chance)
            return (rows := np.flatnonzero(weights > 0)), weights.take(rows)

        rows, weights = zip(*self.binned.each(of_block), strict=True)
        self._sample = _Sample(rows, weights, self.binned.cells_at(rows))

    def _search(self, line: np.ndarray) -> ConditionSearch:
        binned, sample = self.binned, self._sample

        def of_block(number: int) -> np.ndarray:
            terms, slopes, residuals = binned.blocks[number].by_term(), line, self._residuals[number]()
            if sample is None:
                weights = self.weights[number]()
            else:
                used, rows, weights = np.flatnonzero(line), sample.rows[number], sample.weights[number]
                terms, slopes, residuals = terms[np.ix_(used, rows)], line[used], residuals.take(rows)
            pairs = np.empty((len(weights), 2))
            kernels.line_gradients(terms, slopes, residuals, weights, pairs)
            return pairs

        return ConditionSearch(
            binned,
            binned.cells if sample is None else sample.cells,
            joined(binned.each(of_block)),
            self._regularisation,
        )

    def _state(self, number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.binned.blocks[number].terms(), self._residuals[number](), self.weights[number]()

    def _fitted(self, members: Members, is_base: bool = False) -> _Rule:
        max_terms = _CANDIDATE_TERMS if is_base else _SCARCE_RULE_TERMS if self._is_scarce else _RULE_TERMS
        line, candidates = np.zeros(self._n_terms), self._candidates(members)
        products = reduce(
            add, self.binned.each(lambda i: kernels.line_products(*self._state(i), members[i], candidates))
        )
        penalty, least_gain = _PENALTY * (1 + self._is_scarce), _LEAST_TERM_GAIN * self._variance
        gain = kernels.sparse_line(products, candidates, penalty, least_gain, max_terms, line)
        return _Rule(gain * self._discount ** members.conditions.costs.sum(), members, line)

    def _candidates(self, members: Members) -> np.ndarray:
        if self._n_terms <= 1 + _CANDIDATE_TERMS:
            return np.arange(self._n_terms)

        def of_block(number: int) -> np.ndarray:
            terms, residuals, weights = (own.take(members[number], axis=0) for own in self._state(number))
            return np.array([np.einsum("r,rt->t", factors, terms) for factors in (weights, weights * residuals)])

        sums, products = reduce(add, self.binned.each(of_block))
        alignment = np.abs(products - sums * (products[0] / max(sums[0], 1e-9)))
        return np.append(0, np.sort(1 + np.argsort(-alignment[1:], kind="stable")[:_CANDIDATE_TERMS]))

    def _revised(self, rule: _Rule) -> _Rule:
        """With the conditions that best suit its own line, if those lead to a better rule."""
        binned, before = self.binned, rule.members.conditions

        def squares(number: int) -> np.ndarray:
            # Without BLAS, whose own threads would fight with the folds'.
            values = np.einsum("rt,t->r", binned.blocks[number].terms().take(rule.members[number], axis=0), rule.line)
            return np.array([np.sum(values**2), len(values)])

        size = np.sqrt(np.divide(*reduce(add, binned.each(squares))))
        if size < 1e-150:
            return rule
        conditions = self._search(rule.line / size).improved(before)
        if np.array_equal(conditions.allowed, before.allowed):
            return rule
        members = Members(binned, conditions)
        is_enough = (
            sum(binned.each(lambda i: self.weights[i]().take(members[i]).sum())) >= self._regularisation.least_hessian
        )
        return max(rule, self._fitted(members), key=lambda each: each.gain) if is_enough else rule

    def _refit(self, revise: bool) -> None:
        for step, rule in enumerate(self._rules):
            self._apply(rule, 1)
            rule = self._fitted(rule.members, is_base=not step)
            if revise and step:
                self._thin()
                rule = self._revised(self._revised(rule))
                self.record(step, rule.members)
            self._rules[step] = rule
            self._apply(rule, -1)

    def _apply(self, rule: _Rule, sign: int) -> None:
        line = rule.line * sign
        list(self.binned.each(lambda i: kernels.add_line(*self._state(i)[:2], rule.members[i], line)))
