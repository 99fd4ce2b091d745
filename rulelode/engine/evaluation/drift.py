"""Each rule of a model on new rows, beside its training figures. All of it counts rows, whatever their weights.

Training figures are no fair baseline as they stand: a rule was chosen from many for looking good on those very rows.
So each rule's bar allows for all the rules like it that could have been chosen. That holds for every learner, and needs
no rows to be set aside.
"""

import math

import numpy as np
import polars as pl

from rulelode.engine.data.items.columns import Column, Item
from rulelode.engine.data.rows.encoded import EncodedRows, EncodedTable
from rulelode.engine.model.first_match import FirstMatch
from rulelode.engine.model.model import Model
from rulelode.engine.model.regression import NumberScores, Regressor
from rulelode.engine.model.scores import Inputs, Scores
from rulelode.engine.runtime.arrays import to_lists

_FALSE_ALARMS = 0.01  # the chance that some rule is flagged where nothing changed
_ROUNDING = 1e-9  # of the target, below which errors are not told apart
_PLACES_FOR_A_CUT = 10  # nearby cuts choose nearly the same rows, so they are not as many candidates as values


def rule_sums(scores: Scores, truth: np.ndarray) -> np.ndarray:
    """For each rule: the rows that it matches, and of those the ones with its class, or else their errors and squares.

    Then the rows that it decides, and the ones among them with its class.
    """
    model, n_rules = scores.model, len(scores.model.rules)
    sums, rules = np.zeros((5, n_rules)), scores.rules[scores.rules >= 0]
    sums[3] = np.bincount(rules, minlength=n_rules)
    if not isinstance(scores, NumberScores):
        sums[:2] = scores.matches.counts(truth, model.rules.classes)
        sums[4] = np.bincount(rules, truth[scores.rules >= 0] == model.rules.classes[rules], n_rules)
    else:
        sums[:3] = _error_sums(scores, truth)
    return sums


def training_errors(model: Model, table: EncodedTable) -> pl.DataFrame:
    """A regressor's rows of `lode.rule_errors`."""

    def of_part(part: EncodedRows) -> np.ndarray:
        scores = model.scores(Inputs.of_encoded(model.needed_columns(), part))
        assert isinstance(scores, NumberScores) and part.numeric_target is not None
        return _error_sums(scores, part.numeric_target.doubles())

    rows, errors, squares = table.parts.total(of_part)
    rows = np.maximum(rows, 1)
    columns = {"mean_error": errors / rows, "rmse": np.sqrt(squares / rows)}
    return pl.DataFrame({"rule_id": np.arange(1, len(rows) + 1), **columns})


def _error_sums(scores: NumberScores, truth: np.ndarray) -> np.ndarray:
    errors = truth - scores.values
    return scores.matches.totals(np.column_stack([np.ones(len(truth)), errors, errors**2])).T


