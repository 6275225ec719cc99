import numpy as np
import oracle
import pytest
from oracle import column, ranking, stored
from pytest import approx


@pytest.fixture
def pairs(demo_files):
    return oracle.pairs_in(demo_files["dictionary"])


def as_table(pairs):
    return {"source": [a for a, _ in pairs], "target": [b for _, b in pairs]}


def retrieved(source, target, pairs, scores, cutoffs=(1, 3, 10), fitted=()):
    """The expected DETAIL rows and summary."""
    listed, known, details, copied = {}, target.words, [], []
    for a, b in pairs:
        listed.setdefault(a, set()).add(b)
    for word, row in zip(source.words, scores, strict=True):
        if translations := listed.get(word, set()).intersection(known):
            order = [known[place] for place in ranking(row)]
            rank = min(map(order.index, translations))
            details.append({"source": word, "target": order[rank], "rank": rank + 1, "nearest": order[0]})
            copied.append(word in translations)
    coverage = len(details) / len(listed.keys() - set(fitted))
    summary = oracle.rank_summary(column(details, "rank"), cutoffs)
    return details, summary | {"coverage": coverage, "copy_baseline": np.mean(copied)}


def assert_retrieves(db, query, details, summary):
    # Far down a long list, neighbours can be closer than float32 tells apart. Ranks under 100 must be exact.
    expected = [row | {"rank": approx(row["rank"], rel=0.01)} for row in details]
    assert [{name: row[name] for name in details[0]} for row in db.query(f"{query} DETAIL")] == expected
    (row,) = db.query(query)
    assert {name: row[name] for name in summary} == approx(summary, rel=1e-4)


def test_every_layer_is_scored_by_default(db, pairs):
    en, no = stored(db, "en"), stored(db, "no")
    result = db.query("RETRIEVE no FROM en USING dictionary")
    assert result.columns[4:] == ["n", "coverage", "p_at_1", "p_at_3", "p_at_10", "mrr", "copy_baseline"]
    for layer, row in zip(oracle.LAYERS, result, strict=True):
        _, summary = retrieved(en, no, pairs, oracle.cosines(en.at(layer), no.at(layer)))
        assert list(row.values())[:4] == ["tiny", layer, "none", "cosine"]
        assert {name: row[name] for name in summary} == approx(summary, rel=1e-4)


@pytest.mark.parametrize(
    ("shift", "metric"),
    [("none", "csls"), ("mean", "csls"), ("mean", "euclidean"), ("zscore", "cosine"), ("abtt(3)", "euclidean")],
)
def test_filtered_sets_under_shifts_and_metrics(db, pairs, shift, metric):
    en, no = stored(db, "en"), stored(db, "no")
    source, target = en.where(lambda row: row["count"] > 2), no.where(lambda row: row["id"] % 3)
    of_source, of_target = oracle.maps(shift, en.at(), no.at())
    scores = oracle.scores(metric, of_source(source.at()), of_target(target.at()), of_source(en.at()))
    details, summary = retrieved(source, target, pairs, scores, (2, 50))
    assert summary["coverage"] < 1
    query = f"""RETRIEVE (no WHERE id % 3 > 0) FROM (en WHERE count > 2) USING dictionary
                AT 50, 2 LAYER 3 SHIFT {shift} METRIC {metric}"""
    assert_retrieves(db, query, details, summary)


def test_reversed_pairs_from_a_file(db, pairs, demo_files):
    en, no = stored(db, "en"), stored(db, "no")
    expected = retrieved(no, en, [(b, a) for a, b in pairs], oracle.cosines(no.at(), en.at()))
    assert_retrieves(db, f'RETRIEVE en FROM no USING "{demo_files["dictionary"]}" REVERSED LAYER 3', *expected)


def test_repeated_unknown_capitalised_and_copied_pairs(db):
    en, no = stored(db, "en"), stored(db, "no")
    pairs = [
        ("Cake", "KAKE"),
        ("cake", "kake"),
        ("cake", "xx"),
        ("milk", "xx"),
        ("xx", "og"),
        ("to", "to"),
        ("to", "å"),
    ]
    db.register("mine", as_table(pairs))
    details, summary = retrieved(en, no, pairs[1:], oracle.cosines(en.at(), no.at()))
    assert (summary["n"], summary["coverage"], summary["copy_baseline"]) == (2, 2 / 4, 1 / 2)
    assert_retrieves(db, "RETRIEVE no FROM en USING mine LAYER 3", details, summary)


def test_procrustes_is_scored_on_the_words_it_was_not_fitted_on(db, pairs):
    en, no = stored(db, "en"), stored(db, "no")
    db.register("training", as_table(pairs[::2]))
    rotation, fitted = oracle.rotation(en, no, pairs[::2])
    held_out = en.where(lambda row: row["word"] not in fitted)
    expected = retrieved(held_out, no, pairs, oracle.cosines(held_out.at() @ rotation, no.at()), fitted=fitted)
    assert_retrieves(db, "RETRIEVE no FROM en USING dictionary LAYER 3 SHIFT procrustes(training)", *expected)


@pytest.mark.parametrize(("unique", "layer", "shift"), [("", 0, "none"), ("", 3, "mean"), ("UNIQUE", 2, "center")])
def test_tokens_seek_their_exact_partner(db, pairs, unique, layer, shift):
    sources, targets = stored(db, "en.tokens"), stored(db, "no.tokens")
    links = oracle.token_links(sources, targets, pairs, unique)
    linked = sorted(j for _, j in links)
    of_source, of_target = oracle.maps(shift, stored(db, "en").at(layer), stored(db, "no").at(layer))
    scores = oracle.cosines(of_source(sources.at(layer)[[i for i, _ in links]]), of_target(targets.at(layer)[linked]))
    details = []
    for (i, j), row in zip(links, scores, strict=True):
        order, source = ranking(row), sources.rows[i]
        details.append(
            {"source": source["word"], "target": targets.rows[j]["word"], "rank": order.index(linked.index(j)) + 1}
            | {"nearest": targets.rows[linked[order[0]]]["word"]}
            | {name: source[name] for name in ("context_id", "position")}
        )
    listed = {a for a, _ in pairs}
    coverage = len(links) / sum(word in listed for word in sources.words)
    summary = oracle.rank_summary(column(details, "rank")) | {"coverage": coverage}
    query = f"RETRIEVE no.tokens FROM en.tokens USING dictionary {unique} LAYER {layer} SHIFT {shift}"
    assert_retrieves(db, query, details, summary)
