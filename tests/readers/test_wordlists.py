import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bertql.common.errors import BertqlError
from bertql.readers.paths import find_files
from bertql.readers.wordlists import read_words, words_from_table


def read(folder, text, name="words.txt", encoding="utf-8", **layout):
    (folder / name).write_bytes(text.encode(encoding))
    return read_words(find_files(str(folder / name), encoding, **layout))


@pytest.mark.parametrize(
    "text",
    [
        "Cat\nblå\nno",
        "\ufeff Cat \r\n\r\nbla\u030a\r\nCat\r\nno\t\r\n",
        'Word\n"Cat"\n"blå"\n"no"\n',
        "# my words\nCat\nblå\n# more, later\nno\n",
        "My word list\n\nCat\nblå\nno\n",
        "My word list\nword\nCat\nblå\nno\n",
        "Cat,\nblå,\n,\nno\n",
        "Cat 30\nblå 20\nno 1\n",
        "Cat: 30\nblå: 20\nno: 1\n",
        "1. Cat\n2. blå\n3. no\n",
        "Cat\tkatt\nblå\tblue\nno\tnei\n",
        "     30 Cat\n     20 blå\n      1 no\n",
        "form;share\nCat;0,5\nblå;0,25\nno;0,25\n",
        "Items,Values\nword,count\nCat,30\nblå,20\nno,1\n",
        "pos\tword\nN\tCat\nA\tblå\nD\tno\n",
        "pos,lemma,count\nN,Cat,30\nA,blå,20\nD,no,1\n",
        "word,count\nCat,30\nblå,20\nno,1\nTotal,51\n",
        "Sum: 9000\nCat 30\nblå 20\nno 1\n",
        "Cat\t1,200\nblå\t800\nno\t7\n\nGrand total\t2,007\n",
        "Cat;33,3 %\nblå;33,3 %\nno;33,3 %\nTotalt;100 %\n",
        ",word\n0,Cat\n1,blå\n2,no\n",
    ],
)
def test_layouts(tmp_path, text):
    assert read(tmp_path, text) == ["Cat", "blå", "no"]


@pytest.mark.parametrize(
    "words",
    [
        ["null", "NA", "no", "true", "nan", "007"],
        ["007", "1", "2,5"],
        ["ice cream", "New York", "cat"],
        ["#", "#hashtag", ",", '"', ";", "cat", "word"],
    ],
)
def test_every_line_is_a_word(tmp_path, words):
    assert read(tmp_path, "\n".join(words)) == words


@pytest.mark.parametrize(
    "text", ["ice cream\n\ncat\ndog", "ice cream\nhot dog\nword\ncat", "shopping list\n\ncat\ndog"]
)
def test_a_first_entry_of_two_words_is_no_title(tmp_path, text):
    assert read(tmp_path, text) == list(filter(None, text.split("\n")))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("New York,\nLos Angeles,\nParis,\n", ["New York", "Los Angeles", "Paris"]),
        ("New York\nParis\nword\n", ["New York", "Paris", "word"]),
        ("word\nWindows 95\nWindows 7\nWindows 8\nLinux\n", ["Windows 95", "Windows 7", "Windows 8", "Linux"]),
    ],
)
def test_phrases_at_the_top_are_entries(tmp_path, text, words):
    assert read(tmp_path, text) == words


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"cat": "katt", "dog": "hund"}', "is one JSON object"),
        ("a.json", '{"name": "pets", "all": ["cat", "dog"]}', "the column all of"),
        ("a.jsonl", '{"id": "a", "words": ["cat", "dog"]}', "the column words of"),
        ("a.jsonl", '{"all": ["cat", "dog"]}\n{"all": ["he", "it"]}', "the column all of"),
    ],
)
def test_json_whose_rows_are_not_entries(tmp_path, name, text, message):
    with pytest.raises(BertqlError, match=message):
        read(tmp_path, text, name)


def test_columns_say_what_is_an_entry(tmp_path):
    assert read(tmp_path, "New York\n\nword\ncat, dog\n", columns=["word"]) == ["New York", "word", "cat, dog"]
    assert read(tmp_path, "N,cat\nV,run\n", columns=["_", "word"]) == ["cat", "run"]


