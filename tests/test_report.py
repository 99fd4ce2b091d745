"""Each kind of report, and with RULELODE_BROWSER set, its page in headless Chromium."""

import os

import numpy as np
import polars as pl
import pytest

import rulelode

from conftest import ROOT

HOSTILE = ["</script><script>window.ran=1</script>", '<img src=x onerror="window.ran=1">', "<b>it's</b> %{x} $a$"]
CHARTS = {
    "mined": ["support_confidence", "item_frequencies", "rule_graph"],
    "itemsets": ["item_frequencies", "lengths"],
    "nothing": ["item_frequencies"],
    "cba": ["errors", "confusion", "precision_recall"],
    "caar": ["errors", "confusion", "precision_recall"],
    "causal-tree": ["tree", "alpha_search", "confusion", "precision_recall"],
    "crqar": ["header", "prefix_tree", "memberships", "confusion", "precision_recall"],
    "additive": ["scorecard", "size_search", "confusion", "precision_recall"],
    "three classes": ["scorecard", "confusion", "precision_recall"],
    "numbers": ["scorecard", "predicted_actual", "fitting_curve"],
    "compared": ["score_size", "learning_curve"],
}


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    db, frame = (
        rulelode.connect(tmp_path_factory.mktemp("reports") / "r.duckdb"),
        pl.read_csv(ROOT / "examples/customers.csv"),
    )
    frame = frame.drop("customer_id").with_columns(
        pl.col("contract").replace(["monthly", "two-year", "yearly"], HOSTILE)
    )
    db.load(frame.rename({"tenure_months": HOSTILE[1]}), name="t")
    db.mine("t", min_support=0.02, name="mined")
    db.mine("t", itemsets=True, min_support=0.02, name="itemsets")
    db.mine("t", min_support=1, name="nothing")
    for model in ("cba", "caar", "causal-tree", "crqar", "additive"):
        db.train("t", target="churned", model=model, name=model)
    db.train("t", target="contract", max_rules=6, name="three classes")
    db.train("t", target="monthly_charge", max_rules=6, name="numbers")
    db.compare("t", target="churned", models=["cba", "caar"], folds=2, sample=[0.2, 1], name="compared")
    return db


@pytest.fixture(scope="module")
def browser():
    if not os.environ.get("RULELODE_BROWSER"):
        pytest.skip("set RULELODE_BROWSER to the path of Chromium, as .ci/run does")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=os.environ["RULELODE_BROWSER"], args=quiet)


def data_for(run):
    return "t" if {"confusion", "fitting_curve"} & set(CHARTS[run]) else None


def opened(browser, path):
    """The page, and whatever it requested or complained of."""
    page, faults = browser.new_page(), []
    page.on(
        "request",
        lambda request: request.url == path.as_uri() or request.url.startswith("data:") or faults.append(request.url),
    )
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.goto(path.as_uri())
    return page, faults


@pytest.mark.parametrize("run", CHARTS)
def test_each_run_has_its_charts(stocked, run):
    assert list(stocked.charts(run, data=data_for(run))) == CHARTS[run]


def test_charts_show_the_runs_own_figures(stocked):
    line, cut = stocked.charts("cba")["errors"].data
    steps = stocked.view("coverage", "cba")
    assert list(line.y) == steps["total_errors"].to_list()
    assert (cut.x, cut.y) == ((steps["rule_id"].max(),), (min(line.y),))
    counts = stocked.model("cba").charts(stocked.sql("from t"))["confusion"].data[0].text
    assert [[int(cell.replace(",", "")) for cell in row] for row in counts] == stocked.evaluate("cba", "t")[
        "confusion_matrix"
    ]


@pytest.mark.parametrize("run", CHARTS)
def test_the_page_draws_offline_and_text_stays_text(stocked, browser, tmp_path, run):
    stocked.report(run, data=data_for(run), output=tmp_path / "page.html")
    page, faults = opened(browser, tmp_path / "page.html")
    for name in CHARTS[run]:
        page.wait_for_selector(f"#{name} .main-svg")
    assert (faults, page.evaluate("window.ran"), page.locator("img, b").count()) == ([], None, 0)
    if run == "mined":
        assert f"contract={HOSTILE[2]}" in page.locator("#item_frequencies").text_content()


def test_the_table_filters_and_sorts(stocked, browser, tmp_path):
    stocked.report("mined", output=tmp_path / "page.html")
    page, faults = opened(browser, tmp_path / "page.html")
    rules = stocked.rules("mined").with_columns(words=pl.concat_list("antecedent", "consequent").list.join(" "))
    wanted = rules.filter(pl.col("words").str.contains("</script>") & pl.col("words").str.contains("payment=card"))
    page.fill("#search", "</SCRIPT> payment=card")
    page.click("th:has-text('count')")
    assert 0 < wanted.height < 100
    assert page.locator("tbody td:nth-child(4)").all_inner_texts() == [f"{count:,}" for count in wanted["count"].sort()]
    assert not faults


def test_a_million_rules_make_a_small_page_that_says_so(cli, db, folder):
    wide = pl.DataFrame(np.random.default_rng(0).integers(0, 2, (40, 37))).cast(pl.String)
    n_rules = db.mine(wide, target="column_0", min_count=1, min_confidence=0, max_conditions=4, name="big")["n_rules"]
    cli("report big")
    assert n_rules > 1_000_000
    assert (folder / "big.html").stat().st_size < 10_000_000
    assert f"has 10,000 of the {n_rules:,} rules" in (folder / "big.html").read_text(encoding="utf-8")
