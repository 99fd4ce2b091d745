"""Rows in many parts, in memory or spilled, give exactly what one part gives."""

import gc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rulelode
from rulelode import Note, RulelodeError
from rulelode.engine import arrays, memory, parts, temporary
from rulelode.engine.baskets import found, layouts, shared_search
from rulelode.engine.boosting import conditions, grid, points
from rulelode.engine.boosting import lines as line_rules
from rulelode.engine.items import clusters
from rulelode.engine.limits import limits
from rulelode.engine.model import curves
from rulelode.engine.rows import branches, histograms, many_values
from rulelode.engine.threads import thread_count

import generated


@pytest.fixture(params=["held", "spilled"])
def in_parts(request, monkeypatch):
    """Call it to make batches of so many rows."""
    if request.param == "spilled":
        monkeypatch.setattr(arrays, "_STRETCH", 97)

    def switch(n_rows):
        monkeypatch.setattr(memory, "batch_rows", lambda _: n_rows)
        if request.param == "spilled":
            monkeypatch.setattr(parts, "_HELD_SHARE", 0)
            monkeypatch.setattr(layouts, "BYTES_PER_LINE", 1e15)
            monkeypatch.setattr(histograms, "most_in_memory", lambda _: 500)
            monkeypatch.setattr(memory, "holds", lambda _: False)

    return switch


@pytest.fixture
def awkward(customers):
    """Sorted by class, with a list column, and a category and a class that only the last rows have."""
    frame = customers.drop("customer_id").sort("churned").with_columns(tags=pl.concat_list("contract", "payment"))
    late = frame[:9].with_columns(contract=pl.lit("trial"), churned=pl.lit("paused"), tags=pl.lit(["new"]))
    return pl.concat([frame, late]).with_columns(w=np.random.default_rng(0).random(2009).round(2))


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("model", ["additive", "cba", "caar", "causal-tree", "crqar"])
def test_models(db, awkward, in_parts, model, weight):
    options = {"target": "churned", "model": model, "weight": weight, "ignore": [] if weight else "w"}
    db.train(awkward, name="whole", **options)
    scores, measured = db.score("whole", awkward, explain=True), db.evaluate("whole", awkward)
    in_parts(300)
    db.train(awkward, name="parts", **options)
    for view in ("rules", "items", "coverage", "alpha_search"):
        assert_frame_equal(
            db.view(view, "parts"), db.view(view, "whole"), check_exact=True, check_row_order=view == "rules"
        )
    assert_frame_equal(db.score("parts", awkward, explain=True), scores, check_exact=True)
    again = db.evaluate("whole", awkward)
    assert_frame_equal(again.pop("results"), measured.pop("results"))
    assert again == measured | {"log_loss": pytest.approx(measured["log_loss"])}


@pytest.mark.parametrize(
    "estimator", [rulelode.CRQARRegressor(), rulelode.AdditiveRulesRegressor(max_rules=5)], ids=str
)
def test_regressors(awkward, in_parts, estimator):
    expected = estimator.fit(awkward, "monthly_charge").predict(awkward)
    in_parts(300)
    np.testing.assert_allclose(estimator.fit(awkward, "monthly_charge").predict(awkward), expected, rtol=1e-9)


@pytest.mark.parametrize("aim", [{"alert_rate": 0.2}, {"min_precision": 0.6}], ids=str)
def test_long_curves_spill(db, awkward, in_parts, monkeypatch, aim):
    options = {"target": "churned", "positive": "yes", "weight": "w", "max_rules": 30, **aim}
    trained, measured = db.train(awkward, name="whole", **options), db.evaluate("whole", awkward)
    chart = db.charts("whole", data=awkward)["precision_recall"].data[0]
    in_parts(150)
    monkeypatch.setattr(curves, "_HELD_POINTS", 70)
    again = db.train(awkward, name="parts", **options)
    assert again["threshold"] == trained["threshold"]
    assert again["held_out"] == pytest.approx(trained["held_out"])
    for name in ("roc_auc", "average_precision"):
        assert db.evaluate("whole", awkward)[name] == pytest.approx(measured[name], rel=1e-12)
    assert db.charts("whole", data=awkward)["precision_recall"].data[0].y == pytest.approx(chart.y)


