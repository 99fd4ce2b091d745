"""The manual's examples run, in order, and its links and reference are up to date."""

import re
import shutil

import pytest

import cli_reference
from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ON_THE_EXAMPLE = [page for page in PAGES if page.stem not in ("benchmarks", "jobs", "papers")]


def run_examples(pages, cli, db):
    """A `text` block must be in what the commands before it printed. Spark's turn is in `test_spark.py`."""
    n_run, printed = 0, ""
    for page in pages:
        for language, code in re.findall(r"```(sh|python|sql|text)\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
            n_run += 1
            if "spark" in code:
                continue
            if language == "python":
                exec(code, {})
            elif language == "sql":
                assert all(db.sql(query).height for query in code.split(";")[:-1])
            elif language == "text":
                assert " ".join(code.split()) in " ".join(printed.split())
            else:
                printed = "".join(cli(command).stdout for command in re.findall(r"^rulelode (.*)", code, re.M))
    return n_run


def test_examples_run(cli, db, customers):
    assert run_examples(ON_THE_EXAMPLE, cli, db) > 10


def test_the_three_jobs_run(cli, db, data, folder):
    for name in ("baskets/groceries.csv", "classification/sick.csv", "regression/concrete.csv"):
        shutil.copy(data / name, folder)
    assert run_examples([ROOT / "docs/jobs.md"], cli, db) > 5


def test_the_command_reference_is_up_to_date():
    assert cli_reference.PAGE.read_text(encoding="utf-8") == cli_reference.reference()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
