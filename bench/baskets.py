"""Itemsets and association rules beside rusket and pyfim, recommending, and a long table of 30 million lines."""

import gzip
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

import rulelode
from bench.harness import RULELODE, Bench, command, peer_module, require_equal

# The count for itemsets, and the count and confidence for rules.
SETS = {
    "retail": (9, 9, 0.5),
    "T10I4D100K": (20, 20, 0.5),
    "chess": (1598, 1918, 0.9),
    "mushroom": (407, 813, 0.9),
    "connect": (54046, 57424, 0.9),
}
OTHER_THRESHOLDS = {"retail": (20, 20, 0.2), "T10I4D100K": (8, 8, 0.9), "chess": (1400, 2100, 0.5)}


def run(bench: Bench) -> None:
    data = {name: _read(bench.data / f"baskets/{name}.dat.gz") for name in SETS}
    ratios = [_beside_peers(bench, name, data[name], *SETS[name]) for name in SETS]
    for what, found, least in zip(("itemsets", "rules"), zip(*ratios, strict=True), (3, 5), strict=True):
        bench.figure(f"{what}, geometric mean", geometric_mean(found), "x", least=least)
    for name, thresholds in OTHER_THRESHOLDS.items():
        _beside_peers(bench, f"untuned: {name}, text, shuffled", _as_text(data[name]), *thresholds)
    lines = (bench.data / "baskets/groceries.csv").read_text().splitlines()
    _beside_peers(bench, "untuned: groceries", [line.split(",") for line in lines], 3, 3, 0.5)
    _recommending(bench, data["retail"])
    _peak_memory(bench)
    _long_table(bench)


def _read(path: Path) -> list[list[int]]:
    with gzip.open(path, "rt") as lines:
        return [list(map(int, line.split())) for line in lines]


def _as_text(baskets: list[list[int]]) -> list[list[str]]:
    random = np.random.default_rng(0)
    names = {item: f"product number {item}" for basket in baskets for item in basket}
    return [[names[item] for item in random.permutation(baskets[row])] for row in random.permutation(len(baskets))]


def _beside_peers(
    bench: Bench, name: str, baskets: list[list[Any]], count: int, rule_count: int, confidence: float
) -> tuple[float, float]:
    fim = peer_module("fim")
    rusket = peer_module("rusket")
    frame = pl.DataFrame({"items": baskets})
    columns = frame["items"].explode().rank("dense").to_numpy().astype(np.int32) - 1
    offsets = np.cumsum([0, *map(len, baskets)], dtype=np.int32)
    matrix = sparse.csr_matrix((np.ones(len(columns), bool), columns, offsets)).sorted_indices()
    # pyfim leaves out itemsets made only of items that every basket holds.
    everywhere = {str(item) for item in set(baskets[0]).intersection(*baskets)}

    print(f"\n{name}")
    ours, found = bench.ours(partial(rulelode.mine_itemsets, frame, min_count=count))
    by_rusket, theirs = bench.peer(partial(rusket.fpgrowth, matrix, min_support=(count - 0.5) / len(baskets)))
    require_equal(
        name,
        np.sort(found["count"]).tolist(),
        np.sort(np.rint(theirs["support"].to_numpy(float) * len(baskets))).tolist(),
    )
    by_pyfim, theirs = _faster_pyfim(bench, fim, baskets, target="s", supp=-count, report="a")
    require_equal(
        name, _digest(found["items", "count"], everywhere), _digest(_frame(theirs, "items", "count"), everywhere)
    )
    itemsets = bench.ratio(
        f"  {found.height:,} itemsets",
        ours,
        *min(("rusket", by_rusket), ("pyfim", by_pyfim), key=lambda peer: peer[1]),
        2,
    )

    for kind in ("closed", "maximal"):
        ours, found = bench.ours(partial(rulelode.mine_itemsets, frame, min_count=count, kind=kind))
        seconds, theirs = _faster_pyfim(bench, fim, baskets, target=kind[0], supp=-count, report="a")
        require_equal(
            name, _digest(found["items", "count"], everywhere), _digest(_frame(theirs, "items", "count"), everywhere)
        )
        bench.ratio(f"  {found.height:,} {kind}", ours, "pyfim", seconds, 2)

    ours, found = bench.ours(partial(rulelode.mine_rules, frame, min_count=rule_count, min_confidence=confidence))
    seconds, theirs = _faster_pyfim(
        bench, fim, baskets, target="r", supp=-rule_count, conf=100 * confidence, zmin=2, report="ab", mode="o"
    )
    their_rules = _frame(theirs, "consequent", "items", "count", "antecedent_count")
    our_rules = found.select(
        pl.col("consequent").list.first().cast(pl.String),
        items="antecedent",
        count="count",
        antecedent_count="antecedent_count",
    )
    require_equal(name, _digest(our_rules, set()), _digest(their_rules.cast({"consequent": pl.String}), set()))
    return itemsets, bench.ratio(f"  {found.height:,} rules", ours, "pyfim", seconds, 3)