def rule_results(model: Model, sums: np.ndarray, n_rows: int) -> pl.DataFrame:
    """A rule has `drifted` if its share of the rows, its confidence or its mean error moved. Each is a z-test."""
    rules, (matched, own, squares, decided, decided_right) = model.rules, sums.copy()
    n_trained, trained, log_rivals = model.summary.n_rows, rules.antecedent_counts, log_rivals_of(model)
    columns = {
        "rule_id": np.arange(1, len(rules) + 1),
        "antecedent": to_lists(rules.antecedents, model.vocabulary.labels),
    }
    tests = []  # each is every rule's z, and its bar
    with np.errstate(divide="ignore", invalid="ignore"):
        if rules.ends_in_default:
            # Its rows depend on the choice of every other rule. Its class's share of all the rows does not.
            z = z_of_shares(model.summary.class_counts[rules.classes[-1]], n_trained, own[-1], n_rows)
            tests.append((z * (rules.lengths == 0), bars(0 * log_rivals, n_trained, n_rows)))
            matched[-1], own[-1], log_rivals[-1] = decided[-1], decided_right[-1], log_rivals.sum()
        tests.append((z_of_shares(trained, n_trained, matched, n_rows), bars(log_rivals, n_trained, n_rows)))
        if not isinstance(model, Regressor):
            columns["class"] = pl.Series(model.vocabulary.classes, dtype=pl.String).gather(rules.classes)
        columns |= {"rows": matched.astype(np.int64), "trained_coverage": trained / n_trained}
        columns["coverage"] = matched / n_rows
        if not isinstance(model, Regressor):
            columns |= {"trained_confidence": rules.counts / trained, "confidence": own / matched}
            z = z_of_shares(rules.counts, trained, own, matched)
        else:
            # Without training errors, as in a model of format 2, only the shares are tested.
            before = model.details.get("rule_errors", pl.DataFrame({"mean_error": np.nan, "rmse": np.nan}))
            trained_error, rmse = before["mean_error"].to_numpy() + np.zeros(len(rules)), np.sqrt(squares / matched)
            columns |= {"trained_mean_error": trained_error, "mean_error": own / matched, "rmse": rmse}
            spread = np.maximum(rmse, before["rmse"].to_numpy()) + _ROUNDING * np.abs(model.target_range).max()
            z = np.abs(own / matched - trained_error) / (spread * np.sqrt(1 / trained + 1 / matched))
        tests.append((z, bars(log_rivals, trained, matched)))
    if isinstance(model, FirstMatch):
        columns["decided"] = decided.astype(np.int64)
        if not isinstance(model, Regressor):
            columns["decided_right"] = decided_right.astype(np.int64)
    zs, heights = np.nan_to_num(np.array(tests)).transpose(1, 0, 2)
    nearest = (zs / np.maximum(heights, 1)).argmax(axis=0), np.arange(len(rules))
    verdicts = {"z": zs[nearest], "bar": heights[nearest], "drifted": zs[nearest] > heights[nearest]}
    return pl.DataFrame(columns | verdicts).fill_nan(None)


def bars(log_rivals: np.ndarray, n_before: np.ndarray | int, n_now: np.ndarray | int, n_periods: int = 1) -> np.ndarray:
    """The z that each rule must pass, so that chance takes none past it.

    A move is the training rows' luck plus the new rows'. Bonferroni's correction for the model's own rules covers the
    latter. The former may be that of the luckiest of a rule's rivals, which matters less the fewer the new rows are.
    """
    from statistics import NormalDist

    n_rules = len(log_rivals)
    new_luck = NormalDist().inv_cdf(
        1 - _FALSE_ALARMS / (4 * n_rules * n_periods)
    )  # two tests a rule, each with two sides
    old_luck = np.sqrt(2 * np.maximum(log_rivals - math.log(n_rules), 0))
    both = np.hypot(old_luck, new_luck)  # as if every rival were tested
    share = n_now / (n_before + n_now)  # of the move's variance, that is the training rows'
    return np.where(np.sqrt(share) * both >= old_luck, both, np.sqrt(share) * old_luck + np.sqrt(1 - share) * new_luck)


def log_rivals_of(model: Model) -> np.ndarray:
    """For each rule, the logarithm of how many rules of its shape the columns allow."""
    vocabulary, antecedents = model.vocabulary, model.rules.antecedents
    choices = np.zeros(len(vocabulary.items) + 1)  # the last is for padding
    for item_id in np.unique(antecedents[antecedents >= 0]).tolist():
        choices[item_id] = math.log(len(vocabulary.columns)) + _log_choices(*vocabulary.entry(item_id))
    log_orders = np.append(0, np.log(np.arange(1, antecedents.shape[1] + 1)).cumsum())
    return choices[antecedents].sum(axis=1) - log_orders[model.rules.lengths]


def _log_choices(column: Column, item: Item) -> float:
    """Of the conditions like this one that its column allows."""
    if column.is_binned:
        return math.log(2) + math.log(_PLACES_FOR_A_CUT) * sum(end is not None for end in (item.lower, item.upper))
    return math.log(math.comb(column.n_values + 1, max(1, len(item.values))))


def z_of_shares(
    part: np.ndarray, whole: np.ndarray | int, new_part: np.ndarray, new_whole: np.ndarray | int
) -> np.ndarray:
    """The root of the likelihood-ratio statistic, which unlike Pearson's stays calm where a cell is nearly empty."""
    cells = np.array([[part, whole - part], [new_part, new_whole - new_part]], float)
    expected = cells.sum(axis=0) * cells.sum(axis=1, keepdims=True) / cells.sum(axis=(0, 1))
    return np.sqrt(np.maximum(2 * np.nansum(cells * np.log(cells / expected), axis=(0, 1)), 0))
