"""Level-by-level search in DuckDB. The statements in `sql/mining` are the definition of a class rule search."""

from itertools import count, pairwise
from typing import Any

import numpy as np
import polars as pl

from rulelode import sql
from rulelode.engine.counting.bitmaps import Bitmaps, Block
from rulelode.engine.mining.rule_set import RuleSet, Side
from rulelode.engine.mining.thresholds import LevelSearch, check_candidates, check_results
from rulelode.engine.runtime.arrays import from_lists
from rulelode.engine.runtime.engine_choice import EngineChoice
from rulelode.engine.runtime.threads import in_threads
from rulelode.engine.store.scratch import Connection, execute, fetch, registered, scratch
from rulelode.messages import progress

_BLOCK_WORDS = 512  # a vector of 2,048 such bitmaps stays small
_BATCH_BYTES = 8_000_000


def sql_rules(
    bitmaps: Bitmaps,
    item_columns: np.ndarray,
    search: LevelSearch,
    choice: EngineChoice,
    basket_lines: pl.DataFrame | None = None,
) -> RuleSet:
    """The rules in item order."""
    choice.spend(len(item_columns))
    statements = choice.statements
    with scratch("mine with the sql engine") as connection:

        def run(query: str) -> int:
            """Record and run; returns a query's one number."""
            statements.append(query.strip())
            answer = execute(connection, query)
            return int(answer[0][0]) if answer else 0

        base_rates = search.classes.set_counts / max(1, search.classes.set_counts.sum())
        minimums = pl.DataFrame({"min_count": search.min_counts, "base_rate": base_rates}).with_row_index("class_id")
        with (
            registered(connection, "packed_rows", _packed_rows(bitmaps, item_columns)),
            registered(connection, "class_minimums", minimums),
        ):
            run(sql.statement("mining/start"))
        prefixes_per_batch = int(np.clip(_BATCH_BYTES // (8 * bitmaps.n_words), 1, 4096))
        length = 1
        while True:
            run(sql.statement("mining/keep", length=length))
            adding = "mining/add_rules" if search.min_improvement is None else "mining/add_improving_rules"
            run(sql.statement(adding, length=length, min_confidence=sql.double(search.min_confidence)))
            check_results(run("SELECT count(*) FROM rules;"), search.max_results, length)
            if length == search.max_conditions or not (n_joins := run(sql.statement("mining/count_joins"))):
                break
            choice.spend(n_joins)
            length += 1
            if length == 2 and basket_lines is not None:
                with registered(connection, "basket_lines", basket_lines):
                    run(sql.statement("mining/count_pairs"))
                continue
            check_candidates(n_joins, length)
            run(sql.statement("mining/candidates", length=length, prefixes_per_batch=prefixes_per_batch))
            n_batches = run("SELECT count(DISTINCT batch) FROM candidates;")
            statements.append(sql.statement("mining/count").strip())
            _count_batches(connection, statements[-1], n_batches, length)
        statements.append("FROM rules ORDER BY len(antecedent), antecedent, class_id;")
        found = fetch(connection, statements[-1])
    classes, counts, totals = (found[name].to_numpy() for name in ("class_id", "count", "antecedent_count"))
    left = Side(bitmaps.item_ids, from_lists(found["antecedent"]), totals, np.arange(found.height))
    return search.rules(left, classes.astype(np.int64), counts, found["best_shorter"].to_numpy())


def _count_batches(connection: Connection, query: str, n_batches: int, length: int) -> None:
    # DuckDB gives a table this short to one thread, however costly its rows, so the batches run side by side.
    def count_batch(batch: int) -> None:
        with connection.cursor() as cursor:
            cursor.execute(query, [batch])

    for done, _ in enumerate(in_threads(count_batch, range(n_batches)), start=1):
        progress(f"Counting rules with {length} conditions: {done / n_batches:.0%}")


def _packed_rows(bitmaps: Bitmaps, item_columns: np.ndarray) -> Any:
    """A stream, so that only DuckDB's copy is ever whole, and that can spill."""
    import pyarrow as pa

    numbers = dict.fromkeys(("item", "column_id", "class_id", "block", "bit_weight"), pl.Int64)
    schema, block_ids = {**numbers, "bytes": pl.Binary}, count()

    def table(block: Block) -> Any:
        spans = [
            (class_id, next(block_ids), bit_weight, slice(start, min(start + _BLOCK_WORDS, stop)))
            for class_id, bit_weight, (first, stop) in zip(
                block.classes, block.bit_weights, pairwise(block.starts), strict=True
            )
            for start in range(first, stop, _BLOCK_WORDS)
        ]
        rows = [
            (item, column_id, *place, (block.bits[item, words] & block.remaining[words]).tobytes())
            for item, column_id in enumerate(item_columns.tolist())
            for *place, words in spans
        ]
        return pl.DataFrame(rows, schema=schema, orient="row").to_arrow()

    batches = (batch for block in bitmaps.blocks.map(lambda block: block) for batch in table(block).to_batches())
    return pa.RecordBatchReader.from_batches(pl.DataFrame(schema=schema).to_arrow().schema, batches)
