"""What growing points and growing lines share: the rules so far, and choosing how many."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import methodcaller
from threading import Event

import numpy as np

from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.learners.additive.binned_matrix import BinnedMatrix
from rulelode.engine.learners.additive.conditions import Members
from rulelode.engine.runtime.spillable import Kept
from rulelode.engine.runtime.threads import in_threads
from rulelode.messages import progress

N_FOLDS = 5
_STEPS_PER_RULE = 3  # a step may find a rule again, and then only adds to it
_ROUND_GROWTH = 1.15


@dataclass(frozen=True)
class Sum:
    """Rules with what each adds [1 + rules, classes or terms]. The first is the base."""

    rules: list[tuple[Item, ...]]
    outputs: np.ndarray


class Grower(ABC):
    """Adds rules for the rows outside a fold. Those in it are carried along, so their loss is at hand."""

    most_steps: int  # where the size is left to cross-validation

    def __init__(
        self, binned: BinnedMatrix, columns: tuple[Column, ...], fold: int | None, max_conditions: int, seed: int
    ) -> None:
        self.binned, self.max_conditions, self._columns = binned, max_conditions, columns
        self.weights, self.held_out = [block.weights for block in binned.blocks], list[Kept]()
        if fold is not None:
            for number, block in enumerate(binned.blocks):
                held_out = block.held_out(fold, N_FOLDS)
                self.weights[number] = binned.spillables.state.keep(block.weights() - held_out)
                self.held_out.append(binned.spillables.cells.keep(held_out))
        self.random = np.random.default_rng(seed)
        self.steps: list[tuple[Item, ...]] = [()]
        self._spellings: dict[tuple[int, ...], tuple[tuple[Item, ...], bool]] = {}
        self._is_negated = {0: False}
        self.is_finished = False

    @classmethod
    @abstractmethod
    def folds_needed(cls, binned: BinnedMatrix) -> float:
        """Of the five, to hold out enough rows for a steady estimate."""

    @abstractmethod
    def add(self) -> bool:
        """Take one step, if any rule would help."""

    @abstractmethod
    def outputs(self) -> np.ndarray:
        """Of the base and each step."""

    @abstractmethod
    def loss(self, weights: list[Kept]) -> float: ...

    @abstractmethod
    def tolerance(self, losses: list[float]) -> float:
        """How far above the least loss a smaller model is still preferred."""

    def settle(self) -> None:  # noqa: B027
        """Refit the outputs, at the end of a round."""

    def polish(self) -> None:  # noqa: B027
        """Make the most of a fixed number of rules."""

    def record(self, step: int, members: Members) -> None:
        """Conditions that pick the same rows as earlier ones, or just the others, are taken as those."""
        if self.held_out:  # a fold's rules are only counted
            self.steps[step : step + 1] = [()]
            return
        is_first_picked = members[0][:1].tolist() == [0]

        def fingerprint(number: int) -> int:
            unlike_first = np.full(self.binned.blocks[number].n_rows, is_first_picked)
            unlike_first[members[number]] = not is_first_picked
            return hash(np.packbits(unlike_first).tobytes()) if unlike_first.any() else 0

        key = tuple(self.binned.each(fingerprint))
        if key not in self._spellings:
            is_everything = is_first_picked and not any(key)
            items = () if is_everything else members.conditions.items(self.binned, self._columns)
            self._spellings[key] = items, is_first_picked
        items, had_first = self._spellings[key]
        self.steps[step : step + 1] = [items]
        self._is_negated[step] = had_first != is_first_picked

    def grow(self, n_steps: int, stop: Event, max_rules: float = math.inf) -> None:
        while len(self.steps) <= n_steps and not self.is_finished and not stop.is_set():
            self.is_finished = not self.add() or (len(self.steps) > max_rules and len(set(self.steps)) > max_rules)
        self.settle()

    def merged(self, outputs: np.ndarray) -> Sum:
        """The steps that `outputs` are for, with repeats added together."""
        places: dict[tuple[Item, ...], int] = {}
        owners = [places.setdefault(step, len(places)) for step in self.steps[: len(outputs)]]
        sums = np.zeros((len(places), outputs.shape[1]))
        is_negated = np.array([self._is_negated[step] for step in range(len(outputs))])
        np.add.at(sums, owners, np.where(is_negated[:, None], -outputs, outputs))
        sums[0] += outputs[is_negated].sum(axis=0)
        return Sum(list(places), sums)


def grown_to(grower: Grower, max_rules: int) -> Sum:
    for n_steps in _rounds(_STEPS_PER_RULE * max_rules):
        progress(f"Adding rules: {len(grower.steps) - 1:,} so far")
        grower.grow(n_steps, Event(), max_rules)
        if grower.is_finished:
            break
    grower.polish()
    return grower.merged(grower.outputs())


def grown_by_folds(whole: Grower, grower_for: Callable[[int], Grower]) -> tuple[Sum, dict[str, np.ndarray]]:
    """The model on all rows grows beside those of the folds, and is then taken back to the size that suits them.

    Also returns each round's size and held-out loss.
    """
    binned, stop = whole.binned, Event()
    drawn = range(min(N_FOLDS, math.ceil(whole.folds_needed(binned))))
    folds = [grower_for(fold) for fold in drawn if binned.class_copies.sum() > max(fold, 1)]
    history, losses, chosen = [], [], 0
    for n_steps in _rounds(whole.most_steps if folds else 0):
        progress(f"Adding rules: {len(whole.steps) - 1:,} so far")
        list(in_threads(methodcaller("grow", n_steps, stop), [whole, *folds], on_exit=stop.set))
        history.append(whole.outputs())
        losses.append(sum(fold.loss(fold.held_out) for fold in folds))
        chosen = int(np.argmax(np.array(losses) <= min(losses) + whole.tolerance(losses)))
        if whole.is_finished or n_steps >= 1.5 * len(history[chosen]) + 20:
            break
    search = {
        "n_rules": np.array([len(set(whole.steps[: len(outputs)])) - 1 for outputs in history]),
        "loss": np.array(losses) / (sum(total(fold.held_out) for fold in folds) or 1),
        "chosen": np.arange(len(losses)) == chosen,
    }
    return whole.merged(history[chosen]), search


def total(weights: list[Kept]) -> float:
    return sum(own().sum() for own in weights)


def _rounds(most: int) -> Iterator[int]:
    n_steps = 0
    while n_steps < most:
        yield n_steps
        n_steps = max(n_steps + 1, round(n_steps * _ROUND_GROWTH))
    yield most
