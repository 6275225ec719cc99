"""Texts past the limit on a context, and files too large to hold."""

import io
import json
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bertql import BertqlError
from bertql.build.shards import select_contexts
from bertql.common.text import normalize
from bertql.readers import sentences
from bertql.readers.contexts import make_contexts
from bertql.readers.documents import read_files
from bertql.readers.paths import find_files
from bertql.readers.words import split_words

LIMIT = 5000
UNITS = ["sentences", "lines", "paragraphs", "documents"]
ENDLESS = {
    "sentences": "We ate the well-known cake. ",
    "no full stop": "the bla\u030a cake and ",
    "no space": "bla\u030abær,kake;",
    "Chinese": "我喜欢蛋糕。",
}


@pytest.fixture
def low_limit(monkeypatch):
    for module in ("lines", "sentences", "contexts"):
        monkeypatch.setattr(f"bertql.readers.{module}.LONGEST_CONTEXT", LIMIT)
    monkeypatch.setattr("bertql.readers.sentences._BUFFER_CHARACTERS", 500)
    monkeypatch.setattr("bertql.readers.sentences._SPACELESS_CHARACTERS", 200)


def contexts(path, unit, size=1):
    return make_contexts(read_files(find_files(str(path)), None), unit, size, "en")


def forms(text):
    return [text[start:end] for start, end in split_words(text)]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("kind", ENDLESS)
def test_an_endless_line_is_cut_between_words(low_limit, tmp_path, kind, unit):
    text = ENDLESS[kind] * (4 * LIMIT // len(ENDLESS[kind]))
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    found = list(contexts(tmp_path / "a.txt", unit, 2))
    assert [form for context in found for form in forms(context.text)] == forms(normalize(text))
    assert max(len(context.text) for context in found) <= LIMIT
    assert [context.context_id for context in found] == list(range(len(found)))


def test_an_endless_word_in_a_row_is_cut_at_the_limit(low_limit, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "a" * (2 * LIMIT + 1)}))
    assert [len(context.text) for context in contexts(tmp_path / "a.jsonl", "sentences")] == [LIMIT, LIMIT, 1]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("repeated", ["the cake ", "acgt", "the cake " * 99 + "\n"], ids=["line", "word", "paragraph"])
def test_the_text_is_never_held_whole(low_limit, tmp_path, repeated, unit):
    size = 100 * LIMIT
    (tmp_path / "a.txt").write_text(repeated * (size // len(repeated)))
    found = contexts(tmp_path / "a.txt", unit)
    tracemalloc.start()
    try:
        characters = sum(len(context.text) for context in found)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    buffers = 2 * io.DEFAULT_BUFFER_SIZE  # of the file that is read, and of the one where cut lines wait
    assert characters > 0.99 * size and peak - buffers < size / 2


@pytest.mark.parametrize(("size", "ids"), [(1, [0, 1, 2, 4, 5, 6, 7]), (2, [0, 2, 4, 5, 6, 7])])
def test_lines_keep_their_numbers_after_one_that_is_cut(low_limit, tmp_path, size, ids):
    (tmp_path / "a.txt").write_text("cake " * 2200 + "\none\ntwo\n\nthree\n")
    (tmp_path / "b.txt").write_text("four\n")
    found = {context.context_id: context for context in contexts(tmp_path, "lines", size)}
    assert list(found) == ids
    assert [(found[number].doc, found[number].text) for number in (2, 4, 5)] == [(0, "two"), (0, "three"), (1, "four")]
    assert [(found[number].doc, found[number].text.count("cake")) for number in (0, 6, 7)] == [
        (0, 1000),
        (0, 1000),
        (0, 200),
    ]


def test_a_long_treebank_document_is_cut_between_sentences(low_limit, tmp_path):
    (tmp_path / "a.conllu").write_text("1\tstrawberry-cheesecakes\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n" * 300)
    assert [len(context.spans) for context in contexts(tmp_path / "a.conllu", "documents")] == [217, 83]


def test_text_without_spaces_is_segmented_a_short_stretch_at_a_time(monkeypatch):
    lengths, segment = [], sentences._segment
    monkeypatch.setattr(sentences, "_segment", lambda text, code: lengths.append(len(text)) or segment(text, code))
    found = list(sentences.split_sentences(["我们都很喜欢吃蛋糕和喝咖啡。" * 2000], "zh"))
    assert [sentence.strip() for sentence in found] == ["我们都很喜欢吃蛋糕和喝咖啡。"] * 2000
    assert max(lengths) < 10_000


def test_a_row_past_the_limit_is_refused_by_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr("bertql.readers.delimited.LARGEST_ROW", 1 << 24)
    (tmp_path / "a.jsonl").write_text('{"text": "a"}\n{"text": "' + "a" * (5 << 23) + '"}\n')
    with pytest.raises(BertqlError, match=r"a\.jsonl, line 2: a row has at most 16 MiB"):
        list(contexts(tmp_path / "a.jsonl", "lines"))


def test_limit_reads_only_the_start_of_a_large_row_group(tmp_path, monkeypatch):
    monkeypatch.setattr("bertql.readers.tables._PARQUET_BUFFER_BYTES", 1 << 16)
    numbers = np.arange(20_000).astype(str).tolist()
    articles = {"id": numbers, "url": numbers, "title": numbers, "text": [f"Article {n}. " * 60 for n in numbers]}
    path = tmp_path / "train.parquet"
    pq.write_table(pa.table(articles), path, compression="none", use_dictionary=False)

    sizes = []
    (file,) = find_files(str(path))
    opened = type(file.filesystem.open(file.path))
    monkeypatch.setattr(opened, "read", lambda self, size: (self.f.read(size), sizes.append(size))[0], raising=False)
    found = list(select_contexts(contexts(path, "documents"), None, 3))
    assert [context.document.columns["title"] for context in found] == ["0", "1", "2"]
    assert 0 < sum(sizes) < path.stat().st_size / 4
