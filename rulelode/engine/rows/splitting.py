"""Seeded samples and cross-validation folds."""

import warnings
from numbers import Real

import numpy as np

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
    n_rows = max(1, round(size * len(table))) if size <= 1 else int(size)
    if n_rows > len(table):
        note(f"--sample asks for {n_rows:,} rows, which is more than there are, so all are used.")
    if n_rows >= len(table):
        return table
    shuffled = np.random.default_rng(seed).permutation(len(table))
    by_class = shuffled[np.argsort(table.classes[shuffled], kind="stable")]
    counts = table.class_counts()
    share_of_class_before = (np.arange(len(table)) - np.repeat(np.cumsum(counts) - counts, counts)) / np.repeat(
        counts, counts
    )
    return table.take(np.sort(by_class[np.argsort(share_of_class_before, kind="stable")[:n_rows]]))


def fold_numbers(table: EncodedTable, n_folds: int, seed: int, groups: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold, from scikit-learn's shuffled splitters. Classes are stratified where they are large enough."""
    from sklearn import model_selection

    n_units, units = (len(table), "rows") if groups is None else (len(np.unique(groups)), "groups")
    if n_units < n_folds:
        raise RulelodeError(f"There are only {n_units} {units} for {n_folds} folds. Lower --folds.")
    stratified = table.task == "classification" and table.class_counts().max() >= n_folds
    splitter = getattr(model_selection, f"{'Stratified' * bool(stratified)}{'' if groups is None else 'Group'}KFold")
    folds = np.empty(len(table), np.int32)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # `note_small_classes` says it better
        for fold, (_, held_out) in enumerate(
            splitter(n_folds, shuffle=True, random_state=seed).split(folds, table.classes, groups)
        ):
            folds[held_out] = fold
    return folds


def note_small_classes(table: EncodedTable, n_folds: int, purpose: str) -> None:
    small = [
        name for name, rows in zip(table.target.categories, table.class_counts(), strict=False) if 0 < rows < n_folds
    ]
    if small:
        note(
            f"Fewer rows than the {n_folds} folds of {purpose} have the class {listing(small)}, so some folds lack it."
        )
