"""Brackets and quotation marks keep sentences together only where they have a partner."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertql.readers.quotations import misleading_marks
from bertql.readers.sentences import split_sentences


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", "I feel low :( It snows. |We stay in. |Now I smile :) That is all."),
        ("en", "We left (at noon. |It rained. |We ate (a lot). |We slept."),
        ("en", 'He said "go. |It rained. |She said "no" to it. |We slept.'),
        ("en", 'Buy a 5" nail. |It rained. |She said "no" to it. |We slept.'),
        ("en", "We left. |“It rained. |She said “no” to it. |We slept."),
        ("en", "We know that less < more. |It rained. |We know that more > less. |We slept."),
        ("en", "It was the '90s. |It rained. |The boys' car left. |We slept."),
        ("en", "The club 's room is old . |It rained . |The town 's hall is new ."),
        ("no", "Han sa «ja til «fred» nå», og gikk. |Det regnet. |Vi spiste. |Hun sa «nei» til det."),
        ("no", "Han gikk», sa hun. |Det regnet. |Vi spiste. |Hun sa «nei» til det."),
        ("de", "Er sagte „geh. |Es regnete. |Sie sagte „nein“ dazu. |Wir schliefen."),
        ("zh", "他说（下雨了。|我们回家。|他（走）了。|好。"),
    ],
)
def test_a_stray_mark_joins_no_sentences(language, sentences):
    found = split_sentences([sentences.replace("|", "")], language)
    assert [sentence.strip() for sentence in found] == [sentence.strip() for sentence in sentences.split("|")]


@pytest.mark.parametrize("marks", ["()", "[]", '""', "''", "“”", "„“", "«»", "»«", "‘’"])
def test_a_pair_of_marks_is_left_alone(marks):
    text = "She said {}It's late. We go{} and left. The boys' dog (a pup (a big one)) ran.".format(*marks)
    assert misleading_marks(text) == []
    assert len(list(split_sentences([text], "en"))) == 2


def test_two_marks_far_apart_are_no_pair():
    assert len(list(split_sentences(["We left (at noon. " + "It rained. " * 200 + "See a) here."], "en"))) == 202


@given(st.lists(st.sampled_from([*"()[]<>\"'`“”„«»‘’「」:", " ", " ", ". ", "We", "s", "。"]), min_size=1).map("".join))
def test_sentences_add_up_to_the_text(text):
    assert "".join(split_sentences([text], "en")) == text + " "
