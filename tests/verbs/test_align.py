from pathlib import Path

import numpy as np
import oracle
import plain_alignment
import pytest
from oracle import stored
from pytest import approx
from tiny_models import demo_lines

import bertql
from bertql import BertqlError
from bertql.engine import token_lines
from bertql.engine.stored import StoredSet
from bertql.render.figures.heatmaps import heatmap_of

# After 24 short pairs come blank lines, a line with one side only, and tokens that the model has no piece for.
ODD = [("", ""), ("cake", ""), ("milk \a and bread.", "melk og brød."), ("\a", "kake"), ("", ""), ("", "")]
SHORT = [
    (" ".join(en.split()[: 2 + line % 5]), " ".join(no.split()[-1 - line % 6 :]))
    for line, (en, no) in enumerate(zip(demo_lines("en")[:24], demo_lines("no"), strict=False))
]
PAIRS = SHORT + ODD
WITH_TEXT = [line for line, pair in enumerate(PAIRS) if all(pair)]
BUILDS = {
    "a": (0, "CONTEXT LINES SPLIT spaces"),
    "b": (1, "CONTEXT LINES SPLIT spaces"),
    "words": (0, "CONTEXT LINES"),
    "sampled": (0, "CONTEXT LINES SPLIT spaces KEEP 40"),
    "per_word": (0, "CONTEXT LINES SPLIT spaces KEEP 1 PER word"),
    "limited": (0, "CONTEXT LINES SPLIT spaces LIMIT 10"),
    "truncated": (0, "CONTEXT LINES SPLIT spaces TRUNCATE 4"),
    "double_a": (0, "CONTEXT 2 LINES SPLIT spaces LIMIT 5"),
    "double_b": (1, "CONTEXT 2 LINES SPLIT spaces LIMIT 5"),
}


def random_gold():
    random, sure, possible = np.random.default_rng(0), set(), set()
    for line in WITH_TEXT:
        shape = [len(side.split()) for side in PAIRS[line]]
        for (i, j), draw in np.ndenumerate(random.random(shape)):
            if draw < 0.6 or (i, j) == (shape[0] - 1, shape[1] - 1):
                (possible if 0.3 < draw < 0.6 else sure).add((line, i, j))
    return sure | {(26, 1, 0)}, sure | possible | {(26, 1, 0)}


SURE, POSSIBLE = random_gold()


def gold_lines(first=0):
    return [
        " ".join(f"{i + first}{'-' if (k, i, j) in SURE else 'p'}{j + first}" for k, i, j in POSSIBLE if k == line)
        for line in range(len(PAIRS))
    ]


