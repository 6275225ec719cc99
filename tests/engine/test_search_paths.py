import numpy as np
import pytest
from oracle import column

import bertql
from bertql.engine import search, sets, shortlists
from bertql.engine.cache import Cache
from bertql.kernels import search as kernel
from bertql.kernels.prefilter import Prefilter
from bertql.store.tables import Table

THE = "(en.tokens SAMPLE 1 WHERE form = 'The')"
SCRIPT = [
    f"NEAREST en.tokens TO {THE} LAYER 0 TOP 40",
    "NEAREST en.tokens TO (en.tokens SAMPLE 40) LAYER 0 SHIFT none, abtt(2) METRIC cosine, euclidean",
    "NEAREST no TO MEAN(en.tokens) LAYER MEAN(1..2) METRIC csls",
    "RETRIEVE (no WHERE count > 1) FROM en USING dictionary LAYER 2 SHIFT mean METRIC csls DETAIL",
    "RETRIEVE no.tokens FROM (en.tokens WHERE context_id < 60) USING dictionary LAYER 0 DETAIL",
    "MATCH (en.tokens SAMPLE 99) TO no LAYER 1 DETAIL",
    "DETECT en, no LAYER 1 DETAIL",
]


def path_of(db, query):
    return next(row["detail"] for row in db.query(f"EXPLAIN {query}") if row["step"] == "search")


@pytest.mark.parametrize(
    "query",
    [
        'NEAREST no TO en:"cake"',
        'NEAREST en TO en:"cake" - en:"milk" TOP 5000',
        'NEAREST (no WHERE count / 2 > 1) TO en:"cake" SHIFT mean',
        'NEAREST no.tokens TO en:"Do you [love] me?" SHIFT mean(en, no)',
        f"NEAREST en.tokens TO {THE} LAYER 0 TOP 3",
        f"NEAREST (en.tokens WHERE id % 2 = 0) TO {THE} LAYER 0 TOP 30",
        f"NEAREST (en.tokens WHERE form = 'The') TO {THE} LAYER 0 TOP 1",
    ],
)
def test_all_paths_agree_exactly_and_explain_names_them(db, monkeypatch, query):
    with monkeypatch.context() as patch:
        patch.setattr(search, "scan", None)
        patch.setattr(search, "_LONGEST_SHORTLIST", 1)
        assert "LanceDB" in path_of(db, query)
        by_lance = list(db.query(query))
        assert "prefilter" in path_of(db, query)
        patch.delattr(Table, "nearest")
        assert list(db.query(query)) == by_lance
    monkeypatch.setattr(search.Search, "_is_one_cosine_query", False)
    assert "blocked matrix product" in path_of(db, query)
    assert list(db.query(query)) == by_lance


def test_more_ties_than_lance_is_asked_for_fall_back_to_the_scan(db, monkeypatch):
    monkeypatch.setattr(shortlists, "_SPARE_ROWS", 2)
    query = f"NEAREST en.tokens TO {THE} LAYER 0 TOP 2"
    assert "LanceDB" in path_of(db, query)
    assert list(db.query(query)) == list(db.query(query))


def test_a_first_query_builds_nothing_and_warm_ones_read_nothing(db, monkeypatch):
    query = 'NEAREST no TO en:"cake" - en:"milk" SHIFT none, mean'
    with monkeypatch.context() as patch:
        patch.delattr(Table, "stored_vectors")
        patch.setattr(search.Search, "_prefilter", None)
        first = list(db.query(query))
    assert all(list(db.query(query)) == first for _ in range(9))
    monkeypatch.setattr(Table, "_reading", None)
    assert list(db.query(query)) == first


def test_a_set_too_large_for_a_prefilter_stays_with_lance(db):
    query = 'NEAREST en.tokens TO en:"cake"'
    db._session.cache = Cache(Prefilter.size(len(db.query("FROM en.tokens")), 32))
    assert list(db.query(query)) == list(db.query(query))
    assert "LanceDB" in path_of(db, query)


def test_shifts_that_share_a_product_rank_as_they_do_alone(db, monkeypatch):
    query = "RETRIEVE no FROM en USING dictionary LAYER 1 METRIC cosine, csls DETAIL SHIFT "
    shifts = ["none", "center", "mean", "mean(en.tokens, no.tokens)"]
    alone = [row for shift in shifts for row in db.query(query + shift)]
    shared = []
    monkeypatch.setattr(search, "scan", lambda *given: (shared.append(len(given[0])), kernel.scan(*given)))
    assert list(db.query(query + ", ".join(shifts))) == alone
    assert [count for count in shared if count > 1] == [3]


@pytest.fixture(scope="module")
def expected(tiny_store):
    with bertql.connect(tiny_store, read_only=True, quiet=True) as db:
        return [list(db.query(query)) for query in SCRIPT]


@pytest.mark.parametrize("budget", [1 << 30, 150_000])
def test_results_do_not_depend_on_sizes_or_the_cache(db, monkeypatch, expected, budget):
    monkeypatch.setattr(sets, "BLOCK_ROWS", 301)
    monkeypatch.setattr(kernel, "QUERY_ROWS", 37)
    monkeypatch.setattr(kernel, "_RESCORE_ROWS", 53)
    monkeypatch.setattr(search, "_QUERY_BATCH", 223)
    db._session.cache = Cache(budget)
    for query, rows in zip(SCRIPT, expected, strict=True):
        assert list(db.query(query)) == rows, query


def test_a_warm_cache_keeps_filters_shifts_and_metrics_apart(db):
    queries = [
        f'NEAREST {target} TO {collection}:"to" SHIFT {shift} METRIC cosine, csls TOP 3'
        for target in ("no", "(no WHERE id > 300)")
        for collection in ("en", "no")
        for shift in ("none", "center", "abtt(1)", "abtt(2)")
    ]
    warm = [column(db.query(query), "similarity") for query in queries]
    db._session.cache = Cache(0)
    assert [column(db.query(query), "similarity") for query in queries] == warm


def test_the_cache_drops_the_least_recently_used_and_admits_nothing_too_large():
    cache = Cache(2_500_000)
    for key, size in [("a", 1), ("b", 1), ("a", 1), ("c", 1), ("huge", 3)]:
        assert len(cache.get(key, lambda size=size: np.zeros(size * 10**6, np.uint8))) == size * 10**6
    assert [key for key in ("a", "b", "c", "huge") if key in cache] == ["a", "c"]


def test_what_speeds_up_repeats_is_made_only_for_them_and_counted_afresh_after_an_eviction():
    cache = Cache(2_500_000)

    def is_made(key):
        cache.next_statement()
        return cache.get_if_repeated(key, 2, lambda: np.zeros(2 * 10**6, np.uint8), 2 * 10**6) is not None

    assert [is_made(key) for key in "aaaabbba"] == [False, False, True, True, False, False, True, False]


def test_a_text_is_encoded_once_and_only_as_far_as_the_sweep_needs(db, monkeypatch):
    from bertql.encoder.encoder import Encoder

    query, encode, asked = 'NEAREST en TO en:"the [cake] is good" LAYER ', Encoder.encode_spans, []
    whole = [row for row in db.query(query + "ALL") if row["layer"] in (0, 2)]
    monkeypatch.setattr(Encoder, "encode_spans", lambda *given: (asked.append(given[3]), encode(*given))[1])
    assert list(db.query(query + "0, 2")) == whole
    assert asked == [[0, 2]]
