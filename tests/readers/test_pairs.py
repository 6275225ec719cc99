import gzip
import re
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from reading import write_sheet

from bertql.common.errors import BertqlError
from bertql.readers.pairs import pairs_from_table, read_pairs
from bertql.readers.paths import find_files

PLAIN = [("cat", "katt", None), ("blue", "blå", None), ("no", "nei", None)]
SCORED = [("cat", "dog", 7.5), ("sun", "sky", 3.0), ("hot", "cold", -0.25)]


def rows(table):
    assert table.schema == pa.schema({"source": pa.string(), "target": pa.string(), "score": pa.float64()})
    return [tuple(row.values()) for row in table.to_pylist()]


def read(folder, text, name="pairs.txt", **layout):
    (folder / name).write_bytes(text.encode())
    return rows(read_pairs(find_files(str(folder / name), **layout)))


@pytest.mark.parametrize("separator", ["\t", " ", "   ", ",", ", ", ";", "|", " | "])
@pytest.mark.parametrize(
    "layout",
    [
        "cat~katt\nblue~blå\nno~nei",
        "\ufeffcat~katt\r\nblue~bla\u030a\r\nno~n\u00adei\r\n",
        '"cat"~"katt"\n"blue"~"blå"\n"no"~"nei"\n',
        "cat~katt~\nblue~blå~\nno~nei\n",
        "\ncat~katt\n~\nblue~blå\n\ncat~katt\nno~nei\n~~\n",
        "Source~Target\ncat~katt\nblue~blå\nSource~Target\nno~nei\n",
        "English~Norsk\ncat~katt\nblue~blå\nno~nei\n",
        "en~no\ncat~katt\nblue~blå\nno~nei\n",
        "target~source\nkatt~cat\nblå~blue\nnei~no\n",
        "0~1\ncat~katt\nblue~blå\nno~nei\n",
        "# dictionary\n#\ncat~katt\n# colours, and so on; more\nblue~blå\n#end\nno~nei\n",
        "My small dictionary\n\ncat~katt\nblue~blå\nno~nei\n",
        "Dictionary\nword1~word2\ncat~katt\nblue~blå\nno~nei\n",
        "My~dictionary\ncat~katt\nblue~blå\nno~nei\n",
        "my~dictionary\n\ncat~katt\nblue~blå\nno~nei\n",
        "Test~set\nsource~target\ncat~katt\nblue~blå\nno~nei\n",
        "word_en~word_fi\ncat~katt\nblue~blå\nno~nei\n",
        "L2~L1\nkatt~cat\nblå~blue\nnei~no\n",
        "1~cat~katt\n2~blue~blå\n3~no~nei\n",
        "~source~target\n0~cat~katt\n1~blue~blå\n2~no~nei\n",
        '"source"~"target"\n"1"~"cat"~"katt"\n"2"~"blue"~"blå"\n"3"~"no"~"nei"\n',
    ],
)
def test_dictionary_layouts(tmp_path, layout, separator):
    assert read(tmp_path, layout.replace("~", separator)) == PLAIN


@pytest.mark.parametrize(
    "text",
    [
        "cat dog 7.5\nsun sky 3\nhot cold -.25\n",
        "cat dog 7.5\n# the weather\nsun sky 3\nhot cold -.25\n",
        "cat dog 7,5\nsun sky 3,0\nhot cold -0,25\n",
        "sep=;\ncat;dog;7,5\nsun;sky;3\nhot;cold;−0,25\n",
        'cat,dog,"7,5"\nsun,sky,3\nhot,cold,"-0,25"\n',
        "Word 1,Word 2,Human (mean)\ncat,dog,7.5\nsun,sky,3\nhot,cold,-2.5e-1\n",
        "Word 1 Word 2 Human (mean)\ncat dog 7.5\nsun sky 3\nhot cold -0.25\n",
        "My ratings,,\n,,\nleft,right,mean\ncat,dog,7.5\nsun,sky,3\nhot,cold,-0.25\n",
        "Items,,Ratings\nword1,word2,mean\ncat,dog,7.5\nsun,sky,3\nhot,cold,-0.25\n",
        "cat\tdog\tN\t7.5\t1\nsun\tsky\tN\t3\t2\nhot\tcold\tA\t-0.25\t3\n",
        "score,n,target,source\n7.5,1,dog,cat\n3,1,sky,sun\n-0.25,1,cold,hot\n",
    ],
)
def test_similarity_layouts(tmp_path, text):
    assert read(tmp_path, text) == SCORED