@pytest.mark.parametrize("seed", range(12))
def test_generated_tables(in_parts, seed):
    frame, thresholds = generated.frame(*generated.table(seed)), generated.thresholds(seed)

    def results():
        yield rulelode.mine_rules(frame, target="y", engine=["auto", "sql", "bitmap"][seed % 3], **thresholds)
        yield rulelode.mine_rules(frame, min_support=0.1)
        yield rulelode.mine_itemsets(frame, min_support=0.1, kind=["frequent", "closed", "maximal"][seed % 3])
        for estimator in (
            rulelode.CBAClassifier(**thresholds),
            rulelode.CAARClassifier(),
            rulelode.CausalTreeClassifier(),
        ):
            yield estimator.fit(frame, "y").rules_

    expected = list(results())
    in_parts(7)
    for result, whole in zip(results(), expected, strict=True):
        assert result.rows() == whole.rows()


@pytest.mark.parametrize("bins", ["mdl", "quantile", "width", "cluster", "fine"])
def test_bins_of_very_many_values(db, in_parts, monkeypatch, bins):
    rng = np.random.default_rng(0)
    extremes = [] if bins == "cluster" else [np.inf, -np.inf]
    x = np.append(rng.normal(size=3000).round(3), [*extremes, np.nan, np.nan])
    table = {
        "x": x,
        "shop": rng.integers(0, 200, len(x)).astype(str),
        "y": np.sin(3 * x.clip(-9, 9)) > rng.normal(size=len(x)),
    }
    db.mine(table, target="y", bins=bins, min_count=5, name="whole")
    in_parts(400)
    monkeypatch.setattr(clusters, "_BLOCKS_PER_CLUSTER", 8)
    db.mine(table, target="y", bins=bins, min_count=5, name="parts")
    assert db.view("columns", "whole")["cuts"].list.len().max() > 2
    for view in ("columns", "items", "rules"):
        assert_frame_equal(db.view(view, "parts"), db.view(view, "whole"), check_exact=True)


@pytest.fixture
def visits():
    """`ticket` is an id. `user` has a few regulars, of whom '1' has a rare look-alike, and a long tail."""
    rng = np.random.default_rng(0)
    users = np.append(rng.zipf(1.2, 1498).astype(str), ["1.0", None]).tolist()
    columns = {"user": users, "shop": rng.choice(list("ab"), 1500, p=[0.9, 0.1]), "w": rng.integers(1, 4, 1500)}
    return pl.DataFrame(columns).with_columns(ticket=pl.format("t{}", pl.row_index()), y=pl.col("user") < "2")


@pytest.mark.parametrize(
    "options",
    [
        {"min_count": 3},
        {"min_count": 1},
        {"top_k": 40},
        {"top_k": 40, "weight": "w"},
        {"min_count": 3, "bar": ["ticket", "user=1.0"]},
        {"min_count": 3, "require": "ticket"},
        {"min_count": 3, "allow": ["ticket=t7", "y", "shop"]},
        {"min_support": 0.02, "group_by": "shop"},
        {"min_support": 0.004, "target": "y", "support_of": "class"},
        {"min_count": 3, "target": "y", "weight": "w"},
    ],
    ids=str,
)
def test_values_too_rare_for_a_result_make_no_items(db, visits, in_parts, monkeypatch, options):
    db.mine(visits, name="all", **options)
    in_parts(200)
    monkeypatch.setattr(many_values, "MANY", 100)
    db.mine(visits, name="common", **options)
    assert_frame_equal(db.rules("common"), db.rules("all"), check_exact=True)
    assert (db.view("items", "common").height < 1000) == (options != {"min_count": 1})


