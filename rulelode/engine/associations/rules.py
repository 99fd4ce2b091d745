"""Association rules, made by moving items of an itemset to the consequent."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from rulelode.engine.arrays import lengths_of
from rulelode.engine.associations.constraints import Sides
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.lattice import Lattice, distinct_rows
from rulelode.engine.baskets.walk import count_itemsets
from rulelode.engine.mining.search import TooManyResults


@dataclass(frozen=True)
class Associations:
    """Each rule is two places in the lattice and one in `consequent_sets`, all in item order."""

    lattice: Lattice
    consequent_sets: np.ndarray
    consequent_set_counts: np.ndarray
    wholes: np.ndarray
    antecedents: np.ndarray
    consequents: np.ndarray
    extras: dict[str, np.ndarray] = field(default_factory=dict)  # what filters worked out, such as p_value

    def __len__(self) -> int:
        return len(self.wholes)

    @property
    def counts(self) -> np.ndarray:
        return self.lattice.counts.take(self.wholes)

    @property
    def antecedent_counts(self) -> np.ndarray:
        return self.lattice.counts.take(self.antecedents)

    @property
    def consequent_counts(self) -> np.ndarray:
        return self.consequent_set_counts.take(self.consequents)

    def take(self, rows: np.ndarray, **more: np.ndarray) -> "Associations":
        """These rules, with further extras that are given for all."""
        places = {name: getattr(self, name).take(rows) for name in ("wholes", "antecedents", "consequents")}
        return replace(self, **places, extras={name: column[rows] for name, column in (self.extras | more).items()})

    @classmethod
    def joined(cls, parts: list["Associations"]) -> "Associations":
        """Rules from different searches, over a lattice of just their own sets and with no links."""

        def merged(
            tables: list[tuple[np.ndarray, np.ndarray, np.ndarray]],
        ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            width = max(sets.shape[1] for _, sets, _ in tables)
            rows = [
                np.pad(np.append(ids, -1)[sets], ((0, 0), (0, width - sets.shape[1])), constant_values=-1)
                for ids, sets, _ in tables
            ]
            sets, places = distinct_rows(np.vstack(rows))
            counts = np.zeros(len(sets), np.int64)
            counts[places] = np.concatenate([counts for *_, counts in tables])
            return np.where(sets < 0, -1, np.searchsorted(item_ids, sets)), counts, places

        item_ids = np.unique(np.concatenate([part.lattice.item_ids for part in parts]))
        wholes = [(p.lattice.item_ids, p.lattice.sets[p.wholes], p.counts) for p in parts]
        antecedents = [(p.lattice.item_ids, p.lattice.sets[p.antecedents], p.antecedent_counts) for p in parts]
        sets, counts, places = merged(wholes + antecedents)
        following = merged([(p.lattice.item_ids, p.consequent_sets[p.consequents], p.consequent_counts) for p in parts])
        lattice = Lattice(item_ids, sets, lengths_of(sets), counts, places[:0], places[:0])
        extras = {name: np.concatenate([part.extras[name] for part in parts]) for name in parts[0].extras}
        return cls(
            lattice, *following[:2], places[: len(places) // 2], places[len(places) // 2 :], following[2], extras
        )

    def commonest_first(self) -> "Associations":
        """Ties go to the shorter, then to item order."""
        return self.take(np.lexsort((self.antecedents, self.wholes, -self.counts)))

    def ranked(self) -> "Associations":
        """By confidence, count, the shorter antecedent, and item order."""
        counts, n_pairs = self.counts, len(self.lattice.counts) * len(self.consequent_sets)
        pairs = self.antecedents.astype(np.int64) * len(self.consequent_sets) + self.consequents
        rarity = counts.max(initial=0) - counts
        ties = [rarity * n_pairs + pairs] if int(rarity.max(initial=0) + 1) * n_pairs < 2**63 else [rarity, pairs]
        keys = pl.DataFrame([-counts / self.antecedent_counts, *ties], orient="col")
        return self.take(keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy().astype(np.intp))


def make_rules(
    lattice: Lattice,
    baskets: Baskets,
    sides: Sides,
    min_confidence: float,
    max_conditions: int | None,
    max_consequents: int,
    limit: int,
) -> Associations:
    """Moving a further item can only lower confidence, so only confident rules are taken further."""
    item_ids, counts = lattice.item_ids, lattice.counts
    may_follow = sides.consequent.allowed[item_ids]
    may_lead = sides.antecedent.admits(item_ids, lattice.sets) & (
        lattice.lengths.astype(np.int64) <= (max_conditions or len(item_ids))
    )
    wholes = lattice.members[sides.whole.admits(item_ids, lattice.sets[lattice.members])].astype(np.int32)
    # Items move in ascending order, so that each consequent is reached once: the next is at `earliest` or later.
    antecedents, earliest, moved = (
        wholes,
        np.zeros(len(wholes), np.int32),
        np.zeros((len(wholes), 0), lattice.sets.dtype),
    )
    found, n_found, width = [], 0, min(max_consequents, lattice.sets.shape[1])
    for size in range(1, width + 1):
        lengths, whole_counts, steps = lattice.lengths.take(antecedents), counts.take(wholes), []
        for position, subsets in enumerate(lattice.subsets):
            rows = np.flatnonzero((lengths > max(position, 1)) & (earliest <= position))
            shorter = subsets.take(antecedents.take(rows))
            confident = np.flatnonzero(whole_counts.take(rows) / counts.take(shorter) >= min_confidence)
            rows, shorter = rows.take(confident), shorter.take(confident)
            items = lattice.sets[:, position][antecedents.take(rows)]
            step = [
                wholes.take(rows),
                shorter,
                np.full(len(rows), position, np.int32),
                np.column_stack([moved.take(rows, axis=0), items]),
            ]
            steps.append(step if may_follow.all() else [part[may_follow[items]] for part in step])
            is_rule = may_lead.take(steps[-1][1]) & sides.consequent.admits(item_ids, steps[-1][3])
            rules = [steps[-1][0], steps[-1][1], np.pad(steps[-1][3], ((0, 0), (0, width - size)), constant_values=-1)]
            found.append(rules if is_rule.all() else [part[is_rule] for part in rules])
            n_found += len(found[-1][0])
            if max(n_found, sum(len(step[0]) for step in steps) // 10) > limit:
                raise TooManyResults("rules")
        if size < width:
            wholes, antecedents, earliest, moved = map(np.concatenate, zip(*steps, strict=True))

    wholes, antecedents, moved = map(np.concatenate, zip(*found, strict=True))
    if width == 1:
        singles = slice(len(item_ids))
        return Associations(
            lattice, lattice.sets[singles, :1], counts[singles], wholes, antecedents, moved[:, 0].astype(np.int32)
        )
    sets, consequents = distinct_rows(moved)
    return Associations(
        lattice, sets, count_itemsets(baskets, np.append(item_ids, -1)[sets]), wholes, antecedents, consequents
    )
