"""Seeded samples and cross-validation folds."""

import warnings
from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from rulelode.engine.items.values import code_type
from rulelode.engine.rows.encoded import EncodedTable
from rulelode.messages import RulelodeError, UsageError, listing, note


def check_sample(size: object) -> None:
    if not (isinstance(size, Real) and (0 < float(size) <= 1 or (float(size) > 1 and float(size).is_integer()))):
        raise UsageError(f"--sample must be a fraction up to 1, or a whole number of rows, not {size!r}.")


def check_seed(seed: object) -> None:
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**31):
        raise UsageError(f"--seed must be a whole number from 0 to {2**31 - 1}, not {seed!r}.")


def sample(table: EncodedTable, size: float, seed: int) -> EncodedTable:
    """A fraction (up to 1) or a number of the rows, in their order.

    Classes keep their shares, each has a row if there is room, and a smaller sample lies inside a larger one.
    """
    check_sample(size)
    check_seed(seed)
    table.require_local("--sample runs")
    n_rows = max(1, round(size * len(table))) if size <= 1 else int(size)
    if n_rows > len(table):
        note(f"--sample asks for {n_rows:,} rows, which is more than there are, so all are used.")
    if n_rows >= len(table):
        return table
    return table.take(np.sort(_stratified_order(table.classes, seed)[:n_rows]))


def holding_out(table: EncodedTable, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to train on, and a share to hold out. Classes keep their shares."""
    order = _stratified_order(table.classes, seed)
    n_training = min(len(table) - 1, round((1 - share) * len(table)))
    if n_training < 1:
        raise RulelodeError(f"{len(table)} rows are too few to hold out {share:g} of them. Use --threshold.")
    return np.sort(order[:n_training]), np.sort(order[n_training:])


def _stratified_order(classes: np.ndarray, seed: int) -> np.ndarray:
    """The rows shuffled so that any first few have the classes in their shares."""
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    counts = np.bincount(classes)
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    before_in_class = np.arange(len(classes)) - np.repeat(np.cumsum(counts) - counts, counts)
    return by_class[np.argsort(before_in_class / np.repeat(counts, counts), kind="stable")]


def fold_numbers(classes: np.ndarray, n_folds: int, seed: int, groups: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold, from scikit-learn's shuffled splitters. Classes are stratified where they are large enough."""
    from sklearn import model_selection

    n_units, units = (len(classes), "rows") if groups is None else (len(np.unique(groups)), "groups")
    if n_units < n_folds:
        raise RulelodeError(f"There are only {n_units} {units} for {n_folds} folds. Lower --folds.")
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
    """`fold_numbers` without seeing the rows.

    A stratified fold depends only on a row's place within its class, and on the order in which classes first appear.
    So the folds are drawn for stand-ins: each part's rows, grouped by class in that order.
    """

    n_folds: int
    drawn: list[np.ndarray]

    @classmethod
    def of(cls, table: EncodedTable, n_folds: int, seed: int) -> "Folds":
        stand_ins = [np.repeat(*found) for found in table.parts.ask(lambda part: _by_appearance(part.classes))]
        folds = fold_numbers(np.concatenate(stand_ins), n_folds, seed)
        return cls(n_folds, np.split(folds, np.cumsum(table.sizes)[:-1]))

    def of_part(self, number: int, classes: np.ndarray) -> np.ndarray:
        appearing, _ = _by_appearance(classes)
        places = np.zeros(int(classes.max(initial=0)) + 1, classes.dtype)
        places[appearing] = np.arange(len(appearing))
        folds = np.empty(len(classes), np.int64)
        folds[np.argsort(places[classes], kind="stable")] = self.drawn[number]
        return folds


def _by_appearance(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    appearing = pl.Series(classes).unique(maintain_order=True).to_numpy()
    return appearing, np.bincount(classes)[appearing]


def note_small_classes(table: EncodedTable, n_folds: int, purpose: str) -> None:
    sizes = zip(table.target.categories, table.unweighted().class_counts, strict=False)
    small = [name for name, rows in sizes if 0 < rows < n_folds]
    if small:
        note(
            f"Fewer rows than the {n_folds} folds of {purpose} have the class {listing(small)}, so some folds lack it."
        )
