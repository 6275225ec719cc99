import csv
import io
import json
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from bertql.render.files.formats import write_table

AWKWARD = ["blå", 'say "hi"', "a,b", "a\tb", "two\nlines", "lone\rreturn", "\x1b[31m\x9b\u202e", " padded ", ""]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def written(table, format_name, stream_type=io.StringIO):
    stream = stream_type(newline="")
    write_table(table, format_name, stream)
    return stream.getvalue()


def sql(query):
    return duckdb.connect().sql(query).to_arrow_table()


@pytest.mark.parametrize(("format_name", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_delimited_text_reads_back_exactly(format_name, delimiter):
    text = written(pa.table({"text": AWKWARD, "x": [1 / 3] * len(AWKWARD)}), format_name)
    rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
    assert rows == [["text", "x"], *([cell, "0.3333333333333333"] for cell in AWKWARD)]


def test_csv_tells_null_from_empty_text_and_keeps_a_row_of_one_null():
    assert written(pa.table({"a": [None, ""], "b": [True, None]}), "csv") == 'a,b\n,true\n"",\n'
    assert written(pa.table({"a": [None, 1]}), "csv") == 'a\n""\n1\n'


def test_json_is_one_line_of_unescaped_utf8_across_batches():
    table = pa.table({"word": ["blå"] * 2500, "n": range(2500)})
    text = written(table, "json")
    assert text.startswith('[{"word": "blå", "n": 0}, ')
    assert text.count("\n") == 1
    assert json.loads(text) == table.to_pylist()


def test_json_of_sql_types():
    table = sql("""
        SELECT 'nan'::DOUBLE AS nan, ['inf'::DOUBLE, 0.1] AS list, 12345678901234567890.0123456789 AS exact,
            (2::HUGEINT << 100) AS huge, DATE '2020-02-29' AS day, TIMESTAMP '2020-02-29 01:02:03' AS moment,
            'a\\x00'::BLOB AS bytes, {'k': [1.5]} AS struct, MAP {1: 'x'} AS map, INTERVAL 90 SECOND AS wait,
            TRUE AS yes, NULL AS nothing, DATE '12000-01-01' AS far""")
    assert json.loads(written(table, "json"), parse_float=Decimal) == [
        {
            "nan": None,
            "list": [None, Decimal("0.1")],
            "exact": Decimal("12345678901234567890.0123456789"),
            "huge": 2**101,
            "day": "2020-02-29",
            "moment": "2020-02-29T01:02:03",
            "bytes": "a\\x00",
            "struct": {"k": [Decimal("1.5")]},
            "map": {"1": "x"},
            "wait": "P0M0DT90S",
            "yes": True,
            "nothing": None,
            "far": "12000-01-01",
        }
    ]


def test_json_keeps_columns_that_share_a_name():
    table = pa.table([[1], [2], [3]], names=["a", "a", "a_1"])
    assert json.loads(written(table, "json")) == [{"a": 1, "a_2": 2, "a_1": 3}]


@pytest.mark.parametrize(
    ("format_name", "expected"), [("csv", "a\n"), ("json", "[]\n"), ("jsonl", ""), ("markdown", "| a |\n| ---: |\n")]
)
def test_no_rows(format_name, expected):
    assert written(pa.table({"a": pa.array([], pa.int64())}), format_name) == expected


def test_markdown_keeps_text_as_text():
    table = pa.table({"p_at_1": [0.5], "text": ["a|b *c* _d_ <e> [f](g)\nh"]})
    assert written(table, "markdown").splitlines() == [
        "| p_at_1 | text |",
        "| ---: | --- |",
        r"| 0.5 | a\|b \*c\* \_d\_ \<e\> \[f\](g) h |",
    ]


@pytest.mark.parametrize("format_name", ["csv", "tsv", "json", "markdown"])
def test_a_terminal_gets_no_control_characters(format_name):
    text = written(pa.table({"\x1b[2J": AWKWARD}), format_name, Terminal)
    assert "blå" in text
    assert not set(text) & set("\x1b\x9b\u202e\r")


def test_json_on_a_terminal_still_means_the_same():
    table = pa.table({"text": AWKWARD})
    assert json.loads(written(table, "json", Terminal)) == table.to_pylist()


FORMULAS = [
    *("=SUM(1,2) is a formula", "=A1", " =1+1", "\t=1+1", "\r=1+1", "＝1+1", "= Title ="),
    *("+1+1", "-2*3", "-(2)^3", "+A1", "-$B$2:B3", '+"a"&B1', "+47-555-0100"),
    *("@SUM(1,2)", '-HYPERLINK("x")', "+ SUM (1)", "- a b + SUM (1)", "-2+3+app|'topic'!A0", "+Sheet2!A1"),
]
ORDINARY = [
    *("- and this is dialogue", "- Hi! Is it you (at last)?", '- "Yes," he said', "-ing", "@name", "a=b", "'=1"),
    *("-5", "+1.5", "-1e-5", "-0,5", "-12%", "- 5 of them", "-", "=", "+", "@", "--", "=>", "=)", "@-@"),
]


@pytest.mark.parametrize(("format_name", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_formulas_become_text_in_cells_and_headers_and_nothing_else_changes(format_name, delimiter):
    texts = FORMULAS + ORDINARY
    table = pa.table({"=1+1": texts, "-n": [-1e-7] * len(texts), "bytes": [b"=A1"] * len(texts)})
    header, *rows = csv.reader(io.StringIO(written(table, format_name), newline=""), delimiter=delimiter)
    assert header == ["'=1+1", "-n", "bytes"]
    assert [row[0] for row in rows] == [f"'{formula}" for formula in FORMULAS] + ORDINARY
    assert {tuple(row[1:]) for row in rows} == {("-1e-07", "'=A1")}
    assert [row["=1+1"] for row in json.loads(written(table, "json"))] == texts
