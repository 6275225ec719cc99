from pathlib import Path

import numpy as np
import pytest
from oracle import column

import bertql
from bertql.engine import shortlists
from bertql.store import indexes
from bertql.store.indexes import Indexes
from bertql.store.tables import Table

CAKE = 'NEAREST en TO en:"cake"'


def steps(db, statement):
    return " | ".join(column(db.query(f"EXPLAIN {statement}"), "detail"))


def index_folders(db):
    return sorted(Path(db.path).glob("*.lance/_indices/*"))


def failure(db, statement):
    with pytest.raises(bertql.BertqlError) as caught:
        db.query(statement)
    return f"{caught.value.message}. {caught.value.hint}"


def test_approx_finds_the_nearest_through_the_index_with_exact_similarities(db, monkeypatch):
    monkeypatch.setattr(indexes, "_PARTITION_ROWS", 256)
    monkeypatch.setattr(indexes, "_LEAST_PROBED", 8)
    query = "NEAREST en.tokens TO (en.tokens SAMPLE 20) LAYER 2"
    everything, exact = list(db.query(f"{query} TOP 300")), list(db.query(query))
    db.query("INDEX en.tokens LAYER 2")
    assert "approximate index" in steps(db, f"{query} APPROX")
    with monkeypatch.context() as patch:
        patch.delattr(Table, "nearest")
        patch.delattr("bertql.engine.search.scan")
        found = list(db.query(f"{query} APPROX"))

    def unranked(rows):
        return {tuple(value for name, value in row.items() if name != "rank") for row in rows}

    assert [row["rank"] for row in found] == [row["rank"] for row in exact]
    assert unranked(found) <= unranked(everything)
    assert len(unranked(found) & unranked(exact)) >= 0.95 * len(exact)


def test_only_approx_uses_an_index(db, monkeypatch):
    before = list(db.query(CAKE))
    db.query("INDEX en")
    monkeypatch.delattr(Indexes, "nearest")
    with bertql.connect(db.path, read_only=True) as fresh:
        assert "index" not in steps(fresh, CAKE)
        assert list(fresh.query(CAKE)) == list(fresh.query(CAKE)) == before


@pytest.mark.parametrize("most_filtered", [0, 10_000])
def test_filters_shifts_sums_and_large_tops_mean_what_they_do_without_approx(db, monkeypatch, most_filtered):
    monkeypatch.setattr(shortlists, "MOST_FILTERED_ROWS", most_filtered)
    db.query("INDEX en LAYER 1, 3")
    for query in [
        f"{CAKE} LAYER 1, 3",
        f"{CAKE} TOP 5000",
        'NEAREST en TO en:"cake" - en:"milk" + en:"the"',
        'NEAREST en TO no:"kake" SHIFT none, mean, procrustes(dictionary REVERSED)',
        'NEAREST en TO "the [cake] is good"',
        'NEAREST (en WHERE count / 2 > 1) TO en:"the"',
        'NEAREST (en WHERE id < 3) TO en:"the"',
        "NEAREST (en WHERE word = 'cake') TO en:\"cake\"",
        "NEAREST en TO no TOP 1",
    ]:
        assert list(db.query(f"{query} APPROX")) == list(db.query(query)), query


def test_a_filter_that_rejects_all_near_rows_still_gets_its_top(db, monkeypatch):
    monkeypatch.setattr(shortlists, "MOST_FILTERED_ROWS", 0)
    query = "NEAREST (en.tokens WHERE word <> 'the') TO en:\"the\" LAYER 0"
    db.query("INDEX en.tokens LAYER 0")
    assert list(db.query(f"{query} APPROX")) == list(db.query(query))
    monkeypatch.setattr(shortlists, "_MOST_FROM_INDEX", 150)
    assert list(db.query(f"{query} APPROX")) == list(db.query(query))


