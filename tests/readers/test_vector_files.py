import bz2
import gzip
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertql.common.errors import BertqlError
from bertql.readers import vectors
from bertql.readers.paths import find_files

GLOVE = "blå 0.5 -1.25\nkake 1e-3 2\nnull -0.0 .75\n"
WORD2VEC = "3 2\n" + GLOVE
EXPECTED = [("blå", [0.5, -1.25]), ("kake", [np.float32(1e-3), 2]), ("null", [0, 0.75])]


def read(folder, content, name="v.vec", encoding=None, limit=None):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    blocks = vectors.vector_file(find_files(str(folder / name), encoding)[0]).read(limit)
    return [pair for block in blocks for pair in zip(block.words, block.vectors.tolist(), strict=True)]


@pytest.mark.parametrize("clean", [GLOVE, WORD2VEC])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace("\n", " \n"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "   ").replace("\n", "\n  "),
        lambda text: "\n" + text.replace("\n", "\n \t\n\n"),
        lambda text: text.rstrip(),
    ],
)
def test_layout_does_not_matter(tmp_path, clean, change):
    assert read(tmp_path, change(clean)) == EXPECTED


def test_compression_and_encodings(tmp_path):
    assert read(tmp_path, gzip.compress(WORD2VEC.encode()), "v.vec.gz") == EXPECTED
    assert read(tmp_path, bz2.compress(GLOVE.encode("latin-1")), "v.txt.bz2", "latin-1") == EXPECTED
    assert read(tmp_path, WORD2VEC.encode("utf-16"), encoding="utf-16") == EXPECTED


@pytest.mark.parametrize(
    "word",
    [
        "NA",
        "nan",
        "007",
        "1.5",
        '"',
        '"cake"',
        "#",
        ",",
        "</s>",
        "a\xa0b",
        "\xa0",
        "\x85",
        "\u2028",
        ". . .",
        "at a@b.c",
    ],
)
@pytest.mark.parametrize("header", ["", "2 2\n"])
def test_any_word_is_kept_as_it_is_written(tmp_path, word, header):
    assert read(tmp_path, f"{header}{word} 1 2\n{word} 3 4\n") == [(word, [1, 2]), (word, [3, 4])]


def test_a_tab_ends_a_word_that_ends_in_a_number(tmp_path):
    assert read(tmp_path, "route 66\t1 2\ncake\t3 4\n") == [("route 66", [1, 2]), ("cake", [3, 4])]


@pytest.mark.parametrize(
    ("content", "line", "cause", "remedy"),
    [
        ("4 2\n" + GLOVE, 1, "promises 4 words, and the file has 3", "cut short.*LIMIT 3"),
        ("2 2\n" + GLOVE, 4, "promises 2 words", "Correct the header"),
        ("3 3\n" + GLOVE, 2, "line 1 calls for a word and 3 numbers", "Mend"),
        ("3 1\n" + GLOVE, 2, '"blå" and 2 more', "as many numbers"),
        (GLOVE + "\ncut 0.5", 5, '"cut" and 1 more', "cut short"),
        (GLOVE + "long 1 2 3\n", 4, '"long" and 3 more', "tab"),
        (GLOVE + "7\tindexed\t1\t2\n", 4, '"7" and 3 more', "one word"),
        (GLOVE + " 1 2\n", 4, '"1" and 1 more', "Mend"),
        (GLOVE + "ice cream 1\n", 4, '"cream" is not a number', "word and its numbers"),
        (GLOVE.replace(".", ","), 1, '"0,5" is not a number', "decimal point"),
        (GLOVE.replace(" ", ", "), 1, '"0.5," is not a number', "only spaces"),
        (GLOVE.replace(" ", ","), 1, "not a word and its vector", "spaces"),
        ("My vectors\n" + WORD2VEC, 1, '"My vectors" is not a word and its vector', "title"),
        ("# trained in 2024\n" + GLOVE, 2, "line 1 calls for", "as many numbers"),
        ("word\t0\t1\n" + GLOVE, 1, "not a word and its vector", "heading"),
        (WORD2VEC.encode("latin-1"), 2, "not UTF-8 text", "ENCODING"),
        (WORD2VEC.encode("utf-16-le"), 2, "a zero byte", "utf-16-le"),
        (b"1 2\ncake " + np.array([1, 2], np.float32).tobytes(), 2, "a zero byte", r"extension \.bin"),
    ],
)
def test_an_error_names_file_line_cause_and_remedy(tmp_path, content, line, cause, remedy):
    with pytest.raises(BertqlError, match=rf"^v\.vec, line {line}: .*{re.escape(cause)}") as caught:
        read(tmp_path, content)
    assert re.search(remedy, caught.value.hint)


