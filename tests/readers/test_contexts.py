"""From files to contexts, without a model."""

import bz2
import gzip
import json
import lzma
import zipfile

import fsspec
import pytest
from reading import read, texts, write

from bertql import BertqlError
from bertql.readers.lines import count_lines
from bertql.readers.paths import find_files
from bertql.readers.report import ReadReport

pytestmark = pytest.mark.usefixtures("scratch")

STORY = "One 🎂 is blå. Two came\nlate. Three left.\n \n\nFour stayed.\n\nFive too.\n"
JSONL = b'{"text": "We ate."}\n{"text": "We left."}\n'


def conllu(*rows):
    """Each row is a comment, a blank, or "id form lemma misc"."""
    lines = ("{}\t{}\t{}\tX\t_\t_\t0\tdep\t_\t{}".format(*row.split()) if row[:1].isdigit() else row for row in rows)
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("unit", "size", "expected"),
    [
        ("sentences", 1, ["One 🎂 is blå.", "Two came late.", "Three left.", "Four stayed.", "Five too."]),
        ("sentences", 2, ["One 🎂 is blå. Two came late.", "Three left.", "Four stayed.", "Five too."]),
        ("lines", 1, ["One 🎂 is blå. Two came", "late. Three left.", "Four stayed.", "Five too."]),
        ("lines", 3, ["One 🎂 is blå. Two came late. Three left.", "Four stayed.", "Five too."]),
        ("paragraphs", 2, ["One 🎂 is blå. Two came late. Three left.\n\nFour stayed.", "Five too."]),
        ("documents", 1, ["One 🎂 is blå. Two came late. Three left.\n\nFour stayed.\n\nFive too."]),
    ],
)
def test_units_are_the_same_in_a_file_and_in_a_row(unit, size, expected):
    assert texts(write("a.txt", STORY), unit, size) == expected
    assert texts(write("b.txt", "\ufeff" + STORY.replace("\n", "\r\n")), unit, size) == expected
    assert texts(write("a.jsonl", json.dumps({"text": STORY})), unit, size) == expected


def test_a_paragraph_longer_than_the_buffer_has_the_same_sentences(monkeypatch):
    monkeypatch.setattr("bertql.readers.sentences._BUFFER_CHARACTERS", 50)
    found = texts(write("a.txt", "Dr. Lee came\nlate. We left.\n" * 40), "sentences")
    assert found == ["Dr. Lee came late.", "We left."] * 40


def test_line_numbers_count_blank_lines_and_run_on_across_files():
    write("a.txt", "\none\n\u200b\ntwo\u2028half\x0cway\n\n")
    write("b.txt", "three")
    write("c.csv", "text\nfour\n\nfive\n")
    assert [(c.context_id, c.doc) for c in read(".", "lines")] == [(1, 0), (3, 0), (5, 1), (6, 2), (8, 4)]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("GZ", gzip)])
def test_compressed_files(suffix, module):
    packed = module.compress(JSONL)
    assert texts(write(f"a.jsonl.{suffix}", packed)) == ["We ate.", "We left."]
    with pytest.raises(BertqlError, match=r"cannot read a\.txt"):
        read(write(f"a.txt.{suffix}", packed[:-12]))


def test_a_zip_archive_gives_every_member_by_its_own_format():
    with zipfile.ZipFile("corpus.zip", "w") as archive:
        for name, content in {"c/": "", "c/b.txt": "We sang.", "c/a.jsonl": JSONL, "__MACOSX/c/._a": "\0"}.items():
            archive.writestr(name, content)
    assert texts("corpus.zip") == ["We ate.", "We left.", "We sang."]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [(".c", "a b x"), (".c/*.txt", "a b"), (".c/**/*.txt", "a b x"), (".c/._*", "hidden"), (".c/sub/[x].txt", "x")],
)
def test_folders_and_globs_are_sorted_and_skip_hidden_files(pattern, expected):
    for name, text in {"b.txt": "b", "a.txt": "a", "sub/[x].txt": "x", "._a.txt": "hidden", ".git/y.txt": "y"}.items():
        write(f".c/{name}", text)
    assert texts(pattern) == expected.split()


