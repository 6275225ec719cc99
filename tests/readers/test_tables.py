"""Tables without a header, spreadsheets, token columns, and values that are easily lost."""

import datetime
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import read, texts, write, write_sheet

from bertql import BertqlError

pytestmark = pytest.mark.usefixtures("scratch")


def rows(*arguments, **options):
    return [(context.text, context.document.columns) for context in read(*arguments, **options)]


def tokens(context):
    spans = zip(context.spans, context.labels, strict=True)
    return [(context.text[start:end], *labels.values()) for (start, end), labels in spans]


@pytest.mark.parametrize(
    ("name", "content", "separator"),
    [
        ("a.csv", '"Yes, we ate",x,2.5\r\nWe left,y,3\r\n', None),
        ("a.csv", 'Text,Other,Score\n"Yes, we ate",x,2.5\nWe left,y,3\n', None),
        ("a.csv", "sep=;\nYes, we ate;x;2,5\nWe left;y;3\n", None),
        ("a.txt", 'Yes, we ate\t" x\t2.5\nWe left\ty "\t3\n', None),
        ("a.txt", "Yes, we ate\tx\t2.5\nWe left\ty\t3\n", r"\t"),
        ("a.src-tgt", 'Yes, we ate  ||| "x | z ||| 2.5  \nWe left ||| y ||| 3\n', "|||"),
        ("a.jsonl", '{"a": "Yes, we ate", "b": 1, "c": 2.5}\n{"a": "We left", "b": 1, "c": 3}', None),
    ],
)
def test_columns_name_a_file_without_a_header(name, content, separator):
    found = rows(write(name, content), columns=["text", "_", "score"], separator=separator)
    assert found == [("Yes, we ate", {"score": 2.5}), ("We left", {"score": 3})]


def test_one_column_is_the_whole_line():
    assert texts(write("a.txt", '"a, b\n\nc\td"\n'), columns=["line"]) == ['"a, b', 'c\td"']


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.txt", "a ||| b\n", {"columns": ["text", "fr"]}, "line 1: .* has 4 columns, not 2\n.*SEPARATOR"),
        ("a.txt", "a\tb\n", {"columns": ["en", "fr"]}, "no column text\n.*COLUMN names one.* en and fr"),
        ("a.txt", "We ate.\n", {"column": "en"}, "no header with a column en.*\n.*COLUMNS"),
        ("a.txt", "a", {"separator": ""}, "separator cannot be empty"),
        ("a.jsonl", '{"a": "x", "b": "y"}', {"columns": ["text"]}, "COLUMNS gives 1 name, and a.jsonl has a and b"),
        ("a.jsonl", '{"text": "a"}\n\n[]\n{"text": "b"}', {}, "a.jsonl, line 3: not a JSON object"),
        ("a.json", '["a", {"text": "b"}]', {}, "a.json, item 1: not a JSON object"),
        ("a.tar.gz", "", {}, "is a tar archive.*\n.*Unpack"),
        ("a.tgz", "", {}, "is a tar archive"),
        ("a.conll", "We PRP O\n", {}, "not a CoNLL-U token.*\n.*COLUMNS form"),
        ("a.conll", "We PRP O\nate O\n", {"columns": ["form", "pos", "ner"]}, "line 2: .* has 2 columns, not 3"),
        ("a.conll", "We O\n", {"columns": ["word", "ner"]}, "call the column of tokens form"),
        ("a.txt", "We ate\tate\n", {"columns": ["text", "form"], "column": "text"}, "call no column form"),
        ("a.jsonl", '{"t": "a b"}', {"tokens": "t"}, "does not hold lists of tokens"),
        ("a.jsonl", '{"t": ["a"], "n": [1]}\n' * 2 + '{"t": ["a"], "n": []}', {"tokens": "t"}, "row 3: n has 0 values"),
    ],
)
def test_errors(name, content, options, message):
    with pytest.raises(BertqlError, match=message):
        read(write(name, content), **options)


@pytest.mark.parametrize("column", [None, "text"])
def test_unicode_text_from_a_spreadsheet_is_a_table(column):
    write("a.txt", 'id\ttext\r\n1\t"Blå, ""sa"" hun"\r\n2\tWe left.\r\n'.encode("utf-16"))
    assert rows("a.txt", encoding="utf-16", column=column) == [('Blå, "sa" hun', {"id": 1}), ("We left.", {"id": 2})]
    with pytest.raises(BertqlError, match="no header with a column text"):
        read(write("b.txt", "id\tbody\r\n1\tWe left.\r\n".encode("utf-16")), encoding="utf-16")
    assert texts(write("c.txt", "\tWe ate.\n\tWe left.\n")) == ["We ate. We left."]


