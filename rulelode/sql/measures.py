"""Each measure of a rule, defined once from its counts. DuckDB's views and Polars' frames both run this text.

Division follows IEEE 754 in both, so x / 0 is infinite. 0 / 0 is NaN, which each then turns into NULL.
"""

from functools import cache

# Both sides, the antecedent, the consequent, all rows, and the rows that a significance test may count on.
COUNTS = ("count", "antecedent_count", "consequent_count", "n_rows", "n_rows")
WEIGHTS = ("weight", "antecedent_weight", "consequent_weight", "total_weight", "effective_rows")
_EXCESS = "({both} * {all} - {left} * {right})"  # over what independence would give, times all rows

_FORMULAS = {
    "support": "{both} / {all}",
    "confidence": "{both} / {left}",
    "lift": "{both} * {all} / ({left} * {right})",
    "coverage": "{left} / {all}",
    "leverage": _EXCESS + " / ({all} * {all})",
    "conviction": "{left} * ({all} - {right}) / ({only_left} * {all})",
    "jaccard": "{both} / ({left} + {only_right})",
    "cosine": "{both} / SQRT({left} * {right})",
    "kulczynski": "({both} / {left} + {both} / {right}) / 2",
    "odds_ratio": "{both} * {neither} / ({only_left} * {only_right})",
    "certainty": _EXCESS + " / ({left} * ({all} - {right}))",
    "zhang": _EXCESS + " / GREATEST({both} * ({all} - {left}), {left} * {only_right})",
    "chi_squared": "{tested} * "
    + f"{_EXCESS} * {_EXCESS}"
    + " / ({left} * {right} * ({all} - {left}) * ({all} - {right}))",
}

MEASURES = tuple(_FORMULAS)
MAIN_MEASURES = ("support", "confidence", "lift")


@cache
def measures_of(columns: tuple[str, ...]) -> dict[str, str]:
    both, left, right, whole, tested = columns
    cells = {
        **{"both": both, "left": left, "right": right, "all": whole, "tested": tested},
        **{"only_left": f"{left} - {both}", "only_right": f"{right} - {both}"},
        "neither": f"({whole} - {left}) - ({right} - {both})",
    }
    doubles = {cell: f"CAST({text} AS DOUBLE)" for cell, text in cells.items()}
    return {name: formula.format_map(doubles) for name, formula in _FORMULAS.items()}
