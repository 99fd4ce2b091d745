"""Mining without a database."""

import polars as pl

from rulelode.api.jobs import job
from rulelode.api.keywords import function_of
from rulelode.api.mining_job import Mining
from rulelode.engine.mining import results
from rulelode.engine.runtime.engine_choice import EngineChoice
from rulelode.messages import UsageError, suggestion
from rulelode.options.commands import MineItemsets, MineRules
from rulelode.sql.measures import MEASURES


@function_of(MineItemsets)
def mine_itemsets(arguments: MineItemsets) -> pl.DataFrame:
    """The frequent, closed or maximal itemsets of a file, a frame, a list of lists or a SciPy sparse matrix.

    >>> mine_itemsets([["tea", "lemon"], ["tea", "lemon", "bun"], ["tea"]], min_count=2, kind="closed").rows()
    [(['tea'], 1, 3, 1.0), (['lemon', 'tea'], 2, 2, 0.6666666666666666)]
    """
    mining = Mining.of(arguments, itemsets=True)
    with job(arguments) as reader:
        dataset, found = mining.run(arguments.source, reader, EngineChoice())
        return results.itemsets_frame(found, dataset.items, dataset.origin.is_grouped)


@function_of(MineRules)
def mine_rules(arguments: MineRules) -> pl.DataFrame:
    """Association rules, or with `target` class rules, best first.

    >>> weather = {"sky": ["sun", "sun", "rain", "rain"], "play": ["yes", "yes", "no", "yes"]}
    >>> mine_rules(weather, target="play", min_count=2).select("antecedent", "consequent", "confidence").rows()
    [(['sky=sun'], ['play=yes'], 1.0)]
    """
    mining, measures = Mining.of(arguments, itemsets=False), further_measures(arguments)
    with job(arguments) as reader:
        dataset, found = mining.run(arguments.source, reader, EngineChoice())
        measures += ["leverage"] * (mining.rank_by == "leverage")
        return results.rules_frame(found, dataset.items, measures, arguments.predicate, dataset.origin.is_grouped)


def further_measures(arguments: MineRules) -> list[str]:
    names = list(MEASURES if arguments.measures == ["all"] else arguments.measures)
    for name in set(names) - set(MEASURES):
        raise UsageError(f"No measure {name!r}. {suggestion(name, MEASURES, 'Choose from ' + ', '.join(MEASURES))}")
    return names
