from pathlib import Path

import pytest

JUDGED = "(SELECT word AS source, 'cake' AS target, id % 5 AS score FROM en.words LIMIT 20)"


@pytest.mark.parametrize(
    "query",
    [
        'NEAREST no TO en:"cake" LAYER 1, MEAN(2..3) TOP 3',
        "NEAREST no.tokens TO (en.tokens SAMPLE 2 WHERE word = 'the') LAYER 0 TOP 3",
        "RETRIEVE no FROM en USING dictionary LAYER 1, 2 SHIFT none, mean METRIC cosine, csls",
        "RETRIEVE no.tokens FROM en.tokens USING dictionary LAYER 1 DETAIL",
        'DETECT "to be or to være" AMONG en, no',
        "DETECT en, no DETAIL",
        "MATCH (en.tokens SAMPLE 50) TO en LAYER 1, MEAN(2..3) DETAIL",
        "SIMILARITY en, no SAMPLE 20 SHIFT none, center",
        "SIMILARITY en, MEAN(no) SAMPLE 20 LAYER 1, 2 DETAIL",
        "PROJECT en, no USING pca SAMPLE 5 BY word LAYER 1, 2",
        'CONFUSIONS no:"kake"',
        "SIMILARITY en OFFSET -1..1 SAMPLE 20 LAYER 1, 2",
        "PROBE (en SAMPLE 200) OFFSET 0..1 LAYER 1",
        "PROBE (en SAMPLE 200) OFFSET -4..4 LAYER 1 DETAIL",
        "PROBE (en SAMPLE 200) FOR pieces LAYER 1, MEAN(2..3)",
        f"CORRELATE en USING {JUDGED} SHIFT none, abtt(1) DETAIL",
    ],
)
def test_every_verb_draws_itself_in_a_file_and_in_the_terminal(db, capsys, query):
    drawn = db.query(f'{query} PLOT "figure.svg"')
    assert "<svg" in Path("figure.svg").read_text(encoding="utf-8")
    assert list(db.query(f"{query} PLOT")) == list(drawn)
    assert len(capsys.readouterr().out.splitlines()) > 3


def test_a_tilde_is_the_home_folder(db, monkeypatch, tmp_path):
    result = db.query('CONFUSIONS no:"kake"')
    result.plot()  # matplotlib finds its own folders before the home moves
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    db.query('CONFUSIONS no:"kake" PLOT "~/clause.svg"')
    result.plot("~/method.svg")
    assert sorted(path.name for path in (tmp_path / "home").iterdir()) == ["clause.svg", "method.svg"]