def test_learners_leave_out_ids_without_listing_them(db, visits, in_parts, monkeypatch):
    visits = visits.with_columns(pl.col("user").str.slice(0, 3))
    db.train(visits, target="y", model="cba", name="whole")
    in_parts(200)
    monkeypatch.setattr(many_values, "MANY", 100)
    monkeypatch.setattr(histograms, "_BYTES_PER_CATEGORY", memory.share(1) / 1000)
    with pytest.warns(Note, match="Left out 'ticket':"):
        db.train(visits, target="y", model="cba", name="parts")
    assert_frame_equal(db.view("items", "parts"), db.view("items", "whole"))
    with pytest.raises(RulelodeError, match=r"needs about .* --ignore 'ticket'"):
        db.train(visits, target="y", model="cba", categorical="ticket")


def test_few_numbers_stay_categories_beside_many_of_unlabelled_rows(in_parts):
    table = {"x": np.append(np.arange(300) % 3, np.arange(2000) + 10), "y": ["a", "b", "c"] * 100 + [None] * 2000}
    in_parts(200)
    assert rulelode.CAARClassifier().fit(table, "y").rules_["antecedent"][0].to_list() == ["x=0"]


def test_items_past_63_bits_keep_their_order(in_parts):
    baskets = pl.Series([[2, 10, 2**63 + 5], [], [3, 10]], dtype=pl.List(pl.UInt64))
    whole = rulelode.mine_itemsets(baskets, min_count=1).rows()
    in_parts(1)
    assert rulelode.mine_itemsets(baskets, min_count=1).rows() == whole


def test_more_sql_jobs_at_once_than_threads(customers, in_parts):
    """Their queries read a stream that itself needs the pool."""
    in_parts(300)
    mine = partial(rulelode.mine_rules, customers, target="churned", min_support=0.1, engine="sql", threads=2)
    with ThreadPoolExecutor(6) as callers:
        results = [job.result(timeout=60).rows() for job in [callers.submit(mine) for _ in range(6)]]
    assert results == [mine().rows()] * 6


def sales(seed, n_baskets=400):
    """A few items are in most baskets, and most are rare."""
    rng = np.random.default_rng(seed)
    return [[f"i{item}" for item in rng.zipf(1.4, rng.integers(1, 9)) % 150] for _ in range(n_baskets)]


def with_room_for(monkeypatch, n_lines):
    monkeypatch.setattr(shared_search, "BYTES_PER_LINE", memory.share(shared_search._MEMORY_SHARE) / n_lines)
    monkeypatch.setattr(shared_search, "_WORDS_PER_LINE", 0)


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
    monkeypatch.setattr(found, "BYTES_PER_LINE", memory.share(found._BUNDLE_SHARE) / 700)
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


def test_a_text_files_types_come_from_all_its_batches(db, folder, in_parts):
    rows = [f'{n},{n},{n},"1,{n:03}",0{1 + n % 9}/02/2024,NA' for n in range(1, 400)] + ['2.5,007,9,"7,5",13/02/2024,3']
    (folder / "t.csv").write_text("\n".join(["a,b,c,d,e,f", *rows]))
    whole = db.load("t.csv", name="whole")
    in_parts(50)
    assert db.load("t.csv", name="parts")["columns"] == whole["columns"]
    assert_frame_equal(db.sql("from parts"), db.sql("from whole"))
    assert db.sql("from parts").dtypes == [pl.Float64, pl.String, pl.Int64, pl.Float64, pl.Date, pl.Int64]
    (folder / "t.csv").write_text("\n".join(["a", *map(str, range(400)), "oops"]))
    with pytest.raises(RulelodeError, match="1 other value such as 'oops'"):
        db.load("t.csv", name="bad")


