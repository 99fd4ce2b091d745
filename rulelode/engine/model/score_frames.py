"""Scores as the frame that `score` and `explain` return."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from rulelode.engine.arrays import lists_of
from rulelode.engine.items import values
from rulelode.engine.model.model import Model
from rulelode.engine.model.rule_frames import label_lists
from rulelode.engine.model.scoring import Scores, Scoring
from rulelode.engine.model.sentences import condition_texts, rule_texts
from rulelode.engine.sources.table import Batch, Table, written
from rulelode.messages import note

_FUZZY = "No rule matched, so the fuzzy rules were weighed"


def score_frames(model: Model, table: Table, keep: Sequence[str], explain: bool) -> Scoring[pl.DataFrame]:
    """The kept columns, then the scores."""

    def frame(scores: Scores, series: Batch) -> pl.DataFrame:
        outputs = scores_frame(scores, explain)
        names = names_beside(keep, outputs.columns)
        return pl.DataFrame(
            [*(series[written(own)].alias(name) for own, name in zip(keep, names, strict=True)), *outputs]
        )

    keep = list(dict.fromkeys(keep))
    return Scoring(model, table, frame, keep)


def names_beside(kept: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """A kept column gives way if its name is an output's."""
    taken, names = {name.lower() for name in outputs}, list(kept)
    used = taken | {name.lower() for name in kept}
    for place, name in enumerate(kept):
        if name.lower() in taken:
            while names[place].lower() in used:
                names[place] = f"source_{names[place]}"
            note(f"Kept {name!r} as {names[place]!r}, since the scores have a column of that name.")
    return names


def scores_frame(scores: Scores, explain: bool = False) -> pl.DataFrame:
    model, target = scores.model, scores.model.vocabulary.target
    rules = pl.Series(scores.rules).replace(-1, None)
    columns: dict[str, pl.Series | np.ndarray]
    if model.lines is None:
        labels = values.restored(list(target.categories), target.value_type)
        columns = {"prediction": labels.gather(scores.classes), "rule_id": rules + 1}
        for label, probabilities in zip(target.categories, scores.probabilities.T, strict=True):
            columns[f"probability_{label}"] = probabilities
    else:
        columns = {"prediction": scores.values, "rule_id": rules + 1}
        if not model.is_additive:
            columns["interval_lower"] = model.output_intervals["minimum"].take(scores.classes)
            columns["interval_upper"] = model.output_intervals["maximum"].take(scores.classes)
        columns["outside_range"] = scores.outside_range
    if not model.is_additive and (model.fuzzy is not None or model.lines is not None):
        columns["fuzzy"] = scores.rules < 0
    if explain and model.is_additive:
        columns |= _parts(scores)
    elif explain:
        columns["antecedent"] = label_lists(model.vocabulary, model.rules.antecedents).gather(rules)
        columns["explanation"] = pl.Series(rule_texts(model)).gather(rules).fill_null(_FUZZY)
        if model.lines is not None:
            columns["terms"] = _terms(scores)
        if model.fuzzy is not None:
            columns["fuzzy_weights"] = _fuzzy_weights(scores)
    return pl.DataFrame(columns)


def _parts(scores: Scores) -> dict[str, pl.Series]:
    """Each matching rule with its value. The values add up to the prediction, or to the points of a class."""
    model, (rows, rules) = scores.model, scores.matches.pairs()
    columns = {}
    conditions = [*condition_texts(model)[:-1], "base", "clipped to the training range"]
    if model.lines is None:
        # Of more than two classes, the predicted one is explained.
        is_two = model.outputs.shape[1] == 2
        classes = np.full(scores.n_rows, model.scored_class) if is_two else scores.classes
        amounts = model.outputs[rules, classes[rows]]
        columns["points_for"] = pl.Series(model.vocabulary.classes, dtype=pl.String).gather(classes)
        columns["points"] = pl.Series(scores.points[np.arange(scores.n_rows), classes])
    else:
        amounts = model.lines.centred[rules, 0]
        for place, term in model.used_terms:
            amounts += model.lines.of_rules[:, place].take(rules) * scores.centred_inputs(term).take(rows)
        clipped = np.flatnonzero(scores.values != scores.sums)
        places = np.searchsorted(rows, clipped, side="right")
        cut = (scores.values - scores.sums)[clipped]
        rows = np.insert(rows, places, clipped)
        rules = np.insert(rules, places, len(model.rules))
        amounts = np.insert(amounts, places, cut)
    flat = pl.DataFrame(
        {
            "rule_id": pl.Series(rules + 1).replace(len(model.rules) + 1, None),
            "conditions": pl.Series(conditions).gather(rules),
            "value": amounts,
        }
    )
    lengths = np.bincount(rows, minlength=scores.n_rows)
    amount = pl.col("value").round_sig_figs(4)
    sign = pl.when(amount >= 0).then(pl.lit("+")).otherwise(pl.lit(""))
    phrases = lists_of(flat.select(pl.format("{}: {}{}", "conditions", sign, amount)).to_series(), lengths)
    explanation = pl.select(
        pl.concat_str(phrases.list.join("; "), *_stand_ins(scores), separator="; ", ignore_nulls=True)
    )
    return {**columns, "parts": lists_of(flat.to_struct(), lengths), "explanation": explanation.to_series()}


def _stand_ins(scores: Scores) -> Iterator[pl.Series]:
    """For each input that a line did not take as it came, what it took."""
    for _, term in scores.model.used_terms:
        inputs = scores.inputs(term)
        if term.item_id is None and not (is_kept := inputs == scores.numbers[term.column_id]).all():
            yield f"{term.name(scores.model.vocabulary)} taken as " + pl.Series(inputs).scatter(
                np.flatnonzero(is_kept), None
            ).cast(pl.String)


def _terms(scores: Scores) -> pl.Series:
    """Each row's sum, term by term. The values add up to the prediction."""
    used, ones = scores.model.used_terms, np.ones(scores.n_rows)
    names = ["intercept", *(term.name(scores.model.vocabulary) for _, term in used), "clipped to the training range"]
    slopes = [scores.coefficients(place) for place, _ in used]
    intercepts = scores.coefficients(0) - sum(own * term.origin for own, (_, term) in zip(slopes, used, strict=True))
    coefficients = np.column_stack([intercepts, *slopes, scores.values - scores.sums])
    inputs = np.column_stack([ones, *(scores.inputs(term) for _, term in used), ones])
    is_item = np.array([False, *(term.item_id is not None for _, term in used), False])
    shown = (coefficients != 0) & ~(is_item & (inputs == 0))
    flat = pl.DataFrame(
        {
            "term": pl.Series(names).gather(np.nonzero(shown)[1]),
            "coefficient": coefficients[shown],
            "input": inputs[shown],
            "value": coefficients[shown] * inputs[shown],
        }
    )
    return lists_of(flat.to_struct(), shown.sum(axis=1))


def _fuzzy_weights(scores: Scores) -> pl.Series:
    """Empty for a row that matched a rule."""
    assert scores.model.fuzzy is not None
    rule_ids = scores.model.fuzzy.rules + 1
    flat = pl.DataFrame({"rule_id": np.tile(rule_ids, len(scores.unmatched)), "weight": scores.fuzzy_weights.ravel()})
    return lists_of(flat.to_struct(), (scores.rules < 0) * len(rule_ids))
