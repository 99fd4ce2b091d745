"""Association rules in their final order: by confidence, count, the shorter antecedent, and item order."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from rulelode.engine.data.items.values import code_type
from rulelode.engine.mining.associations import Associations
from rulelode.engine.runtime.threads import in_pieces, in_threads


@dataclass(frozen=True)
class Ranked:
    """Each rule is a place in the lattice of `source`, and one among its consequents."""

    source: Associations
    antecedents: np.ndarray
    consequents: np.ndarray
    counts: np.ndarray
    extras: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def item_ids(self) -> np.ndarray:
        return self.source.lattice.item_ids

    def sides(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Antecedents and consequents, as padded positions in `item_ids`."""
        left = self.source.lattice.sets.take(self.antecedents[rows].astype(np.intp), axis=0)
        return left, self.source.consequent_sets.take(self.consequents[rows].astype(np.intp), axis=0)


def ranked(rules: Associations) -> Ranked:
    keys, pieces = _Keys(rules), in_pieces(len(rules))
    parts = list(in_threads(keys.of, pieces))
    if rules.extras or not len(rules) or not keys.fit_a_word(max(error_rates.max() for error_rates, _ in parts)):
        table = pl.DataFrame([np.concatenate(same) for same in zip(*parts, strict=True)], orient="col")
        order = rules.take(table.select(pl.arg_sort_by(table.columns)).to_series().to_numpy().astype(np.intp))
        return Ranked(rules, order.antecedents, order.consequents, order.counts, order.extras)

    # A whole rule fits in one word, and sorting words is several times faster than finding their order.
    words = np.concatenate(list(in_threads(lambda part: keys.packed(*part), parts)))
    words.partition(len(words) // 2)
    list(in_threads(np.ndarray.sort, np.split(words, [len(words) // 2]), len(pieces) > 1))
    antecedents, consequents, counts = (np.empty(len(rules), dtype) for dtype in ("int32", "int32", "int64"))

    def unpack(rows: slice) -> None:
        antecedents[rows], consequents[rows], counts[rows] = keys.unpacked(words[rows])

    list(in_threads(unpack, pieces))
    return Ranked(rules, antecedents, consequents, counts, {})


class _Keys:
    """A rule sorts by its *error rate*, which is 1 - confidence, and then by its *tie*.

    At one confidence, the larger count has the larger antecedent count. So the tie is the antecedent's place among
    the sets from commonest to rarest, followed by the consequent.
    """

    def __init__(self, rules: Associations) -> None:
        self._rules, self._counts = rules, rules.lattice.counts
        most = int(self._counts.max(initial=0))
        rarity = most - self._counts
        self._by_count = np.argsort(rarity.astype(code_type(rarity.max(initial=0))), kind="stable").astype(np.int32)
        self._n_sets = np.uint64(len(rarity))
        self._n_consequents = np.uint64(len(rules.consequent_sets))
        self._places = np.empty(len(rarity), np.int64)
        self._places[self._by_count] = np.arange(len(rarity)) * len(rules.consequent_sets)
        self._scale = 2.0 * most * most  # unequal error rates differ by at least 2 once scaled

    def of(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        antecedents = self._rules.antecedents[rows]
        totals = self._counts.take(antecedents)
        error_rates = (totals - self._counts.take(self._rules.wholes[rows])) / totals
        return error_rates, self._places.take(antecedents) + self._rules.consequents[rows]

    def fit_a_word(self, greatest_error_rate: float) -> bool:
        return bool((greatest_error_rate * self._scale + 2) * float(self._n_sets) * float(self._n_consequents) < 2**64)

    def packed(self, error_rates: np.ndarray, ties: np.ndarray) -> np.ndarray:
        return (error_rates * self._scale).astype(np.uint64) * (self._n_sets * self._n_consequents) + ties.view(
            np.uint64
        )

    def unpacked(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Antecedents, consequents and counts."""
        leading = words // self._n_consequents
        error_rates = leading // self._n_sets
        antecedents = self._by_count.take((leading - error_rates * self._n_sets).view(np.int64))
        counts = np.rint((1 - error_rates / self._scale) * self._counts.take(antecedents))
        return antecedents, words - leading * self._n_consequents, counts