def test_scores_stream_to_every_destination(cli, db, customers, in_parts, monkeypatch):
    db.load(customers, name="t")
    db.train("t", target="churned", model="cba", name="m")
    expected, piped = db.score("m", "t", keep="customer_id"), cli("score m t").stdout
    in_parts(300)
    assert cli("score m t").stdout == piped
    for suffix, read in {
        "parquet": pl.read_parquet,
        "csv": pl.read_csv,
        "json": pl.read_json,
        "jsonl": pl.read_ndjson,
    }.items():
        cli(f"score m t --keep customer_id --output s.{suffix} --into s --replace")
        assert_frame_equal(read(f"s.{suffix}"), expected)
        assert_frame_equal(db.sql("from s"), expected)
    monkeypatch.setattr("rulelode.api.destinations._RETURNED_SHARE", 0)
    with pytest.warns(Note, match="too many to return"):
        assert db.score("m", "t", output="big.parquet").is_empty()
    assert pl.read_parquet("big.parquet").height == 2000


def test_spilled_parts_leave_no_files(awkward, in_parts):
    in_parts(300)
    before = set(Path(temporary.folder()).iterdir())
    rulelode.CBAClassifier().fit(awkward, "churned")
    gc.collect()
    assert set(Path(temporary.folder()).iterdir()) <= before


def test_a_low_limit_allows_few_threads():
    for size, expected in (("500MB", 2), ("2GB", 4), ("64GB", 16)):
        with limits(16, size):
            assert thread_count() == expected


def test_what_cannot_fit_says_so_with_its_need(cli):
    pl.DataFrame({"x": np.arange(300_000), "y": np.arange(300_000) % 2 == 0}).write_parquet("t.parquet")
    message = cli("train t.parquet --target y --categorical x --memory-limit 500MB", 1).stderr
    assert "needs about 7" in message
    assert "the limit is 500MB" in message
    cli("train t.parquet --target y --memory-limit 500MB")
    assert "such as 2GB" in cli("train t.parquet --target y --memory-limit lots", 2).stderr


@pytest.mark.parametrize("max_rules", [None, 6])
@pytest.mark.parametrize("target", ["churned", "contract", "monthly_charge"])
def test_additive_rules_in_blocks(db, awkward, in_parts, monkeypatch, target, max_rules):
    """They match one block's but for rounding and thinning, and are the same wherever the blocks are."""
    table = pl.concat([awkward, awkward[:700]]).drop("tags")
    table = table.with_columns(pl.col("monthly_charge") + 90 * (pl.col("contract") == "monthly"))
    for grower in (points.PointsGrower, line_rules.LinesGrower):
        monkeypatch.setattr(grower, "most_steps", 25)
    options = {"target": target, "weight": "w", "max_rules": max_rules}
    db.train(table, name="one", **options)
    monkeypatch.setattr(grid, "_BLOCK_BYTES", 40_000)
    db.train(table, name="blocks", **options)
    np.testing.assert_allclose(
        *(db.score(run, table)[:, -1 if target != "monthly_charge" else 0] for run in ("one", "blocks")), atol=0.01
    )
    monkeypatch.setattr(grid, "_MOST_SEARCHED", 600)
    db.train(table, name="thinned", **options)
    key = "rmse" if target == "monthly_charge" else "log_loss"
    assert db.evaluate("thinned", table)[key] < 1.05 * db.evaluate("one", table)[key]
    in_parts(300)
    monkeypatch.setattr(grid, "_MEMORY_SHARE", 0)
    monkeypatch.setattr(conditions, "_FEW_ROWS", 0)
    db.train(table.reverse(), name="spilled", threads=1, **options)
    assert_frame_equal(db.rules("spilled"), db.rules("thinned"), check_exact=True)


def test_a_tree_from_long_and_short_parts(awkward, in_parts, monkeypatch):
    table = awkward.drop("tags", "w")
    whole = rulelode.CausalTreeClassifier(alpha=0.95).fit(table, "churned").rules_
    in_parts(1000)
    monkeypatch.setattr(branches, "_BATCH_CELLS", 1000)  # the long parts count in pieces, and the last does not
    assert_frame_equal(rulelode.CausalTreeClassifier(alpha=0.95).fit(table, "churned").rules_, whole)
