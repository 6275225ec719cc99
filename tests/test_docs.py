"""The manual's examples run. A folder named like the hub id stands in for mBERT."""

import re
import shutil
from pathlib import Path

import pytest
import tiny_models
from conftest import BUILD_DEMO

import bertql
from bertql.common.models import DEFAULT_MODEL
from bertql.language.grammar import keywords, verbs

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(tiny_models, "DEPTH", 12)
    tiny_models.save_tiny_model("bert-cased", DEFAULT_MODEL)
    shutil.copytree(ROOT / "stores" / "demo", "stores/demo")


def run_examples(db, page):
    outcomes = [outcome for block in blocks(page, "sql") for outcome in db.run(block)]
    assert outcomes
    assert all(len(outcome.result) for outcome in outcomes if outcome.result is not None)


def test_the_reference_and_the_readme(stand_in, demo_files):
    with bertql.connect("demo", quiet=True) as db:
        db.query(BUILD_DEMO, model=DEFAULT_MODEL, **demo_files)
        run_examples(db, "docs/language.md")
        run_examples(db, "README.md")
        run_examples(db, "docs/output.md")


def test_the_tutorial_and_the_python_examples(stand_in, capsys):
    with bertql.connect("stores/first", quiet=True) as db:
        run_examples(db, "docs/tutorial.md")
    for page in PAGES:
        for block in blocks(page, "python"):
            exec(block, {})
            assert capsys.readouterr().out, page


def test_every_verb_has_an_example_and_every_keyword_is_explained():
    examples = "".join(block for page in PAGES for block in blocks(page, "sql"))
    assert [verb for verb in verbs() if not re.search(rf"^{verb}\b", examples, re.MULTILINE)] == []
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES).upper()
    assert [keyword for keyword in keywords() if keyword not in manual] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