@pytest.fixture(scope="module")
def db(tiny_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("align")
    for side in (0, 1):
        (folder / f"{side}.txt").write_text("".join(pair[side] + "\n" for pair in PAIRS), encoding="utf-8")
    with bertql.connect(folder / "store", quiet=True) as connection:
        connection.query("USE MODEL $model", model=tiny_model())
        for name, (side, clauses) in BUILDS.items():
            connection.query(f"INGEST {name} FROM $file {clauses}", file=str(folder / f"{side}.txt"))
        connection.query("INGEST shorter FROM $text CONTEXT LINES", text=[pair[1] for pair in SHORT])
        connection.register("answers", {"links": gold_lines()})
        yield connection


@pytest.fixture(autouse=True)
def several_blocks(monkeypatch):
    monkeypatch.setattr(token_lines, "BLOCK_ROWS", 70)


def expected_links(source, target, method="argmax", layers=(3,), moves=(np.copy, np.copy)):
    """(line, position, target position) to (word, target word, cosine), in reading order."""
    links = {}
    for line in sorted({row["context_id"] for row in source.rows} & {row["context_id"] for row in target.rows}):
        left, right = (side.where(lambda row, line=line: row["context_id"] == line) for side in (source, target))
        cosines = oracle.cosines(moves[0](left.at(*layers)), moves[1](right.at(*layers)))
        for i, j in sorted(getattr(plain_alignment, method)(cosines)):
            link = line, left.rows[i]["position"], right.rows[j]["position"]
            links[link] = left.words[i], right.words[j], approx(cosines[i, j], abs=1e-5)
    return links


def links_in(result):
    return [
        (
            (row["context_id"], row["position"], row["target_position"]),
            (row["word"], row["target_word"], row["similarity"]),
        )
        for row in result
    ]


def tokens(db):
    return stored(db, "a.tokens"), stored(db, "b.tokens")


@pytest.mark.parametrize("method", ["argmax", "itermax", "match"])
def test_links(db, method):
    result = db.query(f"ALIGN a TO b.tokens USING {method}")
    assert result.columns[3:] == ["context_id", "position", "word", "target_position", "target_word", "similarity"]
    assert links_in(result) == list(expected_links(*tokens(db), method).items())
    assert "left out 1 line with text on one side only" in result.notes
    assert any(note.startswith("the model has no pieces for 2 of the") for note in result.notes)
    assert not any("not the whole text" in note for note in result.notes)


def test_a_sweep_of_layers_and_shifts(db):
    result = db.query("ALIGN a TO b LAYER 0, MEAN(1..2) SHIFT none, mean, center")
    for label, layers in (("0", (0,)), ("mean(1..2)", (1, 2))):
        for shift in ("none", "mean", "center"):
            moves = oracle.maps(shift, stored(db, "a").at(*layers), stored(db, "b").at(*layers))
            rows = [row for row in result if (row["layer"], row["shift"]) == (label, shift)]
            assert links_in(rows) == list(expected_links(*tokens(db), "argmax", layers, moves).items())


def test_a_filter_chooses_lines_and_candidates_and_is_noted(db):
    result = db.query("ALIGN (a WHERE context_id % 3 = 0 AND position != 1) TO b USING itermax")
    source, target = tokens(db)
    chosen = source.where(lambda row: row["context_id"] % 3 == 0 and row["position"] != 1)
    assert links_in(result) == list(expected_links(chosen, target, "itermax").items())
    assert "this is not the whole text: the sets share only 8 of 26 lines" in result.notes
    assert f"the filter leaves out 8 of the {len(chosen) + 8} tokens of a in these lines" in result.notes


@pytest.mark.parametrize(
    ("name", "cause", "remedy"),
    [
        ("sampled", "of 26 lines", "Build sampled again with KEEP ALL"),
        ("limited", "has only the 10 lines that its LIMIT chose", "Build limited again without LIMIT"),
        ("truncated", "lines of truncated short", "Build truncated again without TRUNCATE"),
    ],
)
def test_part_of_a_text_never_passes_for_the_whole(db, name, cause, remedy):
    result = db.query(f"ALIGN {name} TO b")
    assert links_in(result) == list(expected_links(stored(db, f"{name}.tokens"), tokens(db)[1]).items())
    assert any("not the whole text" in note and cause in note for note in result.notes)
    assert any("KEEP ALL" in note for note in result.notes) == (name == "sampled")
    with pytest.raises(BertqlError, match=f"needs every line, and .*{cause}") as caught:
        db.query(f'ALIGN {name} TO b INTO "links.align"')
    assert remedy in caught.value.hint
    assert not Path("links.align").exists()


def test_a_file_of_links_has_every_line_and_reads_back_as_gold(db):
    result = db.query('ALIGN a TO b USING itermax LAYER 2 INTO "links.ALIGN"')
    links = expected_links(*tokens(db), "itermax", (2,))
    lines = [" ".join(f"{i}-{j}" for k, i, j in links if k == line) for line in range(len(PAIRS))]
    assert Path("links.ALIGN").read_text() == "".join(line + "\n" for line in lines)
    assert not any("SPLIT spaces" in note for note in result.notes)
    scored = db.query('ALIGN a TO b USING itermax GOLD "links.ALIGN"')
    assert [row["layer"] for row in scored if (row["f1"], row["aer"]) == (1, 0)] == [2]
    assert "links.ALIGN has no link for 1 line, so all links there are wrong" in scored.notes
    assert set(db.query('ALIGN a TO b USING itermax GOLD "links.ALIGN" LAYER 2 DETAIL')["outcome"]) == {"sure"}
    assert any("SPLIT spaces" in note for note in db.query('ALIGN words TO b INTO "links.align"').notes)


@pytest.mark.parametrize(("separator", "clause"), [(" ||| ", 'SEPARATOR "|||"'), ("\t", "")])
def test_one_file_of_pairs_keeps_its_blank_lines(db, separator, clause):
    Path("pairs.txt").write_text("".join(separator.join(pair) + "\n" for pair in PAIRS[:-1]) + "\n", encoding="utf-8")
    for name, columns in (("left_side", "text, _"), ("right_side", "_, text")):
        db.query(f'INGEST {name} FROM "pairs.txt" COLUMNS {columns} {clause} CONTEXT LINES SPLIT spaces REPLACE')
    db.query('ALIGN left_side TO right_side INTO "one.align"; ALIGN a TO b INTO "two.align"')
    assert Path("one.align").read_text() == Path("two.align").read_text()


@pytest.mark.parametrize("method", ["argmax", "itermax", "match"])
def test_scores_on_every_layer(db, method):
    Path("gold.txt").write_text("\n".join(gold_lines(1)).rstrip())
    result = db.query(f'ALIGN a TO b USING {method} GOLD "gold.txt" FROM 1')
    assert result.columns == ["model", "layer", "shift", "n", "precision", "recall", "f1", "aer"]
    assert result["layer"] == list(oracle.LAYERS)
    for row in result:
        links = set(expected_links(*tokens(db), method, (row["layer"],)))
        expected = plain_alignment.scores(links, SURE, POSSIBLE) | {"n": len(WITH_TEXT)}
        assert {name: row[name] for name in expected} == approx(expected)


@pytest.mark.parametrize("block_rows", [1, 70, 8192])
def test_detail_has_the_links_and_the_missed_ones(db, monkeypatch, block_rows):
    monkeypatch.setattr(token_lines, "BLOCK_ROWS", block_rows)
    result, (source, target) = db.query("ALIGN a TO b GOLD answers LAYER 3 DETAIL"), tokens(db)
    links = expected_links(source, target)
    outcomes = {link: "sure" if link in SURE else "possible" if link in POSSIBLE else "wrong" for link in links}
    for line, i, j in SURE - links.keys():
        outcomes[line, i, j] = "missed"
        left = source.where(lambda row, place=(line, i): (row["context_id"], row["position"]) == place)
        right = target.where(lambda row, place=(line, j): (row["context_id"], row["position"]) == place)
        cosine = approx(oracle.cosines(left.at(), right.at()).item(), abs=1e-5) if len(left) else None
        links[line, i, j] = left.words[0] if len(left) else None, right.words[0], cosine
    assert links[26, 1, 0] == (None, "melk", None)
    assert links_in(result) == sorted(links.items())
    assert result["outcome"] == [outcomes[link] for link in sorted(links)]
    assert result.chart().table.to_pylist() == list(db.query("ALIGN a TO b GOLD answers LAYER 3"))


@pytest.mark.parametrize(
    ("source", "gold"),
    [
        ("sampled", "answers"),
        ("limited", "answers"),
        ("limited", "(FROM answers LIMIT 10)"),
        ("(a WHERE context_id < 10)", "(FROM answers LIMIT 10)"),
    ],
)
def test_part_of_a_text_is_scored_on_its_own_lines(db, source, gold):
    (row,) = result = db.query(f"ALIGN {source} TO b GOLD {gold} LAYER 3")
    kept = stored(db, "sampled.tokens" if source == "sampled" else "limited.tokens")
    lines = {token["context_id"] for token in kept.rows} & set(WITH_TEXT)
    sure, possible = ({link for link in links if link[0] in lines} for links in (SURE, POSSIBLE))
    expected = plain_alignment.scores(set(expected_links(kept, tokens(db)[1])), sure, possible) | {"n": len(lines)}
    assert {name: row[name] for name in expected} == approx(expected)
    assert any("not the whole text" in note for note in result.notes)


def test_an_interval_and_a_difference_resample_lines(db):
    first, last = db.query("ALIGN a TO b GOLD answers LAYER 0, 4 CONFIDENCE VERSUS LAYER 0")
    links = set(expected_links(*tokens(db), layers=(4,)))
    kinds = links & SURE, links & POSSIBLE, links, SURE
    counts = np.array([[sum(link[0] == line for link in kind) for kind in kinds] for line in WITH_TEXT])
    sums = counts[np.random.default_rng(0).integers(len(counts), size=(5000, len(counts)))].sum(axis=1)
    expected = np.quantile(1 - sums[:, :2].sum(axis=1) / sums[:, 2:].sum(axis=1), [0.025, 0.975])
    assert [last["low"], last["high"]] == approx(expected, abs=0.015)
    assert last["difference_low"] < last["difference"] == approx(last["aer"] - first["aer"])
    assert db.query("ALIGN a TO b GOLD answers LAYER 4 CONFIDENCE UNIT context_id")["low"] == [last["low"]]


def test_the_figure_has_every_pair_of_a_few_lines_and_outlines_the_links(db):
    panels = heatmap_of(db.query("ALIGN (a WHERE context_id > 2) TO b").chart()).panels
    links = expected_links(*tokens(db))
    for line, panel in zip(range(3, 7), panels, strict=True):
        left, right = (side.where(lambda row, line=line: row["context_id"] == line) for side in tokens(db))
        assert (list(panel.row_names), list(panel.column_names)) == (left.words, right.words)
        assert panel.values == approx(oracle.cosines(left.at(), right.at()), abs=1e-5)
        assert np.argwhere(panel.outlined).tolist() == [[i, j] for k, i, j in links if k == line]
    assert len(heatmap_of(db.query("ALIGN a TO b LAYER ALL").chart()).panels) == len(oracle.LAYERS)
    assert db.query("ALIGN a TO b GOLD answers").chart().schema.lower_is_better == ("aer",)


def test_vectors_are_read_a_block_at_a_time_and_not_by_explain(db, monkeypatch):
    sizes, read = [], StoredSet.read
    monkeypatch.setattr(StoredSet, "read", lambda self, layer, rows: sizes.append(len(rows)) or read(self, layer, rows))
    assert "match on 26 lines" in "".join(db.query("EXPLAIN ALIGN a TO b USING match GOLD answers")["detail"])
    assert not sizes
    db.query("ALIGN a TO b")
    assert 0 < max(sizes) <= token_lines.BLOCK_ROWS < len(tokens(db)[0])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("a TO a", "the same tokens"),
        ("a.words TO b", "a set of tokens is needed"),
        ("a TO shorter", "parallel"),
        ("per_word TO b", "only some tokens of each line"),
        ("(a WHERE context_id = 0) TO (b WHERE context_id = 1)", "share no line"),
        ("a TO b CONFIDENCE", "CONFIDENCE is for a score"),
        ("a TO b GOLD answers CONFIDENCE UNIT genre", "genre"),
        ('a TO b LAYER 1, 2 INTO "x.align"', "holds one alignment, and this query makes 2"),
        ('a TO b SHIFT none, mean INTO "x.align"', "holds one alignment"),
        ('a TO b GOLD answers LAYER 1 INTO "x.align"', "GOLD gives scores"),
        ('(a WHERE context_id < 9) TO b INTO "x.align"', "only 9 of 26 lines"),
        ("double_a TO double_b GOLD answers", "not its lines"),
        ("words TO b GOLD answers", "of words is not one field and one token"),
        ("truncated TO b GOLD answers", "without TRUNCATE"),
        ("a TO b GOLD answers FROM 1", "fit if they count from 0"),
        ("b TO a GOLD answers", "swap the two sets"),
        ("a TO b GOLD answers FROM 2", "from 0 or from 1"),
        ("a TO b GOLD (FROM answers LIMIT 20)", "has 20 rows, and a has 30"),
        ("(a WHERE context_id < 5) TO b GOLD (FROM answers LIMIT 20)", "has 20 rows, and a has 30"),
        ("a TO b GOLD (FROM answers UNION ALL SELECT '0-0')", "has 31 rows, and a has 30"),
        ("a TO b GOLD (SELECT coalesce(nullif(links, ''), '0-0') FROM answers)", "row 25: the link 0-0 does not fit"),
        ('a TO b GOLD "absent.txt"', "there is no file"),
    ],
)
def test_a_refusal_comes_before_any_vector_is_read(db, monkeypatch, query, message):
    monkeypatch.setattr(StoredSet, "read", lambda *_: pytest.fail("vectors were read"))
    with pytest.raises(BertqlError, match=message) as caught:
        db.query(f"ALIGN {query}")
    assert caught.value.hint and caught.value.span


