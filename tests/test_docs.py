"""The manual's examples run. A folder named like the hub id stands in for mBERT."""

import re
import shutil
from pathlib import Path

import pytest

import bertql
from bertql.language.grammar import keywords, verbs
from bertql.verbs import parse_script

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


# These have tests of their own, with the files that they need.
TESTED_APART = {"tutorial.md", "cookbook.md", "files.md"}
ON_THE_DEMO = [page for page in PAGES if blocks(page, "sql") and page.name not in TESTED_APART]


def run_examples(db, page):
    outcomes = [outcome for block in blocks(page, "sql") for outcome in db.run(block)]
    assert outcomes
    assert all(len(outcome.result) for outcome in outcomes if outcome.result is not None)


@pytest.mark.parametrize("page", ON_THE_DEMO, ids=lambda page: page.name)
def test_a_page_runs_on_a_new_demo_store(page, demo_checkout, tmp_path, monkeypatch):
    monkeypatch.chdir(demo_checkout)
    with bertql.connect(shutil.copytree("demo", tmp_path / "demo"), quiet=True) as db:
        run_examples(db, page)


def test_the_tutorial_and_the_python_examples(demo_checkout, monkeypatch, capsys):
    monkeypatch.chdir(demo_checkout)
    with bertql.connect("stores/first", quiet=True) as db:
        run_examples(db, "docs/tutorial.md")
    for page in PAGES:
        for block in blocks(page, "python"):
            exec(block, {})
            assert capsys.readouterr().out, page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_on_outside_data_parse(page):
    for block in blocks(page, "bql"):
        assert parse_script(block, dict.fromkeys(re.findall(r"\$(\w+)", block), "1"))


def test_every_verb_has_an_example_and_every_keyword_is_explained():
    examples = "".join(block for page in PAGES for block in blocks(page, "sql"))
    assert [verb for verb in verbs() if not re.search(rf"(^|\(){verb}\b", examples, re.MULTILINE)] == []
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES).upper()
    assert [keyword for keyword in keywords() if keyword not in manual] == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
