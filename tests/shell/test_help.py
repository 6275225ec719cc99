import pytest

from bertql.language.boundaries import VERBS
from bertql.language.parser import parse
from bertql.shell.help_pages import page
from bertql.shell.help_topics import TOPICS
from bertql.shell.highlighting import coloured_lines, highlighted

SHARED_CLAUSES = ("LAYER", "MODEL", "SHIFT", "METRIC", "SEED", "DETAIL", "INTO", "PLOT")


@pytest.mark.parametrize("name", [*VERBS, "EXPLAIN", *SHARED_CLAUSES])
def test_every_verb_and_clause_has_help_whose_example_uses_it(name):
    [topic] = [topic for topic in TOPICS.values() if topic.name == name or topic.name.startswith(f"{name} ")]
    assert name in topic.syntax
    assert name in topic.example


@pytest.mark.parametrize(
    ("word", "topics"), [("approx", ["NEAREST"]), ("OFFSET", ["SIMILARITY", "PROBE"]), ("csls", ["METRIC"])]
)
def test_a_verbs_own_clause_leads_to_that_verb(word, topics):
    assert [title.plain.strip().partition(":")[0] for title in list(page(word))[::4]] == topics


@pytest.mark.parametrize("name", TOPICS)
def test_every_example_parses(name):
    assert parse(TOPICS[name].example, {})


def test_highlighting_tells_bertql_from_sql():
    script = "-- a\nSELECT word, layer FROM (NEAREST en.words TO $w LAYER 7) WHERE a = 'open\nstring"
    lines = coloured_lines(script)
    assert ["".join(text for _, text in line) for line in lines] == script.split("\n")
    assert [f"{style} {text}" for line in lines for style, text in line if style != "plain" and text] == [
        "comment -- a",
        *(f"keyword {word}" for word in ("SELECT", "FROM", "NEAREST", "TO")),
        *("parameter $w", "keyword LAYER", "number 7", "keyword WHERE", "string 'open", "string string"),
    ]


def test_an_echoed_script_cannot_steer_the_terminal():
    assert highlighted("SELECT '\x1b[2J' -- \x07").plain == r"SELECT '\x1b[2J' -- \x07"