def test_a_spreadsheet_is_read_as_its_csv_is():
    cells = [["My corpus"], [], ["id", "Text", "zip", "share"], [1, '"No,"\nI\tsaid', "007", 0.1 + 0.2], [2, 1984]]
    expected = [
        ('"No," I\tsaid', {"id": 1, "zip": "007", "share": 0.3}),
        ("1984", {"id": 2, "zip": None, "share": None}),
    ]
    assert rows(write_sheet("a.xlsx", cells, first_row=1)) == expected
    assert rows(write_sheet("b.xlsx", [["a", 2**52 + 1]]), columns=["text", "n"]) == [("a", {"n": 2**52 + 1})]


def test_an_open_document_sheet():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(f"<table:table-row>{cell.format(text)}</table:table-row>" for text in ("text", "blå"))
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        table = f'<office:spreadsheet><table:table table:name="a">{body}</table:table></office:spreadsheet>'
        archive.writestr("content.xml", f"<office:document-content>{table}</office:document-content>")
    assert texts("a.ods") == ["blå"]


@pytest.mark.parametrize("separator", [" ", "\t", "  "])
def test_a_token_a_line(separator):
    lines = '-DOCSTART- -X- O\n\n" " O\nOslo NNP B-LOC\n, , O\n\n\n# # O\n5 CD O\n-\n-DOCSTART- -X- O\n\nNo DT O'
    content = "# sent_id = 1\r\n" + lines.replace("\n-\n", "\n\n").replace(" ", separator).replace("\n", "\r\n")
    found = read(write("a.txt", content), "sentences", columns=["form", "pos", "id"])
    assert [(c.doc, c.text, c.origin.row) for c in found] == [(0, '" Oslo ,', 0), (0, "# 5", 1), (1, "No", 2)]
    assert tokens(found[0])[1] == ("Oslo", "NNP", "B-LOC")
    assert found[0].document.label_schema.names == ["pos", "source_id"]


def test_token_lists_bring_their_labels():
    columns = {
        "id": ["a", "b", "c"],
        "tokens": [["New York", "\u200b", "bla\u030a"], [], ["No"]],
        "ner_tags": [[5, 1, 0], [], [0]],
        "position": [[1, 2, 3], [], None],
        "topics": [["x"], ["y"], ["x", "y"]],
    }
    pq.write_table(pa.table(columns), "a.parquet")
    first, last = read("a.parquet", "sentences", 2, tokens="tokens")
    assert (tokens(first), tokens(last)) == ([("New York", 5, 1), ("blå", 0, 3)], [("No", 0, None)])
    assert first.document.label_schema == pa.schema({"ner_tags": pa.int64(), "source_position": pa.int64()})
    assert (last.context_id, last.origin, last.document.columns) == (1, (2, 1, True), {"id": "c", "topics": ["x", "y"]})


def test_a_number_among_json_tokens_leaves_the_others_unquoted():
    assert texts(write("a.jsonl", '{"tokens": ["In", 1990]}'), tokens="tokens") == ["In 1990"]


def test_a_header_or_a_marker_is_no_token():
    path = write("a.tsv", "form\tpos\tner\nWe\tP\tO\n-DOCSTART-\tX\tO\nform\tN\tner\nleft\tV\tO\n")
    contexts = read(path, columns=["form", "_", "ner"])
    assert [(context.doc, context.text) for context in contexts] == [(0, "We"), (1, "form left")]


def test_long_integers_are_not_rounded():
    ids = [12345678901234567890123, 12345678901234567890124]
    lines = (json.dumps({"text": "a", "id": n, "of": {"ids": [n]}, "share": 0.5}) for n in ids)
    expected = [("a", {"id": str(n), "of": {"ids": [str(n)]}, "share": 0.5}) for n in ids]
    assert rows(write("a.jsonl", "\n".join(lines))) == expected
    assert rows(write("a.csv", "text,n\na,1234567890123456789\nb,0.5\n"))[0] == ("a", {"n": "1234567890123456789"})


def test_a_date_that_python_cannot_hold_is_text():
    assert rows(write("a.jsonl", '{"text": "a", "day": "0000-01-01"}')) == [("a", {"day": "0000-01-01"})]
    assert rows(write("a.jsonl", '{"text": "a", "day": "2020-01-02"}')) == [("a", {"day": datetime.date(2020, 1, 2)})]


def test_a_binary_column_must_be_utf8_only_if_it_is_the_text():
    pq.write_table(pa.table({"text": ["blå".encode(), b"b"], "raw": [b"a", b"\xff"]}), "a.parquet")
    assert rows("a.parquet") == [("blå", {"raw": b"a"}), ("b", {"raw": b"\xff"})]
    with pytest.raises(BertqlError, match=r"a\.parquet, row 2: the column raw is not UTF-8 text"):
        read("a.parquet", column="raw")