def test_a_url(tmp_path):
    with fsspec.open(f"memory://{tmp_path.name}/a.jsonl.gz", "wb") as stream:
        stream.write(gzip.compress(JSONL))
    assert texts(f"memory://{tmp_path.name}/*.gz") == ["We ate.", "We left."]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
@pytest.mark.parametrize(("name", "content"), [("a.txt", "blå"), ("a.tsv", "text\nblå"), ("a.json", '{"text": "blå"}')])
def test_other_encodings_must_be_named(name, content, encoding):
    assert texts(write(name, content.encode(encoding)), encoding=encoding) == ["blå"]
    with pytest.raises(BertqlError, match="ENCODING"):
        read(name)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'id,text\n1,"a, ""b""\nc"\n', ['a, "b" c']),
        ("a.csv", "\ufeffMy corpus\r\n\r\nid; Text ;\r\n1;a, b;\r\n;;\r\n2;c;\r\n", ["a, b", "c"]),
        ("a.csv", "id,text\n1,'Tis\n2,'so'\n3,boys'\n", ["'Tis", "'so'", "boys'"]),
        ("a.csv", "id,text\n1,1.50\n2,1e3\n", ["1.50", "1e3"]),
        ("a.csv", "text\nnull\nNA\nno\n007\n#1\n", ["null", "NA", "no", "007", "#1"]),
        ("a.csv", 'text\nyes, we ate\n"we, too,\nleft"\n', ["yes, we ate", "we, too, left"]),
        ("a.csv", 'id, text\n1, "a, b"\n', ["a, b"]),
        ("a.csv", "id,text\n", []),
        ("a.csv", "\ufeffid,text\n1,a\n\ufeffid,text\n2,text\n", ["a", "text"]),
        ("a.csv", "Corpus, 2024\nid,text\n1,a\n", ["a"]),
        ("a.csv", "# made,today\n# by,me\nid,text\n1,a\n", ["a"]),
        ("a.jsonl", '{"text": "a"}\n{"Text": "b"}\n{"TEXT": 7}\n{"text_9": "c"}', ["a", "b", "7"]),
        ("a.tsv", 'id\ttext\n1\t"No," I said.\n2\t"Why?"\n', ['"No," I said.', '"Why?"']),
        ("a.tsv", 'id\ttext\n1\t"We ate.\n2\tWe left."\n', ['"We ate.', 'We left."']),
        ("a.tsv", 'id\ttext\n1\t"I said ""no""\nto it"\n', ['I said "no" to it']),
        ("a.jsonl", '{"text": 7}\n\n{"text": "a \\"b\\""}\n{"text": null}\n{"id": 1}', ["7", 'a "b"']),
        ("a.jsonl", '{"text": "01-02-2024"}', ["01-02-2024"]),
        ("a.jsonl", "\n".join(f'{{"text": "a", "key{n}": "b"}}' for n in range(250)), ["a"] * 250),
        ("a.jsonl", "", []),
        ("a.json", '[{"TEXT": "a", "meta": {}},\n {"TEXT": "b", "meta": {}}]', ["a", "b"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_tables_as_people_save_them(name, content, expected):
    assert texts(write(name, content)) == expected


def test_other_columns_are_typed_and_get_names_that_can_be_stored():
    (context,) = read(write("a.csv", "n,zip,lang,a.b,doc,_id,N,body\n1,007,no ,2.5,,x,y,hi\n"), column="BODY")
    expected = {"n": 1, "zip": "007", "lang": "no", "a_b": 2.5, "source_doc": None, "source_id": "x", "source_N": "y"}
    assert (context.text, context.document.columns) == ("hi", expected)


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (",", ["-1", "", "1234567890123456789"], [-1, None, 1234567890123456789]),
        (",", ["1", "−.5", "1e3"], [1.0, -0.5, 1000.0]),
        (";", ["1", "-0,5", "1,250"], [1.0, -0.5, 1.25]),
        (";", ["1", "1,250"], None),
        (";", ["1.5", "1,5"], None),
        ("\t", ["4", "4,27"], None),
        (",", ["1", "12345678901234567890123"], None),
        (",", ["1", "0x1F"], None),
        (",", ["1.5", "007"], None),
    ],
)
def test_a_column_holds_numbers_only_where_that_changes_no_value(separator, cells, expected):
    rows = "".join(f"a{separator}{cell}{separator}\n" for cell in cells)
    found = [context.document.columns for context in read(write("a.csv", f"text{separator}n{separator}\n{rows}"))]
    assert repr(found) == repr([{"n": value} for value in expected or cells])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'id,text\n1,"a\nb"\n2,yes, we ate\n', "a.csv, line 4: .* has 3 columns, not 2"),
        ("a.csv", 'id,text\n1,ok\n2,"never closed\n3,b\n', "a.csv, line 3"),
        ("a.tsv", "id\ttext\n1\ta\n2\n", "a.tsv, line 3: .* has 1 column, not 2"),
        ("a.csv", "id,body\n1,a\n", "no header with a column text"),
        ("a.csv", "kind,body\nimage,a\ntext,b\ntext,c\n", 'line 3: "text" could be a heading or a value\n.*COLUMN'),
        ("a.csv", "id,kind,body\n1,text,a\n2,text,b\n", 'line 2: "text" could be a heading or a value'),
        ("a.xlsx", b"PK\xff", "cannot read a.xlsx"),
        ("a.pdf", "%PDF-1.4", "a.pdf is a formatted document"),
        ("a.jsonl", '{"id": 1, "body": "a"}', "no column text\n.*id and body"),
        ("a.jsonl", '{"text": ["a"]}', "holds lists or records"),
        ("a.jsonl", '{"text": "a"}\n{"text": "b"}\n{"text": c}\n', "a.jsonl.* line 3"),
        ("a.parquet", "text", "cannot read a.parquet"),
        ("a.zip", "text", "cannot read a.zip"),
        ("a.txt", "a\n\0", "line 2: a zero byte"),
        ("a.conllu", "# text = a\n1\ta\ta\n", "line 2: not a CoNLL-U token"),
        ("a.conllu", conllu("1 a a _", "2 b b _", "1 c c _"), "line 3: a second token 1"),
    ],
)
def test_unreadable_files_say_where_and_why(name, content, message):
    with pytest.raises(BertqlError, match=message):
        read(write(name, content))


