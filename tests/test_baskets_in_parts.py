"""Baskets in many parts, in memory or spilled, give exactly what one part gives."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import RulelodeError
from rulelode.engine.data import dataset
from rulelode.engine.mining.itemsets import projected_databases
from rulelode.engine.runtime import memory


def sales(seed, n_baskets=400):
    """A few items are in most baskets, and most are rare."""
    rng = np.random.default_rng(seed)
    return [[f"i{item}" for item in rng.zipf(1.4, rng.integers(1, 9)) % 150] for _ in range(n_baskets)]


def with_room_for(monkeypatch, n_lines):
    monkeypatch.setattr(
        projected_databases, "BYTES_PER_LINE", memory.share(projected_databases._MEMORY_SHARE) / n_lines
    )
    monkeypatch.setattr(projected_databases, "_WORDS_PER_LINE", 0)


@pytest.mark.parametrize("room", [1, 150, 1400, 10**6])  # for no item, the rare ones, each item, and all together
@pytest.mark.parametrize("kind", ["frequent", "closed", "maximal"])
def test_itemsets_a_share_at_a_time(in_parts, monkeypatch, kind, room):
    jobs = [
        (sales(seed), {"min_count": 2 + seed, "kind": kind, "max_length": [None, 2][seed % 2]}) for seed in range(4)
    ]
    expected = [rulelode.mine_itemsets(baskets, **options) for baskets, options in jobs]
    in_parts(70)
    with_room_for(monkeypatch, room)
    for (baskets, options), whole in zip(jobs, expected, strict=True):
        assert rulelode.mine_itemsets(baskets, **options).rows() == whole.rows()


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("layout", ["lines", "lists", "wide", "one-hot", "ragged", "spaced"])
def test_every_layout_spills(db, folder, in_parts, monkeypatch, layout, weight):
    lists = pl.DataFrame({"items": sales(5)}).with_row_index("order").with_columns(w=pl.col("order") % 3 / 2)
    lines = lists.explode("items").sample(fraction=1, shuffle=True, seed=0)
    options = {"weight": weight, "ignore": [] if weight else "w"}
    if layout == "lines":
        lines.write_csv(source := "t.csv")
        options = {"basket": "order", "item": "items", "weight": weight}
    elif layout == "lists":
        lists.write_parquet(source := "t.parquet")
        options = {"basket": "order", "item": "items", "weight": weight}
    elif layout == "wide":
        lists.select("w", *(pl.col("items").list.get(i, null_on_oob=True).alias(f"c{i}") for i in range(8))).write_csv(
            source := "t.csv"
        )
        options["layout"] = "wide"
    elif layout == "one-hot":
        source = lists.select("w", *(pl.col("items").list.contains(f"i{i}").alias(f"i{i}") for i in range(30)))
    else:  # whole numbers, until the last line
        source, options = {"ragged": "t.csv", "spaced": "t.dat"}[layout], {"layout": "baskets"}
        text = "".join(",".join(basket).replace("i", "") + "\n" for basket in sales(5, 1500)) + "1,bun\n" * 9
        (folder / source).write_text(text if layout == "ragged" else text.replace(",", " "))
    db.mine(source, min_count=4, name="whole", **options)
    recounted, offers = db.evaluate("whole", source)["results"], db.recommend("whole", source)
    in_parts(90)
    with_room_for(monkeypatch, 300)
    db.mine(source, min_count=4, name="parts", **options)
    assert db.view("rules", "whole").height > 20
    for view in ("rules", "items"):
        assert_frame_equal(db.view(view, "parts"), db.view(view, "whole"), check_exact=True)
    assert_frame_equal(db.evaluate("whole", source)["results"], recounted)
    assert_frame_equal(db.recommend("whole", source), offers)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("layout", ["lines", "numbered lines", "lists", "table", "classes"])
def test_groups_spill(db, in_parts, monkeypatch, layout, weight):
    """One shop is too large for a bundle, and the others share some. Ids recur between shops."""
    shops = np.random.default_rng(0).choice([9, 10, 11, 12, 13, -1], 600, p=[0.1, 0.5, 0.1, 0.1, 0.1, 0.1])
    lists = pl.DataFrame({"items": sales(5, 600), "shop": shops, "n": np.arange(600) // 2})
    lists = lists.with_columns(pl.col("shop").replace(-1, None), w=pl.col("n") % 3 / 2, order=pl.format("o{}", "n"))
    source, options = lists.drop("n"), {"item": "items"}
    if "lines" in layout:
        lines = lists.with_columns(order="n") if "numbered" in layout else lists
        lines.explode("items").sample(fraction=1, shuffle=True, seed=0).write_csv(source := "t.csv")
    elif layout != "lists":
        cells = (pl.col("items").list.get(i, null_on_oob=True).alias(f"c{i}") for i in range(3))
        source, options = lists.select("shop", "w", "order", *cells), {"target": "c1"} if layout == "classes" else {}
    options |= {"basket": "order", "group_by": "shop", "weight": weight, "ignore": [] if weight else "w"}
    options["min_confidence"] = 0.2
    db.mine(source, min_support=0.05, name="whole", **options)
    recounted, offers = db.evaluate("whole", source)["results"], db.recommend("whole", source)
    assert offers["group_value"].n_unique() == 6
    in_parts(90)
    monkeypatch.setattr(dataset, "BYTES_PER_LINE", memory.share(dataset._BUNDLE_SHARE) / 700)
    db.mine(source, min_support=0.05, name="parts", **options)
    for view in ("rules", "items"):
        assert_frame_equal(db.view(view, "parts"), db.view(view, "whole"), check_exact=True)
    assert_frame_equal(db.evaluate("whole", source)["results"], recounted)
    assert_frame_equal(db.recommend("whole", source), offers)


@pytest.mark.parametrize(
    ("order", "w", "message"), [(None, 1, "'order' is missing"), (1, 2, "differs within the basket")]
)
def test_faults_in_spilled_lines(in_parts, order, w, message):
    in_parts(2)
    lines = {"order": [1, 2, 3, 2, order], "item": list("abcde"), "w": [1, 1, 1, 1, w]}
    with pytest.raises(RulelodeError, match=message):
        rulelode.mine_itemsets(lines, basket="order", item="item", weight="w", min_count=1)


def test_items_past_63_bits_keep_their_order(in_parts):
    baskets = pl.Series([[2, 10, 2**63 + 5], [], [3, 10]], dtype=pl.List(pl.UInt64))
    whole = rulelode.mine_itemsets(baskets, min_count=1).rows()
    in_parts(1)
    assert rulelode.mine_itemsets(baskets, min_count=1).rows() == whole
