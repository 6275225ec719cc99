import numpy as np
import pyarrow as pa
import pytest

from bertql import BertqlError
from bertql.readers.gold_links import gold_from_table, read_gold
from bertql.readers.paths import find_files

LINKS = [(0, 0, 0, True), (0, 1, 2, False), (2, 2, 1, True)]


def links(gold):
    return list(zip(*(part.tolist() for part in (gold.line, gold.source, gold.target, gold.is_sure)), strict=True))


def table(*lines):
    return gold_from_table(pa.table({"text": lines}), "GOLD")


@pytest.mark.parametrize(
    "text",
    [
        "0-0 1p2\n\n2-1\n",
        "\ufeff 1?2\t0-0 \r\n \r\n2-1",
        "0p0 0-0 0p0 1P2 1p2\r\r2–1\r",
        '"0-0, 1p2";\n;\n02-1;\n',
    ],
)
def test_a_file_as_people_save_it(tmp_path, text):
    (tmp_path / "gold").write_bytes(text.encode())
    gold = read_gold(find_files("gold"))
    assert (links(gold), gold.length) == (LINKS, 3)


def test_files_run_on_and_an_error_names_its_own(tmp_path):
    (tmp_path / "a.gold").write_text("0-0 1p2\n\n")
    (tmp_path / "b.gold").write_text("2-1\n")
    assert links(read_gold(find_files("*.gold"))) == LINKS
    (tmp_path / "c.gold").write_text("0001 1 1 S\n")
    with pytest.raises(BertqlError, match=r'c\.gold, line 1: "0001" is not a link'):
        read_gold(find_files("*.gold"))


def test_tables():
    assert links(table("0-0 1p2", None, "2-1")) == links(table(["0-0", "1p2"], [], ["2-1"])) == LINKS
    assert links(gold_from_table(pa.table({"id": [7, 8, 9], "Links": ["0-0 1p2", "", "2-1"]}), "GOLD")) == LINKS
    with pytest.raises(BertqlError, match="which of a and b"):
        gold_from_table(pa.table({"a": ["0-0"], "b": ["0-0"]}), "GOLD")
    with pytest.raises(BertqlError, match="holds no link"):
        table("", " ")


@pytest.mark.parametrize("field", ["1-", "-1-2", "1-2-3", "1.0-2", "1x2", "1-99999999999", "links"])
def test_anything_else_is_refused(field):
    with pytest.raises(BertqlError, match=f'row 2: "{field}" is not a link'):
        table("0-0", f"0-0 {field}")


@pytest.mark.parametrize(
    ("line", "first", "hint"),
    [
        ("1-1 2p4", None, "if they count from 1"),
        ("0-0 1-3", 1, "if they count from 0"),
        ("0-0 3-1", None, "other way round"),
        ("1-1 4-2", 0, "swap the two sets, and they count from 1"),
        ("0-0 9-9", None, "very lines and tokens"),
    ],
)
def test_links_that_do_not_fit_get_the_reading_that_would(line, first, hint):
    with pytest.raises(BertqlError, match=r"row 1: the link \d[-p]\d does not fit 2 and 4 tokens") as caught:
        table(line).counted_from_zero(first, np.array([2]), np.array([4]))
    assert hint in caught.value.hint


def test_many_links_without_a_zero_need_their_count_stated():
    gold, lengths = table(*["1-2"] * 10), np.full(10, 4)
    with pytest.raises(BertqlError, match="may count from 1"):
        gold.counted_from_zero(None, lengths, lengths)
    assert links(gold.counted_from_zero(0, lengths, lengths))[0] == (0, 1, 2, True)
    assert links(gold.counted_from_zero(1, lengths, lengths))[0] == (0, 0, 1, True)
