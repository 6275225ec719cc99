import pytest

from bertql.language.grammar import verbs
from bertql.shell.help_pages import page
from bertql.shell.help_topics import topic, topic_names
from bertql.shell.highlighting import coloured_lines, highlighted
from bertql.verbs import parse_script

SHARED_CLAUSES = ("LAYER", "MODEL", "SHIFT", "METRIC", "SEED", "DETAIL", "CONFIDENCE", "VERSUS", "INTO")


@pytest.mark.parametrize("name", [*verbs(), "EXPLAIN", *SHARED_CLAUSES])
def test_every_verb_and_clause_has_help_whose_example_uses_it(name):
    assert name in topic(name).syntax
    assert name in topic(name).example


@pytest.mark.parametrize(
    ("word", "topics"), [("approx", ["NEAREST"]), ("OFFSET", ["SIMILARITY", "PROBE", "VERSUS"]), ("csls", ["METRIC"])]
)
def test_a_verbs_own_clause_leads_to_that_verb(word, topics):
    assert [title.plain.strip().partition(":")[0] for title in list(page(word))[::4]] == topics


@pytest.mark.parametrize("name", topic_names())
def test_every_example_parses(name):
    assert parse_script(topic(name).example, {})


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
