"""SPAN: offsets count the cell as it is written, and land on the same letters in its normal form."""

import csv
import json
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import write, write_sheet

from bertql import BertqlError
from bertql.readers.contexts import make_contexts
from bertql.readers.documents import read_files, read_rows
from bertql.readers.paths import find_files
from bertql.readers.report import ReadReport
from bertql.readers.spans import SpanRule, span_contexts

OFFSETS = SpanRule("offsets", ("start", "stop"))
FILLER = st.lists(
    st.sampled_from(["🎂", "👩‍🔬", "a\u030a", "\u00ad", " ", "  ", "\r\n", "\n\n", "\ufeff", "\u0958", "x", ",", '"'])
)
TARGET = st.sampled_from(["Bank", "bla\u030a", "Zu\u00adg", "ice cream", "🎂", "\u0958a", "\u1100\u1161"])


def from_file(path, rule, report=None):
    return list(span_contexts(read_files(find_files(str(path)), None, as_written=True), rule, report))


def from_table(rule, report=None, **columns):
    return list(span_contexts(read_rows(pa.table(columns).to_batches(), None, "t"), rule, report))


def forms(contexts):
    return [context.text[slice(*context.spans[0])] for context in contexts]


@given(FILLER, TARGET, FILLER, st.sampled_from(["csv", "tsv", "jsonl"]))
def test_every_form_of_span_finds_the_same_letters(tmp_path_factory, before, target, after, extension):
    before, after = "".join(before) + " ", " " + "".join(after)
    row = {"text": before + target + after, "start": len(before), "stop": len(before + target)}
    row |= {"range": f"{row['start']}:{row['stop']}", "field": len(before.split()), "target": target.upper()}
    path = tmp_path_factory.getbasetemp() / f"uses.{extension}"
    with path.open("w", encoding="utf-8", newline="") as stream:
        if extension == "jsonl":
            json.dump(row, stream)
        else:
            csv.writer(stream, delimiter="," if extension == "csv" else "\t").writerows([row, row.values()])
    form = unicodedata.normalize("NFC", target.replace("\u00ad", ""))

    (context,) = from_file(path, OFFSETS)
    assert forms([context]) == [form]
    assert [context.text] == [
        c.text for c in make_contexts(read_files(find_files(str(path)), None), "documents", 1, "en")
    ]
    assert from_file(path, SpanRule("offsets", ("range",)))[0].spans == context.spans
    assert from_table(SpanRule("marked"), text=[f"{before}[{target}]{after}"])[0].spans == context.spans
    assert forms(from_file(path, SpanRule("position", ("field",)))) == form.split()[:1]
    if target != "🎂":
        assert from_file(path, SpanRule("word", ("target",)))[0].spans == context.spans


@pytest.mark.usefixtures("scratch")
def test_spaces_before_the_text_count_unless_every_separator_has_one():
    assert forms(from_file(write("a.csv", "start,stop,text\n4,8,  a bank\n"), OFFSETS)) == ["bank"]
    assert forms(from_file(write("a.csv", "start, stop, text\n2, 6, a bank\n"), OFFSETS)) == ["bank"]
    assert forms(from_file(write_sheet("a.xlsx", [["text", "start", "stop"], ["  a\nbank", 4, 8]]), OFFSETS)) == [
        "bank"
    ]


@pytest.mark.usefixtures("scratch")
def test_marked_lines_keep_their_numbers():
    report = ReadReport()
    found = from_file(write("a.txt", "A [bank].\r\n\r\n[[1]] the [ river bank ]\r\n"), SpanRule("marked"), report)
    assert [(c.context_id, c.origin, c.text) for c in found] == [
        (0, (0, 1, True), "A bank."),
        (2, (2, 1, True), "[1] the  river bank"),
    ]
    assert (forms(found), report.total, report.notes()) == (["bank", "river bank"], 3, [])
    with pytest.raises(BertqlError, match="plain text, so it has no column start"):
        from_file("a.txt", OFFSETS)


def test_the_word_comes_from_the_sources_column():
    found = from_table(SpanRule("position", ("position",)), text=["He sat", "Run"], position=[1, 0], Word=["sit", None])
    assert (forms(found), [context.words for context in found]) == (["sat", "Run"], [["sit"], None])


def test_a_word_is_matched_whole_in_any_script():
    found = from_table(
        SpanRule("word", ("word",)), text=["Embank the BANK's banks", "我喜欢蛋糕。"], word=["bank", "蛋糕"]
    )
    assert [context.spans for context in found] == [[(11, 15)], [(3, 5)]]


def test_a_note_counts_spans_that_cut_a_word():
    report = ReadReport()
    from_table(OFFSETS, report, text=["blå bank er", "a bank b", "a bank b"], start=[5, 2, 3], stop=[9, 6, 7])
    assert report.notes()[0].startswith('2 spans cut a word: t, row 1 ("ank"); t, row 3 ("ank"). Offsets count')


@pytest.mark.parametrize(
    ("kind", "text", "value", "cause"),
    [
        ("offsets", "a bank", "2:2", "2:2 is empty"),
        ("offsets", "a bank", "4:2", "4:2 is empty"),
        ("offsets", "a \u00adbank", "1:3", "1:3 is empty"),
        ("offsets", "a bank", "2:7", "2:7 is outside a text of 6 characters"),
        ("offsets", "a bank", "-1:2", "-1:2 is outside"),
        ("offsets", "a bank", "2-6", '"2-6" is not start:end'),
        ("offsets", "a bank", None, "the span is missing"),
        ("offsets", None, "0:1", "there is no text"),
        ("position", "a bank", 2, "position 2 is outside a text of 2 fields"),
        ("position", "a bank", 0.5, '"0.5" is not a whole number'),
        ("word", "two banks", "bank", '"bank" is not a whole word'),
        ("word", "Bank on a bank", "bank", '"bank" occurs more than once'),
        ("marked", "a bank", None, ".* does not mark exactly one span"),
        ("marked", "[a] [bank]", None, ".* does not mark exactly one span"),
    ],
)
def test_bad_spans_name_the_first_rows_and_count_the_rest(kind, text, value, cause):
    rule = SpanRule(kind, () if kind == "marked" else ("x",))
    with pytest.raises(BertqlError, match=f"^5 bad spans: t, row 1: {cause}.*; t, row 3: .*; and 2 more"):
        from_table(rule, text=[text] * 5, x=[value] * 5)


def test_an_unknown_column():
    with pytest.raises(BertqlError, match=r"t has no column stop\n.*Did you mean stopp"):
        from_table(OFFSETS, text=["a"], start=[0], stopp=[1])
