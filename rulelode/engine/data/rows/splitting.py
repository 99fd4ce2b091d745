"""Seeded samples and cross-validation folds."""

import warnings
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from rulelode.engine.data.items.values import code_type
from rulelode.engine.data.rows.encoded import EncodedTable
from rulelode.engine.runtime import memory
from rulelode.engine.runtime.arrays import dealt, stretches
from rulelode.messages import RulelodeError, listing, note

_BYTES_PER_DRAWN_ROW = 10
_BYTES_PER_FOLDED_ROW = 60


def sample(table: EncodedTable, size: float, seed: int) -> EncodedTable:
    """A fraction (up to 1) or a number of the rows, in their order.

    Classes keep their shares, each has a row if there is room, and a smaller sample lies inside a larger one.
    """
    table.require_local("--sample runs")
    n_rows = max(1, round(size * len(table))) if size <= 1 else int(size)
    if n_rows > len(table):
        note(f"--sample asks for {n_rows:,} rows, which is more than there are, so all are used.")
    if n_rows >= len(table):
        return table
    return table.where(_drawn(table, n_rows, seed))


def holding_out(table: EncodedTable, share: float, seed: int) -> tuple[EncodedTable, EncodedTable]:
    """The rows to train on, and a share to hold out. Classes keep their shares."""
    n_training = min(len(table) - 1, round((1 - share) * len(table)))
    if n_training < 1:
        raise RulelodeError(f"{len(table)} rows are too few to hold out {share:g} of them. Use --threshold.")
    is_training = _drawn(table, n_training, seed)
    return table.where(is_training), table.where(~is_training)


def _drawn(table: EncodedTable, n_rows: int, seed: int) -> np.ndarray:
    """Marks the first rows of each class in a shuffle of them all."""
    memory.require(_BYTES_PER_DRAWN_ROW * len(table), f"Shuffling {len(table):,} rows", "train on all of them")
    classes, wanted = table.classes, _quotas(table.class_rows, n_rows)
    shuffled, is_drawn = np.arange(len(table), dtype=code_type(len(table))), np.zeros(len(table), bool)
    np.random.default_rng(seed).shuffle(shuffled)
    for stretch in stretches(0, len(table)):
        if not wanted.any():
            break
        for class_id, places in enumerate(dealt(classes[shuffled[stretch]], len(wanted))):
            is_drawn[shuffled[stretch][places[: wanted[class_id]]]] = True
            wanted[class_id] -= min(wanted[class_id], len(places))
    return is_drawn


def _quotas(counts: np.ndarray, n_rows: int) -> np.ndarray:
    """Each further row goes to the class that has given the smallest share of its own.

    >>> _quotas(np.array([90, 0, 10]), 2).tolist(), _quotas(np.array([90, 0, 10]), 50).tolist()
    ([1, 0, 1], [45, 0, 5])
    """
    quotas = (counts * (max(0, n_rows - len(counts)) / counts.sum())).astype(np.int64)
    for _ in range(n_rows - quotas.sum()):
        quotas[np.argmin(np.where(quotas < counts, quotas / np.maximum(counts, 1), np.inf))] += 1
    return quotas


def fold_numbers(classes: np.ndarray, n_folds: int, seed: int, groups: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold, from scikit-learn's shuffled splitters. Classes are stratified where they are large enough."""
    from sklearn import model_selection

    n_units, units = (len(classes), "rows") if groups is None else (len(np.unique(groups)), "groups")
    if n_units < n_folds:
        raise RulelodeError(f"There are only {n_units} {units} for {n_folds} folds. Lower --folds.")
    memory.require(_BYTES_PER_FOLDED_ROW * len(classes), f"Dealing {len(classes):,} rows into folds", "use --test")
    counts = np.bincount(classes)
    stratified = np.count_nonzero(counts) > 1 and counts.max() >= n_folds
    splitter = getattr(model_selection, f"{'Stratified' * bool(stratified)}{'' if groups is None else 'Group'}KFold")
    folds = np.empty(len(classes), code_type(n_folds))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # `note_small_classes` says it better
        for fold, (_, held_out) in enumerate(
            splitter(n_folds, shuffle=True, random_state=seed).split(folds, classes, groups)
        ):
            folds[held_out] = fold
    return folds


@dataclass(frozen=True)
class Folds:
    """The stratified folds of `fold_numbers`, at a byte a row, and without seeing the rows.

    A stratified fold depends only on a row's place within its class, and on the order in which classes first appear.
    """

    n_folds: int
    drawn: list[np.ndarray]  # for each part, its rows' folds, class by class

    @classmethod
    def of(cls, table: EncodedTable, n_folds: int, seed: int) -> "Folds":
        memory.require(2 * len(table), f"Dealing {len(table):,} rows into folds", "give --alpha")
        n_classes = table.target.n_values
        appearing, counts = zip(*table.parts.map(lambda part: _appearing(part.classes, n_classes)), strict=True)
        ends, random, before = np.cumsum(counts, axis=0), np.random.RandomState(seed), 0
        pieces = {}
        for class_id in dict.fromkeys(chain.from_iterable(appearing)):
            # The rows of all classes are dealt out in turn. Each class then shuffles what it was dealt.
            after, folds = before + ends[-1, class_id], np.arange(n_folds)
            sizes = (after - 1 - folds) // n_folds - (before - 1 - folds) // n_folds
            before, folds = after, folds.astype(code_type(n_folds)).repeat(sizes)
            random.shuffle(folds)
            pieces[class_id] = np.split(folds, ends[:-1, class_id])
        by_class = (pieces[class_id] for class_id in sorted(pieces))
        return cls(n_folds, [np.concatenate(own) for own in zip(*by_class, strict=True)])

    def of_part(self, number: int, classes: np.ndarray) -> np.ndarray:
        folds = np.empty(len(classes), np.int64)
        folds[np.argsort(classes, kind="stable")] = self.drawn[number]
        return folds


def _appearing(classes: np.ndarray, n_classes: int) -> tuple[list[int], np.ndarray]:
    """The classes in the order of their first rows, and the rows of each class."""
    return pl.Series(classes).unique(maintain_order=True).to_list(), np.bincount(classes, minlength=n_classes)


def note_small_classes(table: EncodedTable, n_folds: int, purpose: str) -> None:
    sizes = zip(table.target.categories, table.class_rows, strict=False)
    small = [name for name, rows in sizes if 0 < rows < n_folds]
    if small:
        note(
            f"Fewer rows than the {n_folds} folds of {purpose} have the class {listing(small)}, so some folds lack it."
        )