@pytest.mark.parametrize("separator", ["\t", " ", ";"])
@pytest.mark.parametrize(
    "pair", ["word ord", "source kilde", "target target", "english engelsk", "#tag #merke", "Ordbok dictionary"]
)
def test_a_real_first_pair_is_no_header(tmp_path, pair, separator):
    assert read(tmp_path, f"{pair}\ncat katt\n".replace(" ", separator)) == [(*pair.split(), None), PLAIN[0]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("null NA\nno true\nnan 007\n", [("null", "NA", None), ("no", "true", None), ("nan", "007", None)]),
        ("cat: katt\nblue: blå\n", PLAIN[:2]),
        ("| source | target |\n|:---|---:|\n| cat | katt |\n", PLAIN[:1]),
        ("word1,word2,score,raters\na,b,7,5\n", [("a", "b", 7)]),
        ("007\tBond\n", [("007", "Bond", None)]),
        ("cat katt\n# nummer\n", [PLAIN[0], ("#", "nummer", None)]),
        ('#\tnummer\n"\t"\n', [("#", "nummer", None), ('"', '"', None)]),
        ("ice cream\tis, iskrem\n", [("ice cream", "is, iskrem", None)]),
        ('"yes, sir","si ""ja"""\n', [("yes, sir", 'si "ja"', None)]),
        ('"ice cream" is\ncat katt\n', [("ice cream", "is", None), PLAIN[0]]),
        ("a,b,1\na,b,2\na,b,1.0\n", [("a", "b", 1), ("a", "b", 2)]),
        ("a,b,NA\nc,d,\ne,f,2\n", [("a", "b", None), ("c", "d", None), ("e", "f", 2)]),
        ("a;b;1,250\nc;d;0,500\n", [("a", "b", 1.25), ("c", "d", 0.5)]),
    ],
)
def test_unusual_entries(tmp_path, text, expected):
    assert read(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no entries"),
        ("# a comment\nsource,target\n", "has no entries"),
        ("cat\nblue\tblå\nno\tnei\n", 'line 1: "cat" has 1 column, not 2'),
        ("cat\tkatt\n\nblue blå\nno\tnei\n", 'line 3: "blue blå" has 1 column, not 2'),
        ("cat katt\nice cream is\nno nei\n", "line 2: .* has 3 columns, not 2"),
        ("ice cream is\ncat katt\nno nei\n", "line 1: .* has 3 columns, not 2"),
        ("the cat sat\non the mat\n", "has 3 columns of words"),
        ("cat,katt\nblue,\n", "line 2: the second word is missing"),
        ('cat,katt\n"blue,blå\nno,nei"\n', "line 2: a quote is not closed"),
        ("a,b,1\nc,d,high\n", 'line 2: the score "high" is not a number'),
        ("a,b,75%\nc,d,20%\n", 'line 1: the score "75%"'),
        ("a,b,1\nc,d,inf\n", 'line 2: the score "inf"'),
        ("a,b,inf\nc,d,1\ne,f,2\n", 'line 1: the score "inf"'),
        ("a,b,#DIV/0!\nc,d,1\ne,f,2\n", 'line 1: the score "#DIV/0!"'),
        ("Chapter one\n\ncat katt\nno nei\n", 'line 1: "Chapter one" could be a title'),
        ("a;b;12\nc;d;1,250\n", "line 2: .* decimals or thousands"),
        ("word1,word2,score\na,b,7,5\nc,d,2,5\n", "line 2: .* has 4 columns, not 3"),
        ("a,b,7,5\nc,d,-2,25\n", 'line 1: "7,5" could be one score or two columns'),
        ("cat 12\ndog 7\nsun 3\n", "two columns of words"),
        ("c\0a\0t\0", "line 1: a zero byte"),
    ],
)
def test_errors_name_file_line_and_cause(tmp_path, text, message):
    with pytest.raises(BertqlError, match=f"^pairs.txt.*{message}") as caught:
        read(tmp_path, text)
    assert caught.value.hint


LOWER_CASE = "".join(f"cat{letter}~katt\n" for letter in "abcdefghij")