def test_mistakes_name_their_remedy(db, tiny_model):
    assert "INDEX en.tokens LAYER 3" in failure(db, 'NEAREST en.tokens TO en:"cake" APPROX')
    assert "INDEX en LAYER 3" in failure(db, f"EXPLAIN {CAKE} APPROX")
    db.query("INDEX en LAYER 1")
    for statement, expected in {
        f"{CAKE} LAYER 0..3 APPROX": "It has one on layer 1. Build it with: INDEX en LAYER 0, 2..3",
        f"{CAKE} LAYER 1 METRIC cosine, csls APPROX": "does not know METRIC csls",
        f"{CAKE} LAYER 1 SHIFT center APPROX": "SHIFT center moves the vectors",
        f"{CAKE} LAYER MEAN(1..2) APPROX": "a mean of layers has no index",
        'NEAREST MEAN(en) TO en:"cake" APPROX': "only a stored set",
        "INDEX (en WHERE count > 1)": "a whole table",
        'INDEX en:"cake"': "a whole table",
        "INDEX en LAYER MEAN(1..2)": "cannot be indexed",
        "INDEX en LAYER 9": "no layer 9",
    }.items():
        assert expected in failure(db, statement), statement
    db.query("USE MODEL $other", other=tiny_model("roberta"))
    assert "INDEX en@tiny LAYER 3" in failure(db, 'NEAREST en@tiny TO en@tiny:"cake" APPROX')


def test_repeating_does_nothing_and_replace_builds_anew_under_open_readers(db):
    with bertql.connect(db.path, read_only=True, quiet=True) as reader:
        exact = list(reader.query(CAKE))
        assert "read-only" in failure(reader, "INDEX en")
        assert "vectors of layer 3" in steps(db, "INDEX en")
        assert not index_folders(db)
        db.query("INDEX en")
        first = index_folders(db)
        assert list(reader.query(f"{CAKE} APPROX")) == exact
        assert "nothing to do" in steps(db, "INDEX en")
        db.query("INDEX en")
        assert index_folders(db) == first
        db.query("INDEX en REPLACE")
        assert len(index_folders(db)) == 1
        assert index_folders(db) != first
        assert list(reader.query(f"{CAKE} APPROX")) == exact


def test_an_index_may_be_replaced_in_the_middle_of_a_query(db, monkeypatch):
    db.query("INDEX en")
    with bertql.connect(db.path, read_only=True) as reader, bertql.connect(db.path, read_only=True) as exact:
        exact.query("FROM en.words")  # opens the table as it is before the replacement
        search = Indexes.nearest
        monkeypatch.setattr(Indexes, "nearest", lambda *given: (db.query("INDEX en REPLACE"), search(*given))[1])
        query = 'NEAREST en TO en:"cake" TOP 3'
        assert list(reader.query(f"{query} APPROX")) == list(exact.query(query))


def test_what_a_killed_build_left_is_no_index_and_is_removed(db):
    leftover = next(db.path.glob("en_*_words.lance")) / "_indices" / "unfinished"
    leftover.mkdir(parents=True)
    assert "has no index" in failure(db, f"{CAKE} APPROX")
    db.query("INDEX en")
    assert not leftover.exists()


def test_an_index_goes_with_its_collection_and_fits_any_size_and_width(empty_db, tmp_path):
    for rows, width in [(1, 8), (3, 5)]:
        vectors = np.random.default_rng(0).normal(size=(rows, width))
        Path("tiny.vec").write_text("".join(f"w{i} {' '.join(map(str, row))}\n" for i, row in enumerate(vectors)))
        empty_db.query('IMPORT tiny FROM "tiny.vec" REPLACE')
        query = 'NEAREST tiny TO tiny:"w0"'
        assert "INDEX tiny LAYER 0" in failure(empty_db, f"{query} APPROX")
        found = list(empty_db.query(f"INDEX tiny; {query} APPROX"))
        assert len(found) == rows - 1
        assert found == list(empty_db.query(query))
    empty_db.query("DROP COLLECTION tiny")
    assert not index_folders(empty_db)