@pytest.mark.parametrize(
    ("path", "encoding", "message"),
    [
        ("corpse.txt", None, "Did you mean corpus.txt"),
        ("*.csv", None, "matches no file"),
        ("corpus.txt", "hex", "encoding"),
    ],
)
def test_missing_files_and_encodings(path, encoding, message):
    write("corpus.txt", "a")
    with pytest.raises(BertqlError, match=message):
        read(path, encoding=encoding)


def test_a_treebank_gives_surface_tokens_paragraphs_and_documents():
    first = ("# newdoc id = a", "1-2 Don't _ _", "1 Do do _", "2 n't not _", "2.1 gone go _", "3 go go SpaceAfter=No")
    rest = ("4 ! ! _", "", "1 Bla\u030a bla\u030a _", "", "# newpar", "1 # # _", "", "", "# newdoc", "1 _ _ _")
    write("a.conllu", conllu(*first, *rest))
    assert [(c.doc, c.text) for c in read("a.conllu", "sentences", 3)] == [(0, "Don't go! Blå"), (0, "#"), (1, "_")]
    context = read("a.conllu")[0]
    assert [context.text[start:end] for start, end in context.spans] == ["Don't", "go", "!", "Blå", "#"]
    assert [labels["lemma"] for labels in context.labels] == ["do+not", "go", "!", "blå", "#"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r\r\n"])
def test_a_stray_carriage_return_ends_no_line(ending):
    lines = ["We left.\r Nobody waved.", "", "It rained."]
    found = read(write("a.txt", ending.join(lines)), "lines")
    assert [(c.context_id, c.text) for c in found] == [(0, "We left. Nobody waved."), (2, "It rained.")]
    assert count_lines(find_files("a.txt")) == 3
    for name, separator in (("a.csv", ","), ("a.tsv", "\t")):
        write(name, ending.join([f"id{separator}text", f"1{separator}a\rb", f"2{separator}c"]))
        assert texts(name, "lines") == ["a b", "c"]


@pytest.mark.parametrize(("name", "top"), [("a.txt", ""), ("a.csv", "text\r")])
def test_a_file_with_only_carriage_returns_has_its_lines(name, top):
    assert texts(write(name, f"{top}one\rtwo\r"), "lines") == ["one", "two"]


@pytest.mark.parametrize(
    ("unit", "size", "origins"),
    [
        ("lines", 1, [(0, 1, True), (1, 1, True), (4, 1, True), (6, 1, True)]),
        ("lines", 2, [(0, 2, True), (4, 1, True), (6, 1, True)]),
        ("sentences", 1, [(0, 1, False), (0, 2, False), (1, 1, False), (4, 1, True), (6, 1, True)]),
        ("sentences", 3, [(0, 2, True), (4, 1, True), (6, 1, True)]),
        ("documents", 1, [(0, 7, True)]),
    ],
)
def test_a_context_knows_its_lines(unit, size, origins):
    write("c/a.txt", "\n")
    write("c/b.txt", STORY + "\n")
    report = ReadReport()
    assert [c.origin for c in read("c", unit, size, report=report)] == [(row + 1, *rest) for row, *rest in origins]
    assert (report.total, report.unit, report.next_doc, report.notes()) == (9, "line", 2, [])
    assert report.next_context_id == (9 if unit == "lines" else len(origins))


def test_a_context_knows_its_row_so_that_an_empty_cell_and_a_long_one_cannot_cancel_out():
    write("a.csv", 'en,no\n"Hello.\nCome in.",Hei. Kom inn.\nA dog.,\nBye.,Ha det.\n')
    report = ReadReport()
    assert [c.origin for c in read("a.csv", "lines", column="en")] == [(0, 1, False)] * 2 + [(1, 1, True), (2, 1, True)]
    assert [c.origin for c in read("a.csv", "lines", column="no", report=report)] == [(0, 1, True), (2, 1, True)]
    assert (report.total, report.unit, report.notes()) == (3, "row", ["1 row without text left out: a.csv, row 2"])


def test_rows_without_text_are_counted():
    report = ReadReport()
    assert texts(write("a.jsonl", '{"text": "a"}\n{"text": " "}\n' + '{"body": "b"}\n' * 4), report=report) == ["a"]
    assert report.notes() == [
        "5 rows without text left out: a.jsonl, row 2; a.jsonl, row 3; a.jsonl, row 4; and 2 more"
    ]


def test_a_treebank_has_heads_which_a_format_1_fingerprint_leaves_out():
    lines = ["1-2 du _", "1 de 2", "2 le 3", "3 pain 0"]
    write("a.conllu", "".join("{}\t{}\t_\t_\t_\t_\t{}\t_\t_\t_\n".format(*line.split()) for line in lines))
    (context,) = read("a.conllu")
    assert [labels["head"] for labels in context.labels] == [3, 0]
    labels = dict.fromkeys(["lemma", "upos", "xpos", "feats", "deprel", "misc"])
    assert ascii(context.content(format_1=True)) == ascii((0, 0, "du pain", None, [(0, 2), (3, 7)], [labels] * 2))
    assert context.content() != context.content(format_1=True)


def test_a_column_does_not_hide_a_tokens_own():
    (context,) = read(write("a.csv", "id,word,Position,text\n1,a,2,b\n"))
    assert context.document.columns == {"id": 1, "source_word": "a", "source_Position": 2}
    assert context.content(format_1=True)[3] == {"id": 1, "word": "a", "Position": 2}
