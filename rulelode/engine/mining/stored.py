"""A mined run as stored tables."""

import numpy as np
import polars as pl

from rulelode.engine.data.baskets.transactions import Transactions
from rulelode.engine.mining import frames
from rulelode.engine.mining.counts import Part
from rulelode.engine.model import tables
from rulelode.engine.runtime.arrays import lists_of
from rulelode.engine.runtime.partitions import Partitions
from rulelode.engine.store.runs import RunTables


def run_tables(found: Transactions, parts: Partitions[Part], itemsets: bool) -> RunTables:
    catalog = found.catalog
    results = (
        {"itemsets": frames.stored_itemsets(parts)} if itemsets else {"rules": frames.stored_rules(parts, catalog)}
    )
    if catalog.summary is not None:
        return {**tables.summary_tables(catalog.summary), **results}
    column = {"column_id": [0], "side": "input", "name": ", ".join(catalog.columns) or "items", "kind": "basket"}
    items = {
        "label": catalog.labels,
        "values": lists_of(catalog.labels, np.ones(len(catalog), np.int64)),
        "count": found.baskets.unweighted().item_counts,
        "predicate": catalog.predicates(),
    }
    table = pl.DataFrame(items).with_row_index("item_id").with_columns(column_id=0, operator=pl.lit("in"))
    return {"columns": pl.DataFrame(column), "items": table, **results}
