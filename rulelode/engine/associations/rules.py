"""Association rules, made by moving items of an itemset to the consequent."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rulelode.engine.arrays import lengths_of
from rulelode.engine.associations.constraints import Sides
from rulelode.engine.baskets.baskets import Baskets
from rulelode.engine.baskets.lattice import Lattice, distinct_rows
from rulelode.engine.baskets.walk import count_itemsets
from rulelode.engine.mining.search import TooManyResults
from rulelode.engine.threads import THREADED_ROWS, in_threads

_UNADMITTED_PER_RULE = 10  # confident rules that constraints turn down take memory too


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
    wholes = lattice.members.astype(np.int32)
    if sides.whole.required:
        wholes = wholes[sides.whole.admits(item_ids, lattice.sets[wholes])]
    # Items move in ascending order, so that each consequent is reached once: the next is at `earliest` or later.
    antecedents, earliest, moved = (
        wholes,
        np.zeros(len(wholes), np.int32),
        np.zeros((len(wholes), 0), lattice.sets.dtype),
    )
    found, n_found, width = [], 0, min(max_consequents, lattice.sets.shape[1])

    def move(state: list[np.ndarray], lengths: np.ndarray, position: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """The confident rules that come of moving one position: all, to go on from, and those that are admitted."""
        wholes, antecedents, earliest, moved = state
        rows = np.flatnonzero((lengths > max(position, 1)) & (earliest <= position))
        shorter = lattice.subsets[position].take(antecedents.take(rows))
        confident = np.flatnonzero(counts.take(wholes.take(rows)) / counts.take(shorter) >= min_confidence)
        rows, shorter = rows.take(confident), shorter.take(confident)
        items = lattice.sets[:, position][antecedents.take(rows)]
        step = [
            wholes.take(rows),
            shorter,
            np.full(len(rows), position, np.int32),
            np.column_stack([moved.take(rows, axis=0), items]),
        ]
        if not may_follow.all():
            step = [part[may_follow[items]] for part in step]
        is_rule = may_lead.take(step[1]) & sides.consequent.admits(item_ids, step[3])
        rules = [step[0], step[1], np.pad(step[3], ((0, 0), (0, width - step[3].shape[1])), constant_values=-1)]
        return step, rules if is_rule.all() else [part[is_rule] for part in rules]

    state = [wholes, antecedents, earliest, moved]
    for size in range(1, width + 1):
        steps = []
        for step, rules in in_threads(
            partial(move, state, lattice.lengths.take(state[1])),
            range(len(lattice.subsets)),
            len(state[0]) > THREADED_ROWS,
        ):
            steps.append(step)
            found.append(rules)
            n_found += len(rules[0])
            if max(n_found, sum(len(step[0]) for step in steps) // _UNADMITTED_PER_RULE) > limit:
                raise TooManyResults("rules")
        if size < width:
            state = list(map(np.concatenate, zip(*steps, strict=True)))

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