@pytest.mark.parametrize(("top", "separator"), [("Front~Back", "\t"), ("FRONT~BACK", ","), ("Chapter~one", " ")])
def test_the_user_says_what_a_top_line_with_the_only_capitals_is(tmp_path, top, separator):
    def pairs(above):
        return read(tmp_path, f"{above}{top}\n{LOWER_CASE}".replace("~", separator))

    with pytest.raises(BertqlError, match=r"line 1: .* could be a title, a header or a pair"):
        pairs("")
    assert pairs("source~target\n") == [(*top.split("~"), None), *pairs("# ")]
    assert len(pairs("# ")) == 10


@pytest.mark.parametrize("top", ["I jeg", "Oslo Oslo", "Monday\tmandag", "Norway Norge\nSweden Sverige"])
def test_other_capitals_at_the_top_are_a_pair(tmp_path, top):
    text = f"{top}\n{LOWER_CASE}".replace("~", "\t" if "\t" in top else " ")
    assert read(tmp_path, text)[0] == (*top.split()[:2], None)


def test_files_of_different_kinds_are_joined(tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(b"cat\tkatt\n"))
    parquet.write_table(pa.table({"en": ["cat", "blue"], "no": ["katt", "blå"]}), tmp_path / "b.parquet")
    (tmp_path / "c.jsonl").write_text('{"target": "nei", "source": "no"}\n{"source": "cat", "target": "katt"}\n')
    (tmp_path / "d.json").write_text('[["sun", "sky", 3]]')
    assert rows(read_pairs(find_files(str(tmp_path)))) == [*PLAIN, SCORED[1]]


@pytest.mark.parametrize(
    ("name", "text"), [("a.json", "[{"), ("a.json", "[]"), ("a.jsonl", '1\n"a"'), ("a.parquet", "x"), ("a.xlsx", "x")]
)
def test_unreadable_tables(tmp_path, name, text):
    with pytest.raises(BertqlError, match=name):
        read(tmp_path, text, name)


@pytest.mark.parametrize(
    "columns",
    [
        {"id": [1], "a": [" cat"], "b": ["dog"], "ok": [True], "n": [2], "sim": [Decimal("7.5")]},
        {"Score": ["7,5"], "pos": ["N"], "TARGET": ["dog"], "Source": pa.array(["cat"]).dictionary_encode()},
    ],
)
def test_table_columns_by_name_or_place(columns):
    assert rows(pairs_from_table(pa.table(columns))) == SCORED[:1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"a": ["cat"], "n": [1]}, "two columns"), ({"a": ["cat", None], "b": ["x", "y"]}, "row 2: the first word")],
)
def test_table_errors(columns, message):
    with pytest.raises(BertqlError, match=message):
        pairs_from_table(pa.table(columns))


@pytest.mark.parametrize(
    "text",
    [
        "english\tpos\tnorwegian\ncat\tn\tkatt\nblue\ta\tblå\nno\ti\tnei\n",
        "word,pos,target\ncat,n,katt\nblue,a,blå\nno,i,nei\n",
        "en,no,source\ncat,katt,web\nblue,blå,web\nno,nei,book\n",
        "word1,word2,id\ncat,katt,7\nblue,blå,8\nno,nei,9\n",
    ],
)
def test_names_choose_among_several_columns(tmp_path, text):
    assert read(tmp_path, text) == PLAIN


@pytest.mark.parametrize(
    ("columns", "pair"),
    [
        ({"a": "cat", "b": "dog", "id": 17, "sim": 8.5}, ("cat", "dog", 8.5)),
        ({"word1": "cat", "word2": "dog", "POS": "N", "SimLex999": 8.5, "conc(w1)": 2.0}, ("cat", "dog", 8.5)),
        ({"word": "cat", "pos": "NOUN", "target": "katt"}, PLAIN[0]),
        ({"target": "katt", "word": "cat"}, PLAIN[0]),
    ],
)
def test_names_are_honoured_in_a_table(columns, pair):
    assert rows(pairs_from_table(pa.Table.from_pylist([columns]))) == [pair]


@pytest.mark.parametrize("names", ["abcd", ["col0", "col1", "col2", "col3"], ["word", "gloss", "note", "source"]])
def test_a_table_of_four_words_is_refused(names):
    with pytest.raises(BertqlError, match="4 columns of words"):
        pairs_from_table(pa.table([["cat"], ["katt"], ["dog"], ["hund"]], names=list(names)))