@pytest.mark.parametrize(
    ("line", "cause"),
    [("pay 10\u00a0000 now", "the white space U.00A0"), ("\u00ad the cat", "a field that is blank")],
)
def test_fields_that_tools_count_differently_are_refused(db, line, cause):
    db.query("INGEST odd FROM $text CONTEXT LINES SPLIT spaces REPLACE", text=["the\u00a0 ca\u00adke \u00ad", line])
    db.query("INGEST even FROM $text CONTEXT LINES SPLIT spaces", text=["the cake", "pay 10 now"])
    for clause in ('INTO "odd.align"', "GOLD $links"):
        with pytest.raises(BertqlError, match=f"line 2 of odd has {cause}"):
            db.query(f"ALIGN odd TO even {clause}", links=["0-0 1-1", "0-0"])
    assert db.query("ALIGN (odd WHERE context_id = 0) TO even GOLD $links LAYER 0", links=["0-0 1-1"])["aer"][0] == 0


def test_lines_too_long_to_align_or_to_draw(db, monkeypatch):
    monkeypatch.setattr("bertql.verbs.align._LONGEST_DRAWN", 1)
    with pytest.raises(BertqlError, match="these are all longer"):
        db.query("ALIGN a TO b").chart()
    monkeypatch.setattr("bertql.verbs.align.LONGEST_LINE", 5)
    with pytest.raises(BertqlError, match="context 4 of a has 6 tokens"):
        db.query("ALIGN a TO b")
