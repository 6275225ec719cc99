import re

import pyarrow as pa
import pytest
from rich.cells import cell_len

from bertql.render.figures.chart import Chart, chart_of
from bertql.render.figures.terminal import render

KINDS = ["line", "violin", "scatter", "heatmap", "bar"]
TABLE = pa.table(
    {
        "layer": [0, 1, 2] * 2,
        "label": ["en"] * 3 + ["日本\x1b[2J"] * 3,
        "word": ["cake", "kake", "日本語", "hus", "", None],
        "accuracy": [0.1, 0.9, 0.4, -0.2, None, 0.3],
    }
)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [40, 100])
@pytest.mark.parametrize("rows", [1, 6])
def test_every_kind_fits_and_is_plain_without_colour(kind, width, rows):
    chart = chart_of(TABLE.slice(0, rows), ["accuracy"], "layer", ["label"], kind)
    plain, colored = render(chart, width, color=False), render(chart, width, color=True)
    assert "\x1b" not in plain
    assert "\x1b" in colored
    assert "\x1b" not in re.sub(r"\x1b\[[\d;]*m", "", colored)
    assert "accuracy" in plain
    assert max(map(cell_len, plain.splitlines())) <= width


def test_the_star_is_above_the_best_layer():
    lines = render(chart_of(TABLE.slice(0, 3), ["accuracy"], "layer", [], None), 60, color=False).splitlines()
    ticks = next(line for line in lines if line.split() == ["0", "1", "2"])
    assert abs(lines[2].index("★") - ticks.index("1")) <= 1


def test_words_stand_beside_their_points():
    text = render(chart_of(TABLE, ["accuracy"], "layer", ["label"], "scatter"), 80, color=False)
    assert all(word in text for word in ("● cake", "● kake", "日本語", "○ hus"))


def test_bars_are_in_proportion_and_panels_have_titles():
    table = pa.table({"layer": [6, 6, 7], "word": ["the", "the", "og"], "margin": [1.0, 0.5, 0.25]})
    text = render(Chart(table, "bar", "word", ("margin",)), 50, color=False)
    assert [len(bar) for bar in re.findall("█+", text)] == [40, 20, 10]
    assert re.findall("── (.*) ──", text) == ["layer 6", "layer 7"]