@pytest.mark.parametrize(
    ("text", "message", "expected"),
    [
        ("•\tcat\tkatt\n•\tblue\tblå\n", '3 columns of words.*"•", "cat" and "katt"', PLAIN[:2]),
        ("cat\tkatt\tpus\nblue\tblå\t\n", "3 columns of words", None),
        ("cat katt pus\n", "line of its own", None),
        ("cat\tn\tkatt\t1\ndog\tn\thund\t2\n", "3 columns", [("cat", "katt", None), ("dog", "hund", None)]),
        ("ID,Word 1,Word 2,PoS,Rater 1,Mean\n1,cat,dog,n,1,7.5\n", '"rater 1" and "mean"', SCORED[:1]),
        ("cat,dog,7,5\n", "write it as 7.5. Only if the score is 7", [("cat", "dog", 7)]),
        ("Cat Katt\n\nblue blå\nno nei\n", "could be a title", [("Cat", "Katt", None), *PLAIN[1:]]),
    ],
)
def test_a_doubtful_file_is_refused_and_its_hint_can_be_followed(tmp_path, text, message, expected):
    with pytest.raises(BertqlError, match=message) as caught:
        read(tmp_path, text)
    columns = re.search(r"COLUMNS (\w+(?:, \w+)+)", caught.value.hint)[1].split(", ")
    assert expected is None or read(tmp_path, text, columns=columns) == expected


def test_columns_and_separator(tmp_path):
    assert read(tmp_path, "• katt cat\n• blå blue\n", columns=["_", "target", "source"]) == PLAIN[:2]
    assert read(tmp_path, "ice cream => is, kake\n", separator="=>") == [("ice cream", "is, kake", None)]
    assert read(tmp_path, '[["katt", "cat"]]', "a.json", columns=["target", "source"]) == PLAIN[:1]
    assert read(tmp_path, '{"a": "katt", "b": "cat"}', "a.jsonl", columns=["target", "source"]) == PLAIN[:1]
    with pytest.raises(BertqlError, match=r"line 1: .* has 3 columns, not 2\n.*COLUMNS names every column"):
        read(tmp_path, "cat\tn\tkatt\n", columns=["source", "target"])


def test_a_spreadsheet(tmp_path):
    path = write_sheet(str(tmp_path / "a.xlsx"), [["My ratings"], [], ["Word 1", "Word 2", "Mean"], *SCORED], 2)
    assert rows(read_pairs(find_files(path))) == SCORED


PIECES = [*'\n\n\t ,;|"#-', "cat", "7", "0", "1,5", "NA", "source", "target", "score", "sep="]


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_pairs_or_an_error(tmp_path_factory, text):
    try:
        pairs = read(tmp_path_factory.getbasetemp(), text)
    except BertqlError as error:
        assert error.hint
    else:
        assert pairs and all(word and word == word.strip() for pair in pairs for word in pair[:2])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{"pairs": [["cat", "katt"], ["blue", "blå"]]}'),
        ("a.json", '{"items": [{"en": "cat", "no": "katt"}, {"en": "blue", "no": "blå"}]}'),
        ("a.jsonl", '{"translation": {"en": "cat", "no": "katt"}}\n{"translation": {"en": "blue", "no": "blå"}}'),
    ],
)
def test_nested_pairs_are_refused_with_a_query_that_reads_them(empty_db, scratch, tmp_path, name, text):
    with pytest.raises(BertqlError, match="holds lists or records") as caught:
        read(tmp_path, text, name)
    query = caught.value.hint.partition("write ")[2].removesuffix(".")
    assert [(row["source"], row["target"], None) for row in empty_db.query(f"READ PAIRS {query}")] == PLAIN[:2]


@pytest.mark.parametrize(
    ("top", "role"), [("cat\tdog\t7.5x", "header"), ("cat katt", "title"), ("word1\tword2\tscore", None)]
)
def test_a_guessed_header_or_title_gets_a_note(empty_db, scratch, tmp_path, top, role):
    (tmp_path / "a.tsv").write_text(f"{top}\ncar\tbus\t7.5\nsun\tmoon\t3\n")
    notes = [f'a.tsv, line 1: "{top}" was read as a {role}'] * bool(role)
    assert list(empty_db.query('SELECT * FROM (READ PAIRS "a.tsv")').notes) == notes
