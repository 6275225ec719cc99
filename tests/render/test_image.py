from itertools import combinations

import matplotlib
import numpy as np
import pyarrow as pa
import pytest
from matplotlib.collections import FillBetweenPolyCollection

from bertql.render.figures.chart import Chart, chart_of
from bertql.render.figures.grouping import MAX_COLORS, MAX_LINE_STYLES, MAX_MARKERS
from bertql.render.figures.image import draw, save
from bertql.render.figures.looks import LINE_STYLES, MARKERS, line_look

RETRIEVAL = pa.table(
    {
        "model": ["base"] * 6,
        "layer": [2, 1, 0] * 2,
        "shift": ["none"] * 3 + ["mean"] * 3,
        "p_at_1": [0.2, 0.3, 0.1, 0.5, None, 0.2],
        "itself": [0.6, 0.5, 0.9, 0.4, 0.5, 0.8],
    }
)


def legend_of(figure):
    return [text.get_text() for legend in figure.legends for text in legend.get_texts() if text.get_text()]


def marked(axes, marker):
    return [tuple(line.get_xydata()[0]) for line in axes.lines if line.get_marker() == marker]


def test_colour_is_the_score_and_style_the_shift():
    figure = draw(chart_of(RETRIEVAL, ["p_at_1", "itself"], "layer", ["model", "shift"], None))
    (axes,) = figure.axes
    none, mean, other, _ = (line for line in axes.lines if line.get_marker() == "o")
    assert none.get_color() == mean.get_color() != other.get_color()
    assert (none.get_linestyle(), mean.get_linestyle()) == ("-", "--")
    np.testing.assert_array_equal(mean.get_ydata(), [0.2, np.nan, 0.5])
    assert marked(axes, "*") == [(1, 0.3), (2, 0.5), (0, 0.9), (0, 0.8)]
    assert marked(axes, "v") == [(1, 0.5), (2, 0.4)]
    assert legend_of(figure) == ["P@1", "itself", "shift", "none", "mean", "highest", "lowest"]
    assert all(tick == int(tick) for tick in axes.get_xticks())
    figure.draw_without_rendering()
    assert not figure.legends[0].get_window_extent().overlaps(axes.bbox)


def test_a_free_sweep_makes_panels_on_one_scale():
    left, right = draw(Chart(RETRIEVAL, "line", "layer", ("p_at_1",))).axes
    assert (left.get_title(), right.get_title()) == ("shift none", "shift mean")
    assert left.get_ylim() == right.get_ylim()


def test_a_and_b_name_a_pair():
    table = pa.table({"layer": [8, 8], "a": ["en", "en"], "b": ["no", "en"], "mean": [0.1, 0.2]})
    figure = draw(Chart(table, "line", "layer", ("mean",), ("a", "b")))
    assert legend_of(figure) == ["en – no", "within en"]
    assert [(line.get_linestyle(), line.get_marker()) for line in figure.axes[0].lines] == [("-", "o"), ("--", "o")]


def test_every_allowed_series_has_a_look_of_its_own():
    assert len({line_look(color, 0)["color"] for color in range(MAX_COLORS)}) == MAX_COLORS
    assert (len(set(LINE_STYLES)), len(set(MARKERS))) == (MAX_LINE_STYLES, MAX_MARKERS)


def violin_spans(sets):
    table = pa.table({"layer": [0] * 4 * len(sets), "s": list(sets) * 4, "v": np.arange(4 * len(sets))})
    (axes,) = draw(Chart(table, "violin", "layer", ("v",), ("s",))).axes
    bodies = [body for body in axes.collections if isinstance(body, FillBetweenPolyCollection)]
    return [tuple(body.get_paths()[0].get_extents().intervalx) for body in bodies]


def test_two_violins_are_halves_and_three_stand_apart():
    left, right = violin_spans("pq")
    assert left[0] < left[1] == 0 == right[0] < right[1]
    first, second, third = violin_spans("pqr")
    assert first[1] < second[0] < 0 < second[1] < third[0]


def test_words_on_a_map_do_not_cover_each_other():
    words = [f"word{index}" for index in range(8)]
    table = pa.table({"word": words, "x": [0, 9] + [5] * 6, "y": [0, 9] + [5] * 6})
    figure = draw(chart_of(table, ["y"], "x", [], None))
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert (axes.get_xlabel(), list(axes.get_xticks())) == ("dimension 1", [])
    assert [text.get_text() for text in axes.texts] == words
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(axes.texts, 2))
    assert not draw(chart_of(pa.concat_tables([table] * 8), ["y"], "x", [], None)).axes[0].texts


def test_heatmap_cells_sit_at_their_row_and_column():
    axes, bar = draw(Chart(RETRIEVAL, "heatmap", "layer", ("p_at_1",), ("shift",))).axes
    np.testing.assert_array_equal(axes.images[0].get_array().filled(-1), [[0.1, 0.3, 0.2], [0.2, -1, 0.5]])
    assert [text.get_text() for text in axes.texts] == ["0.10", "0.30", "0.20", "0.20", "0.50"]
    assert bar.get_ylabel() == "P@1"


def test_bars_keep_row_order_and_repeated_words():
    table = pa.table({"word": ["the", "og", "the"], "label": ["en", "no", "en"], "margin": [1, 2, 3]})
    (axes,) = draw(Chart(table, "bar", "word", ("margin",), ("label",))).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["the", "og", "the"]
    assert [bar.get_width() for bar in sorted(axes.patches, key=lambda bar: bar.get_y())] == [1, 2, 3]
    assert axes.yaxis_inverted()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["line", "violin", "scatter", "heatmap", "bar"])
def test_odd_text_and_constant_values_draw_quietly(kind):
    odd = ["$\\nope$", "_low", "日本\x1b"]
    table = pa.table({"word": odd, "$\\s$": odd, "$\\v$": [1.0, 1.0, float("inf")], "model": ["$\\m$", "b", "c"]})
    figure = draw(chart_of(table, ["$\\v$"], "word", ["$\\s$"], kind))
    figure.draw_without_rendering()
    assert kind == "heatmap" or legend_of(figure)[1:] == ["$\\nope$", "_low", "日本\\x1b"]


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf"])
def test_files_are_reproducible_and_leave_no_trace(tmp_path, suffix):
    settings = matplotlib.rcParams.copy()
    paths = [tmp_path / f"{name}{suffix}" for name in "ab"]
    for path in paths:
        save(Chart(RETRIEVAL, "line", "layer", ("p_at_1",), ("shift",)), path)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert sorted(tmp_path.iterdir()) == paths
    assert dict.items(matplotlib.rcParams) == dict.items(settings)
