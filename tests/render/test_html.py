from xml.etree import ElementTree

import pyarrow as pa

from bertql.render.schema import SWEEP_AXES, ResultSchema
from bertql.render.tables.html import as_html

HOSTILE = "<script>alert('x')</script> &amp; \"$1 or $2\""


def page_of(columns, notes=(), **roles):
    return ElementTree.fromstring(as_html(ResultSchema(SWEEP_AXES, **roles).attached_to(pa.table(columns)), notes))


def cells_of(page):
    return [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]


def lines_of(page):
    return ["".join(line.itertext()) for line in page.findall("div")]


def test_users_text_stays_text_wherever_it_stands():
    spans = {"context": [HOSTILE], "char_start": [0], "char_end": [8]}
    page = page_of(
        {HOSTILE: [HOSTILE], "list": [["<b>"]], "model": [HOSTILE], **spans}, notes=(HOSTILE,), occurrence=tuple(spans)
    )
    assert cells_of(page) == [[HOSTILE, "list", "context"], [HOSTILE, '["<b>"]', f"[<script>]{HOSTILE[8:]}"]]
    assert [mark.text for mark in page.iter("mark")] == ["[<script>]"]
    assert lines_of(page) == [f"model {HOSTILE}", HOSTILE]
    assert "mathjax_ignore" in page.get("class")


def test_a_long_result_keeps_its_head_tail_and_best_layer_and_cuts_long_cells():
    scores = [-abs(layer - 500) for layer in range(1000)]
    page = page_of(
        {"layer": range(1000), "mrr": scores, "text": ["x" * 5000] * 1000}, headline="mrr", higher_is_better=("mrr",)
    )
    rows = cells_of(page)[1:]
    assert [row[0] for row in rows] == [*map(str, range(30)), "⋮", "★ 500", "⋮", *map(str, range(970, 1000))]
    assert rows[0][2] == "x" * 599 + "…"
    assert len(page.findall(".//tr[@style='font-weight: bold']")) == 1
    assert lines_of(page)[-1].startswith("61 of 1,000 rows")


def test_no_rows():
    page = page_of({"word": pa.array([], pa.string())})
    assert (cells_of(page), lines_of(page)) == ([["word"]], ["no rows"])


def test_a_detected_sentence_is_coloured_by_label():
    page = page_of(
        {"position": [0, 1], "word": ["jeg", "<i>"], "label": ["no", "en"], "margin": [0.1, 0.2]},
        labelled_text=("word", "label"),
    )
    words = [(word.text, word.get("style")) for word in page.find("div")]
    assert words == [("jeg", "color: #e69f00"), ("<i>", "color: #0072b2")]
