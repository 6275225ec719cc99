import gc
import re
from datetime import date, datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bertql.common.errors import BertqlError
from bertql.render.files.export import check_target, export

WORDS = pa.table({"word": ["blå", "kake"], "n": [1, 2]})
MATRIX = np.array([[1 / 3, -2e-9], [3, 4]], np.float32)
VECTORS = WORDS.append_column("vector", pa.FixedSizeListArray.from_arrays(MATRIX.ravel(), 2))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("out.CSV", "word,n\nblå,1\nkake,2\n"),
        ("new/folder/out.tsv", "word\tn\nblå\t1\nkake\t2\n"),
        ("out.json", '[{"word": "blå", "n": 1}, {"word": "kake", "n": 2}]\n'),
        ("out.jsonl", '{"word": "blå", "n": 1}\n{"word": "kake", "n": 2}\n'),
        ("out.md", "| word | n |\n| --- | ---: |\n| blå | 1 |\n| kake | 2 |\n"),
    ],
)
def test_text_files(tmp_path, name, expected):
    export(WORDS, str(tmp_path / name))
    assert (tmp_path / name).read_bytes().decode() == expected


def test_a_verb_may_bring_a_format_of_its_own(tmp_path):
    writers = {".align": lambda table, path: path.write_text(str(table.num_rows))}
    export(WORDS, str(tmp_path / "out.align"), writers)
    assert (tmp_path / "out.align").read_text() == "2"
    with pytest.raises(BertqlError, match="cannot tell a format"):
        check_target("out.align")


def test_parquet(tmp_path):
    export(VECTORS, str(tmp_path / "out.parquet"))
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == VECTORS.to_pylist()


def test_npy_is_a_float32_matrix_of_the_rows_given(tmp_path):
    export(VECTORS.slice(1), str(tmp_path / "out.npy"))
    loaded = np.load(tmp_path / "out.npy")
    assert loaded.dtype == np.float32
    assert loaded.tolist() == [[3, 4]]


def test_vec_is_word2vec_text_at_full_precision(tmp_path):
    export(VECTORS, str(tmp_path / "out.vec"))
    header, *lines = (line.split(" ") for line in (tmp_path / "out.vec").read_text("utf-8").splitlines())
    assert header == ["2", "2"]
    assert [line[0] for line in lines] == ["blå", "kake"]
    assert np.array_equal(np.array([line[1:] for line in lines], np.float32), MATRIX)


def test_xlsx_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    texts = ["=1+1", "{=1+1}", "https://example.org", "007", "<r>a & b</r>"]
    others = [0.5, True, None, date(2020, 2, 29), 2**60, float("nan")]
    export(pa.table({f"c{n}": [value] for n, value in enumerate(texts + others)}), str(tmp_path / "out.xlsx"))
    header, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert header[0].value == "c0"
    assert [cell.value for cell in row] == [*texts, 0.5, True, None, datetime(2020, 2, 29), str(2**60), "nan"]
    assert {(cell.data_type, cell.hyperlink) for cell in row[: len(texts)]} == {("s", None)}


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        (WORDS, "out.npy", "needs a column named vector"),
        (VECTORS.drop_columns("word"), "out.vec", "needs a column named word"),
        (pa.table({"word": ["ice cream"], "vector": [[1.0]]}), "out.vec", "cannot hold the word 'ice cream'"),
        (pa.table({"word": list("abb"), "vector": [[1.0]] * 3}), "out.vec", "one vector a word, and 'b' has 2"),
        (pa.table({"vector": [[1.0], [1.0, 2.0]]}), "out.npy", "of one width"),
        (pa.table({"vector": ["text"]}), "out.npy", "not lists of numbers"),
        (pa.table({"a": pa.nulls(2**20)}), "out.xlsx", "1,048,576 rows, and Excel holds 1,048,575"),
        (pa.table({"a": ["x" * 32_768]}), "out.xlsx", "32,768 characters, and Excel holds 32,767"),
    ],
)
def test_a_refused_export_leaves_the_old_file(tmp_path, table, name, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(BertqlError, match=message):
        export(table, str(tmp_path / name))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "md", "parquet", "xlsx", "npy", "vec"])
def test_a_disk_that_fills_up_leaves_the_old_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / f"out.{suffix}", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_text("old")
    vectors = np.random.default_rng(0).normal(size=(300, 9))
    table = pa.table({"word": [f"w{n}" for n in range(300)], "vector": vectors.tolist()})
    with pytest.raises(BertqlError, match="cannot write"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
        try:
            export(table, str(path))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    gc.collect()  # a file that was left open warns now
    assert [found.read_text() for found in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("out.doc", "End it with .csv"),
        ("", "is a folder"),
        ("folder.csv", "is a folder"),
        ("out.png", 'write PLOT "out.png"'),
        ("file/out.csv", "not a writable folder"),
        ("memory://out.csv", "not a local path"),
    ],
)
def test_bad_targets(tmp_path, monkeypatch, path, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(BertqlError, match=re.escape(message)):
        check_target(path)
