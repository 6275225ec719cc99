import numpy as np
import pytest
from oracle import column

import bertql
from bertql.kernels import search as kernel
from bertql.planner import search, sets
from bertql.planner.cache import Cache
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
def test_both_paths_agree_exactly_and_explain_names_them(db, monkeypatch, query):
    assert "LanceDB" in path_of(db, query)
    with monkeypatch.context() as patch:
        patch.delattr(search, "scan")
        by_lance = list(db.query(query))
    assert "blocked matrix product" in path_of(db, query)
    monkeypatch.delattr(Table, "nearest")
    assert list(db.query(query)) == by_lance


def test_more_ties_than_lance_is_asked_for_fall_back_to_the_scan(db, monkeypatch):
    monkeypatch.setattr(search, "_LANCE_PREFILTER_IDS", 25)
    query = f"NEAREST en.tokens TO {THE} LAYER 0 TOP 2"
    assert "LanceDB" in path_of(db, query)
    assert list(db.query(query)) == list(db.query(query))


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
        f'NEAREST {target} TO {home}:"to" SHIFT {shift} METRIC cosine, csls TOP 3'
        for target in ("no", "(no WHERE id > 300)")
        for home in ("en", "no")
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
