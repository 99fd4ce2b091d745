"""Which items may, and must, be on each side of a rule."""

from dataclasses import dataclass, replace

import numpy as np

from rulelode.engine.data.baskets.baskets import Baskets
from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.data.items.items import Items
from rulelode.engine.data.items.vocabulary import Vocabulary
from rulelode.engine.data.rows.targets import class_named
from rulelode.messages import UsageError, flag
from rulelode.options.mining import ItemConstraints, RuleOptions


@dataclass(frozen=True)
class Constraint:
    allowed: np.ndarray  # for each item
    required: list[np.ndarray]  # groups of items, each of which must give at least one

    def admits(self, item_ids: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """For each set of positions in `item_ids`, padded with -1."""
        admitted = np.ones(len(sets), bool)
        if not self.allowed[item_ids].all():
            admitted &= np.append(self.allowed[item_ids], True)[sets].all(axis=1)
        for group in self.required:
            admitted &= np.append(group[item_ids], False)[sets].any(axis=1)
        return admitted

    def narrowed(self, baskets: Transactions) -> Transactions:
        """What a search for such sets needs of the baskets.

        Itemsets that meet the constraints keep their counts; others may lose baskets.
        """
        return baskets if self.allowed.all() and not self.required else baskets.mapped(self._narrow)

    def _narrow(self, baskets: Baskets) -> Baskets:
        needed = np.ones(len(baskets), bool)
        for group in self.required:
            needed &= baskets.holding_any(group)
        if not needed.all():
            baskets = baskets.take(np.flatnonzero(needed))
        if not self.allowed.all():
            baskets = baskets.recoded(np.where(self.allowed, np.arange(baskets.n_items), -1), baskets.n_items)
        return baskets


@dataclass(frozen=True)
class Sides:
    antecedent: Constraint
    consequent: Constraint
    whole: Constraint

    def classes(self, n_inputs: int) -> np.ndarray | None:
        """In a table with classes, those that a rule may predict. None if some input item is required."""
        wanted, inputs = self.consequent.allowed[n_inputs:], self.antecedent.allowed
        for group in self.whole.required:
            if not group[:n_inputs].any():
                wanted = wanted & group[n_inputs:]
            elif not np.array_equal(group, inputs):
                return None
        return wanted


CONSTRAINTS = [verb + side for side in ("", "_antecedent", "_consequent") for verb in ("require", "allow", "bar")]


def sides_of(options: RuleOptions, items: Items) -> Sides:
    """The options name items or, in a table, columns. A required column gives one of its items."""
    antecedent, consequent, either = (
        constraint_of(options, items, suffix) for suffix in ("_antecedent", "_consequent", "")
    )
    left = antecedent.allowed & either.allowed
    right = consequent.allowed & either.allowed
    if items.class_names:
        is_class = np.arange(items.n_ids) >= items.n_inputs
        left, right = left & ~is_class, right & is_class
    if options.positive is not None:
        if not (isinstance(items, Vocabulary) and items.class_names):
            raise UsageError("--positive names a class, so it needs a --target.")
        classes = (
            replace(items.target, categories=items.classes, kind="category", value_type="text")
            if items.target.is_binned
            else items.target
        )
        right &= np.arange(items.n_ids) == items.n_inputs + class_named(classes, options.positive, "--positive")
    required = [*either.required, *antecedent.required, *consequent.required]
    limited = [side for side in (left, right) if not np.array_equal(side, left | right)]
    sides = Sides(
        Constraint(left, antecedent.required),
        Constraint(right, consequent.required),
        Constraint(left | right, required + limited),
    )
    for side in (sides.antecedent, sides.consequent, Constraint(left | right, required)):
        if not all((group & side.allowed).any() for group in side.required if group.any()):
            raise UsageError("A required item is also barred, or not among the allowed ones. Remove one of the two.")
    return sides


def constraint_of(options: ItemConstraints, items: Items, suffix: str = "") -> Constraint:
    required, allowed, barred = (
        [items.named(name, flag(verb + suffix)) for name in getattr(options, verb + suffix)]
        for verb in ("require", "allow", "bar")
    )
    if allowed and not suffix:  # an item required on one side is allowed there
        names = (*getattr(options, "require_antecedent", ()), *getattr(options, "require_consequent", ()))
        allowed += [items.named(name, "--require") for name in names]
    nothing = np.zeros(items.n_ids, bool)
    return Constraint(
        (np.any([*allowed, *required], axis=0) if allowed else ~nothing) & ~np.any([nothing, *barred], axis=0),
        required,
    )
