"""Results hold their contexts as dictionary columns, which nothing may expand."""

import tracemalloc

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bertql.render.display import as_text
from bertql.render.figures.chart import chart_of
from bertql.render.figures.terminal import render
from bertql.render.files.export import export
from bertql.render.schema import ResultSchema
from bertql.render.tables.html import as_html
from bertql.render.values import rows_of

SCHEMA = ResultSchema(axes=("model",), occurrence=("context", "char_start", "char_end"))


def encoded(text_type, *chunks):
    return pa.chunked_array(
        pa.DictionaryArray.from_arrays(pa.array(indices, pa.int32()), pa.array(texts, text_type))
        for indices, texts in chunks
    )


@pytest.fixture(params=[pa.string(), pa.large_string()], ids=str)
def tables(request):
    """The same rows with dictionary columns, whose chunks differ in their dictionaries, and with plain ones."""
    columns = {
        "model": encoded(request.param, ([0] * 3, ["m"]), ([1] * 2, ["other", "m"])),
        "word": encoded(request.param, ([0, 1, 2], ["a", "b", "c"]), ([0, 1], ["d", "e"])),
        "context": encoded(request.param, ([1, None, 2], ["secret", "a b", "=c"]), ([0, 1], ["a b", "a b"])),
    }
    rest = {"char_start": [0] * 5, "char_end": [1] * 5, "n": range(5), "vector": [[1.0]] * 5}
    plain = {name: column.to_pylist() for name, column in columns.items()}
    return SCHEMA.attached_to(pa.table(columns | rest)), SCHEMA.attached_to(pa.table(plain | rest))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "md", "npy", "vec", "xlsx", "parquet"])
def test_files_are_those_of_plain_columns(tmp_path, tables, suffix):
    read = {
        "xlsx": lambda path: list(openpyxl.load_workbook(path).active.values),
        "parquet": lambda path: pq.read_table(path).to_pylist(),
    }.get(suffix, lambda path: path.read_bytes())
    paths = [tmp_path / f"{name}.{suffix}" for name in ("encoded", "plain")]
    for table, path in zip(tables, paths, strict=True):
        export(table, str(path))
    assert read(paths[0]) == read(paths[1])
    assert b"secret" not in paths[0].read_bytes()


def test_tables_and_figures_are_those_of_plain_columns(tables):
    def shown(table):
        charts = [chart_of(table, ["n"], "word", ["context"], kind) for kind in ("bar", "scatter", "heatmap")]
        return as_text(table), as_html(table, ()), [render(chart, 80, color=False) for chart in charts]

    assert shown(tables[0]) == shown(tables[1])


def test_memory_and_parquet_files_grow_with_rows_plus_text(tmp_path):
    random = np.random.default_rng(0)
    documents = [random.bytes(300_000).hex() for _ in range(4)]
    chunk = [0, 1, 2, 3] * 100
    table = pa.table({"context": encoded(pa.string(), (chunk, documents), (chunk, documents[::-1]))})
    tracemalloc.start()
    try:
        assert sum(len(context) for (context,) in rows_of(table)) == 800 * 600_000
        export(SCHEMA.attached_to(table), str(tmp_path / "out.parquet"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 20e6
    assert (tmp_path / "out.parquet").stat().st_size < 3e6
    stored = pq.read_table(tmp_path / "out.parquet")
    assert stored.nbytes < 3e6
    assert stored["context"][400].as_py() == documents[3]
    assert ResultSchema.declared_by(stored.schema) is not None
