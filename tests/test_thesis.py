"""The thesis recipe runs from start to end, on the demo text with two untrained models."""

import csv
import re
from importlib.resources import files
from pathlib import Path

import tiny_models

RECIPE = (files("bertql.stores") / "thesis.bql").read_text(encoding="utf-8")


def test_the_recipe_writes_every_table_and_figure(empty_db, demo_files, tmp_path, monkeypatch):
    monkeypatch.setattr(tiny_models, "DEPTH", 12)
    monkeypatch.setattr("bertql.verbs.project.project", lambda vectors, *_: vectors[:, :2])  # t-SNE is slow
    sentences = [re.findall(r"\w+|\S", line) for line in tiny_models.demo_lines("no")]
    rows = ["".join(f"{n}\t{form}" + "\t_" * 8 + "\n" for n, form in enumerate(forms, 1)) for forms in sentences]
    Path("treebank.conllu").write_text("\n".join(rows), encoding="utf-8")
    words = sorted({form for forms in sentences for form in forms if form.isalpha() and form != "kake"})
    Path("words.txt").write_text("\n".join(words), encoding="latin-1")
    Path("phones.txt").write_text("jul\t/jʉːl/\nhjul\t/jʉːl/\n", encoding="utf-8")

    empty_db.query(
        RECIPE,
        baseline=tiny_models.save_tiny_model("bert-cased", tmp_path / "first"),
        model=tiny_models.save_tiny_model("bert-cased", tmp_path / "second", seed=1),
        norwegian=demo_files["no"],
        contexts=1000,
        wordlist="words.txt",
        wordlist_encoding="latin-1",
        min_occurrences=1,
        english=demo_files["en"],
        dictionary=demo_files["dictionary"],
        parallel_en=demo_files["en"],
        parallel_no=demo_files["no"],
        treebank="treebank.conllu",
        phones="phones.txt",
    )

    promised = set(re.findall(r'"(thesis/[^"]+)"', RECIPE))
    assert {path.as_posix() for path in Path("thesis").iterdir() if path.stat().st_size} == promised
    with open("thesis/retrieval.csv", encoding="utf-8") as stream:
        cells = {(row["model"], row["layer"], row["shift"]) for row in csv.DictReader(stream)}
    assert cells == {(m, str(layer), s) for m in ("first", "second") for layer in range(13) for s in ("none", "mean")}
    assert "kake" not in empty_db.words("no")
    assert 'jul,"hjul' in Path("thesis/table-5-1.csv").read_text(encoding="utf-8")