def _faster_pyfim(bench: Bench, fim: Any, baskets: list[list[Any]], **options: Any) -> tuple[float, Any]:
    return min(
        (bench.peer(partial(miner, baskets, **options)) for miner in (fim.fpgrowth, fim.eclat)),
        key=lambda timed: timed[0],
    )


def _frame(rows: list[tuple], *names: str) -> pl.DataFrame:
    import pyarrow as pa

    return pl.DataFrame({name: pl.Series(pa.array([row[place] for row in rows])) for place, name in enumerate(names)})


def _digest(frame: pl.DataFrame, everywhere: set[str]) -> tuple[int, int]:
    """The same for the same rows in any order, with their items in any order."""
    items = pl.col("items").cast(pl.List(pl.String))
    frame = frame.filter(~items.list.eval(pl.element().is_in(everywhere)).list.all()) if everywhere else frame
    hashed = frame.with_columns(
        items.list.eval(pl.element().hash() // 2**8).list.sum(), pl.selectors.integer().cast(pl.Int64)
    )
    return frame.height, (hashed.hash_rows() // 2**24).sum()


def _recommending(bench: Bench, retail: list[list[int]]) -> None:
    carts = pl.DataFrame({"items": (retail * 2)[:100_000]})
    theirs, _ = _faster_pyfim(
        bench, peer_module("fim"), retail, target="r", supp=-9, conf=50, zmin=2, report="ab", mode="o"
    )
    with tempfile.TemporaryDirectory() as folder:
        db = rulelode.connect(Path(folder, "rules.duckdb"))
        n_rules = db.mine(retail, min_count=9, name="retail")["n_rules"]
        print()
        bench.ratio(
            f"recommend: 100,000 baskets, {n_rules:,} rules",
            bench.ours(partial(db.recommend, "retail", carts))[0],
            "pyfim mines",
            theirs,
            1,
        )


_READ = "import gzip, sys; baskets = [list(map(int, line.split())) for line in gzip.open(sys.argv[1], 'rt')]; "
_MINERS = {
    "rulelode": "import rulelode; rulelode.mine_itemsets(baskets, min_count=407)",
    "rusket": "import numpy, rusket, scipy.sparse; flat = numpy.concatenate(baskets); "
    "matrix = scipy.sparse.csr_matrix((flat > 0, flat, numpy.cumsum([0, *map(len, baskets)]))); "
    "rusket.fpgrowth(matrix, min_support=406.5 / len(baskets))",
}


def _peak_memory(bench: Bench) -> None:
    source = bench.data / "baskets/mushroom.dat.gz"
    peaks = {name: command([RULELODE[0], "-c", _READ + code, source], ".")[1] for name, code in _MINERS.items()}
    bench.figure("peak memory, mushroom's itemsets", peaks["rulelode"], "MB", most=round(peaks["rusket"]))


def _long_table(bench: Bench) -> None:
    """Synthetic order lines in random order: popularity falls off as a power, and a third are add-ons."""
    random, n_lines, n_items = np.random.default_rng(0), 30_000_000, 300_000
    orders = random.integers(0, n_lines // 10, n_lines)
    items = (n_items * random.random(n_lines) ** 3).astype(np.int64)
    orders[::3], items[::3] = orders[1::3], (items[1::3] * 7 + 1) % n_items
    lines = pl.DataFrame({"order": orders, "sku": items}).select(
        pl.format("order-{}", "order").alias("order"), sku=pl.format("sku-{}", "sku")
    )
    with tempfile.TemporaryDirectory() as folder:
        for size in (n_lines // 10, n_lines):
            lines[:size].write_csv(Path(folder, "lines.csv"))
            seconds, peak = command(
                [
                    *RULELODE,
                    "mine",
                    "lines.csv",
                    "--basket",
                    "order",
                    "--item",
                    "sku",
                    "--min-count",
                    size // 1_000_000,
                    "--min-confidence",
                    0.3,
                ],
                folder,
            )
            bench.figure(f"mine command, {size:,} CSV lines", seconds, "s")
            bench.figure("  its peak memory", peak, "MB", most=3000)
