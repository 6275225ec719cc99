"""The manual's examples run, and it leaves nothing out. A folder named like the hub id stands in for mBERT."""

import re
import shutil
from pathlib import Path

import pytest
from reference_manual import REFERENCE, clauses, code, declared_columns, names, section, shared_clauses, unexplained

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
    assert blocks(page, "sql")
    assert [column for block in blocks(page, "sql") for column in undocumented_columns(db, block)] == []


def undocumented_columns(db, script):
    """Runs a script, none of whose results may be empty."""
    missing = []
    for statement, outcome in zip(parse_script(script, {}), db.run(script), strict=True):
        if outcome.result is not None:
            assert len(outcome.result)
            missing += unexplained(script[statement.span.start : statement.span.end], outcome.result.columns)
    return missing


@pytest.mark.parametrize("page", ON_THE_DEMO, ids=lambda page: page.name)
def test_a_page_runs_on_a_new_demo_store(page, demo_checkout, tmp_path, monkeypatch):
    monkeypatch.chdir(demo_checkout)
    with bertql.connect(shutil.copytree("demo", tmp_path / "demo"), quiet=True) as db:
        run_examples(db, page)


def test_the_tutorial_and_the_python_examples(demo_checkout, monkeypatch, capsys):
    monkeypatch.chdir(demo_checkout)
    shutil.copy(ROOT / "stores" / "verbs.csv", "stores")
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


@pytest.mark.parametrize("verb", [*verbs(), "EXPLAIN"])
def test_a_statement_starts_with_its_question_and_an_example_with_output(verb):
    opening = re.match(r"(.+?)```sql\n(.*?)```\n\n(?:[^\n]+:\n\n)?```\n", section(verb).lstrip(), re.DOTALL)
    assert opening, f"the reference needs a heading {verb}, then a question, an example and its output"
    introduction, example = opening.groups()
    assert "?" in introduction.split("\n\n")[0]
    assert "```" not in introduction + example
    assert re.search(rf"(^|\(){verb}\b", example, re.MULTILINE)


@pytest.mark.parametrize("verb", verbs())
def test_a_statement_names_each_of_its_clauses(verb):
    written = code(section(verb)) + (shared_clauses() if verb in verbs("query") else "")
    assert [clause for clause in clauses(verb) if not re.search(rf"\b{clause}\b", written)] == []


def test_every_keyword_is_in_the_reference():
    assert set(keywords()) - set(re.findall(r"\w+", code(REFERENCE).upper())) == set()


def test_every_column_that_a_schema_declares_is_in_the_reference():
    assert {"query_context_id", "p_permutation"} <= declared_columns()
    assert declared_columns() - names(REFERENCE) == set()


# Results whose columns no example shows whole. The examples' own results are checked as they run.
OTHER_RESULTS = """
    NEAREST en TO {tokens} TOP 1;
    NEAREST en.contexts TO {contexts} TOP 1;
    RETRIEVE no FROM en USING dictionary LAYER 1 SEED 0..1 CONFIDENCE VERSUS SEED 0;
    RETRIEVE no FROM en USING dictionary LAYER 1 DETAIL;
    RETRIEVE no.contexts FROM {contexts} LAYER 1 DETAIL;
    RETRIEVE no.tokens FROM {tokens} USING dictionary LAYER 1 DETAIL;
    MATCH {tokens} TO en LAYER 1 DETAIL;
    CONFUSIONS en:"cake";
    DETECT {tokens} AMONG en, no;
    DETECT {contexts} AMONG en.contexts, no.contexts;
    DETECT {words}, no LAYER 1 DETAIL;
    DETECT {tokens}, no.tokens LAYER 1 DETAIL;
    SIMILARITY {words} LAYER 1 DETAIL;
    SIMILARITY {tokens} LAYER 1 DETAIL;
    SIMILARITY {contexts} LAYER 1 DETAIL;
    SIMILARITY {tokens} OFFSET 1 LAYER 1 DETAIL;
    PROJECT {tokens} USING pca;
    PROJECT {contexts} USING pca;
    CLUSTER {contexts} K 2;
    PROBE {tokens} FOR (position < 3) LAYER 1 EPOCHS 1;
    PROBE {tokens} FOR (position < 3) LAYER 1 EPOCHS 1 PREDICTIONS;
    CORRELATE en USING (VALUES ('king', 'queen', 8), ('cake', 'bread', 6), ('dog', 'water', 1)) LAYER 1 DETAIL;
    CORRELATE {contexts}, no.contexts FOR (length(text)) LAYER 1 DETAIL;
    COMPARE {tokens}, {tokens} USING overlap LAYER 1 AGAINST LAYER 2 DETAIL;
    COMPARE {contexts}, no.contexts USING overlap LAYER 1 DETAIL;
    ASSOCIATE {tokens}, (no.tokens SAMPLE 2) WITH en:"eat", en:"drink" LAYER 1 DETAIL;
    ASSOCIATE {contexts}, (no.contexts SAMPLE 2) WITH en:"eat", en:"drink" LAYER 1 DETAIL;
    VECTORS {tokens};
    VECTORS {contexts};
""".format(
    words="(en WHERE id < 20)",
    tokens="(en.tokens WHERE context_id < 8)",
    contexts="(en.contexts WHERE context_id < 12)",
)


def test_every_column_of_other_results_is_documented(demo_checkout, monkeypatch):
    monkeypatch.chdir(demo_checkout)
    with bertql.connect("demo", quiet=True, read_only=True) as db:
        assert undocumented_columns(db, OTHER_RESULTS) == []


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