def test_word_beside_a_count_is_no_header(tmp_path):
    assert read(tmp_path, "word\t9\nice cream\t2\n") == ["word", "ice cream"]


@pytest.mark.parametrize("text", ["cat 30\nno 20\ntotal 7\n", "1 cat\n2 no\n3 total\n", "Token\ncat\nno\ntotal\n"])
def test_total_with_a_count_of_its_own_is_a_word(tmp_path, text):
    assert read(tmp_path, text) == ["cat", "no", "total"]


@pytest.mark.parametrize("words", [["token", "cat"], ["Token", "Cat"], ["Oslo", "cat"]])
def test_a_first_word_is_no_heading_without_good_reason(tmp_path, words):
    assert read(tmp_path, "\n".join(words)) == words


def test_named_encoding(tmp_path):
    assert read(tmp_path, "blå\n", encoding="latin-1") == ["blå"]


@pytest.mark.parametrize(
    ("name", "text"), [("a.json", '["no", "007"]'), ("a.jsonl", '{"n": 1, "w": "no"}\n{"n": 2, "w": "007"}')]
)
def test_json(tmp_path, name, text):
    assert read(tmp_path, text, name) == ["no", "007"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n", "has no entries"),
        ("word\n", "has no entries"),
        ("cat, dog, sun\n", "line 1: 3 entries"),
        ("cat, dog, sun\nsky, tea, pie\n", "line 1: 3 entries"),
        ("cat,dog\n", "line 1: 2 entries"),
        ("cat\tdog\n", "line 1: 2 entries"),
        ("cat;dog\nsun;sky\n", "line 1: 2 entries"),
        ("•\tcat\n•\tdog\n", "line 1: 2 entries"),
        ("New York\n\ncat\ndog\n", "line 1: .* could be a title or an entry"),
        ("ice cream\ncat,3\ndog,2\n", "line 1: .* has 1 column, not 2"),
        ("cat\ndog\tsun\nsky\n", "line 2: .* has 2 columns, not 1"),
        ("cat 3\nice cream 2\ndog 1\n", "line 2: .* has 3 columns, not 2"),
        ("New York\nLos Angeles\nword\nParis", "line 3: .* could be a header or an entry"),
        ("Windows 95\nWindows 7\nLinux", "line 3: .*\n.*taken for counts.*the header word"),
        ("word,count\ncat,3\n,2\n", "line 3: the word is missing"),
    ],
)
def test_errors_name_file_line_and_cause(tmp_path, text, message):
    with pytest.raises(BertqlError, match=f"^words.txt.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "columns", [{"pos": ["N"] * 3, "WORD": ["cat", None, " cat"]}, {"n": [1], "form": ["cat"], "pos": ["N"]}]
)
def test_table_column_by_name_or_place(columns):
    assert words_from_table(pa.table(columns)) == ["cat"]


def test_table_without_text():
    with pytest.raises(BertqlError, match="no column of words"):
        words_from_table(pa.table({"n": [1], "word": [False]}))


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text() | st.lists(st.sampled_from([*'\n\n\t ,;"#', "cat", "7", "word", "sep="]), max_size=30).map("".join))
def test_any_text_gives_words_or_an_error(tmp_path_factory, text):
    try:
        words = read(tmp_path_factory.getbasetemp(), text)
    except BertqlError as error:
        assert error.hint
    else:
        assert words and all(word and word == word.strip() for word in words)


def test_a_second_column_of_words_is_not_dropped(tmp_path):
    nouns = {"singular": ["cat", "dog"], "plural": ["cats", "dogs"]}
    with pytest.raises(BertqlError, match='several columns of words: "singular" and "plural"') as caught:
        words_from_table(pa.table(nouns))
    assert "COLUMNS word, _" in caught.value.hint
    with pytest.raises(BertqlError, match="several columns of words"):
        read(tmp_path, "singular,plural,count\ncat,cats,3\ndog,dogs,2\n")
    assert words_from_table(pa.table({"noun": nouns["singular"], "pos": ["N", "N"]})) == ["cat", "dog"]