def test_a_download_cut_short_is_refused_unless_a_limit_stops_before_the_cut(tmp_path):
    with pytest.raises(BertqlError, match=r"cannot read v\.gz"):
        read(tmp_path, gzip.compress(GLOVE.encode())[:-12], "v.gz")
    assert read(tmp_path, "9 2\n" + GLOVE + "cut 0.", limit=3) == EXPECTED
    assert read(tmp_path, WORD2VEC, limit=9) == EXPECTED


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "BLOCK_CHARACTERS", 50)
    with pytest.raises(BertqlError, match="line 4: over 50 characters"):
        read(tmp_path, GLOVE + "word " * 100)


@given(st.integers(16, 60), st.integers(1, 14), st.booleans())
def test_blocks_do_not_matter(tmp_path_factory, size, limit, has_header):
    rows = [(f"w{n}", [n, 0.5]) for n in range(12)]
    text = "12 2\n" * has_header + "".join(f"{word} {a} {b}\n\n" for word, (a, b) in rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vectors, "BLOCK_CHARACTERS", size)
        assert read(tmp_path_factory.getbasetemp(), text, "blocks.vec", limit=limit) == rows[:limit]
        with pytest.raises(BertqlError, match=f"line {23 + has_header}: "):
            read(tmp_path_factory.getbasetemp(), text.replace("w11 11", "w11 x"), "blocks.vec")


def binary(rows, gap=b"\n"):
    entries = (word.encode() + b" " + np.array(vector, "<f4").tobytes() + gap for word, vector in rows)
    return f"{len(rows)} 2\n".encode() + b"".join(entries)


@given(st.integers(6, 60), st.integers(1, 6), st.sampled_from([b"", b"\n"]))
def test_the_binary_format(tmp_path_factory, size, limit, gap):
    rows = [*EXPECTED, ("spaces", np.frombuffer(b" \n  \n\n\n ", "<f4").tolist())]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vectors, "BLOCK_BYTES", size)
        content = gzip.compress(binary(rows, gap))
        assert read(tmp_path_factory.getbasetemp(), content, "v.bin.gz", limit=limit) == rows[:limit]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (binary(EXPECTED)[:-3], "promises 3 words, and ends after 2"),
        (binary(EXPECTED) + b"more", "goes on after the 3 words"),
        (binary(EXPECTED).replace(b"kake", b"k\xe5ke"), "row 2: .* is not a word"),
        (b"\xba\x16O/\x0c\0\0\0", "not in word2vec's binary format\n.*fastText"),
        (WORD2VEC.encode(), r"extension \.vec"),
    ],
)
def test_binary_errors(tmp_path, content, message):
    with pytest.raises(BertqlError, match=message):
        read(tmp_path, content, "v.bin")


@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.list_(pa.float32(), 2), pa.large_list(pa.float32())])
def test_a_table_of_words_and_vectors(tmp_path, kind):
    words, values = zip(*EXPECTED, strict=True)
    table = pa.table(
        {"Vector": pa.array([list(map(float, row)) for row in values], kind), "n": [1, 2, 3], "word": words}
    )
    blocks = vectors.vector_table(table.to_batches(2), "the table").read()
    assert [(line, word) for block in blocks for line, word in zip(block.lines, block.words, strict=True)] == [
        *enumerate(words, 1)
    ]
    pq.write_table(table, tmp_path / "saved")
    assert read(tmp_path, (tmp_path / "saved").read_bytes(), "v.parquet", limit=2) == EXPECTED[:2]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"vector": [[1, 2], [3, 4], [5]]}, "row 3: the vector does not have 2 numbers"),
        ({"vector": [[1, 2], None, [5, 6]]}, "row 2: the vector is missing"),
        ({"vector": [[1, 2], [3, 4], [5, np.nan]]}, "row 3: the vector has NaN"),
        ({"vector": [[1, None], [3, 4], [5, 6]]}, "row 1: the vector has NaN, NULL"),
        ({"vector": [[1, 2], [3, 1e60], [5, 6]]}, "row 2: .* too large"),
        ({"vector": [[[1]], [[2]], [[3]]]}, "row 1: .* not a list of numbers"),
        ({"vector": [[1], [2], [3]], "word": ["a", None, "c"]}, "row 2: the word is missing"),
        ({"embedding": [[1], [2], [3]]}, "needs the columns word and vector, and has word and embedding"),
    ],
)
def test_a_bad_table_names_its_row(columns, message):
    batches = pa.table({"word": list("abc")} | columns).to_batches(2)
    with pytest.raises(BertqlError, match=message):
        list(vectors.vector_table(batches, "the table").read())
