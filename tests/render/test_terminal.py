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
    lines = render(Chart(TABLE.slice(0, 3), "line", "layer", ("accuracy",), star=True), 60, color=False).splitlines()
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


BOUNDED = pa.table({"layer": [0, 1, 2], "v": [-1.0, 1.0, 3.0], "low": [-2.0, 0.5, 2.0], "high": [-0.5, 1.5, 4.0]})


def test_a_line_has_its_title_band_and_zero_line():
    lines = render(Chart(BOUNDED, "line", "layer", ("v",), title="Gain\x1b"), 60, color=False).splitlines()
    assert lines[0] == "Gain\\x1b"
    assert [line.split("┤")[0].strip() for line in lines if "┄" in line] == ["0"]
    banded = [line.split("┤")[0].strip() for line in lines if "░" in line]
    assert (banded[0], banded[-1]) == ("4", "-2")


def test_a_single_layer_has_an_error_bar():
    text = render(Chart(BOUNDED.slice(2), "line", "layer", ("v",)), 60, color=False)
    assert "░" not in text
    assert sum(" │ " in line[6:-2] for line in text.splitlines()) > 15


def test_error_bars_at_one_layer_name_no_other():
    table = pa.table({"layer": [8, 8], "s": list("pq"), "v": [2, 2], "low": [1, 1], "high": [3, 3]})
    lines = render(Chart(table, "line", "layer", ("v",), ("s",)), 60, color=False).splitlines()
    assert ["8"] in map(str.split, lines)


def test_bars_have_error_bars_and_a_zero_line():
    assert render(Chart(BOUNDED, "bar", "layer", ("v",)), 46, color=False).splitlines()[1:] == [
        "0  -1.00 ├─────●──┤██┊",
        "1   1.00             ███├──●──┤",
        "2   3.00             ████████████├─────●─────┤",
    ]


def test_an_alignment_marks_its_links_above_whole_words(alignment):
    assert render(alignment, 60, color=False).splitlines()[2:8] == [
        "the █●█░░░",
        "cat ░░░█●█",
        "the ···░░░",
        "    ka de",
        "    tt  n",
        "    en",
    ]
