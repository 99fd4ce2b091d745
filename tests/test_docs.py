"""The manual's examples run, in order, on the example table."""

import re

import pytest

from conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ON_THE_EXAMPLE = [page for page in PAGES if page.stem not in ("benchmarks", "papers")]


def test_examples_run(cli, db, customers):
    n_run = 0
    for page in ON_THE_EXAMPLE:
        for language, code in re.findall(r"```(sh|python|sql)\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
            n_run += 1
            if language == "python":
                exec(code, {})
            elif language == "sql":
                assert all(db.sql(query).height for query in code.split(";")[:-1])
            else:
                for command in re.findall(r"^rulelode (.*)", code, re.M):
                    cli(command)
    assert n_run > 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./]+)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / path).read_text(encoding="utf-8"), re.M)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]
