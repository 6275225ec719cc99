"""The neighbour recipe runs from start to end, on a corner of its grid, with an untrained model."""

import re
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import tiny_models

RECIPE = (files("bertql.stores") / "neighbours.bql").read_text(encoding="utf-8")


def test_the_recipe_writes_every_table_and_figure(empty_db, tmp_path, monkeypatch):
    monkeypatch.setattr(tiny_models, "DEPTH", 12)
    lines = tiny_models.demo_lines("en")
    articles = [{"id": str(n), "url": "", "title": "", "text": "\n\n".join(lines[n::20])} for n in range(20)]
    pq.write_table(pa.Table.from_pylist(articles), "wikipedia.parquet")

    empty_db.query(
        RECIPE.replace("OFFSET -10..10 HOLDOUT", "OFFSET -1, 4 LAYER 0, 5 HOLDOUT").replace(
            "DETAIL", "EPOCHS 2 DETAIL"
        ),
        model=tiny_models.save_tiny_model("bert-cased", tmp_path / "model", with_head=True),
        corpus="wikipedia.parquet",
        paragraphs=200,
        pieces=2000,
        sample=1000,
    )

    promised = set(re.findall(r'"(neighbours/[^"]+)"', RECIPE))
    assert {path.as_posix() for path in Path("neighbours").iterdir() if path.stat().st_size} == promised
    assert set(empty_db.query("FROM curves")["solver"]) == {"fast", "identity", "xavier", "softmax"}
    assert len(empty_db.query("FROM cosines")) == 13 * 21
