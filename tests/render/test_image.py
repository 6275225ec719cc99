from dataclasses import replace
from itertools import combinations

import matplotlib
import numpy as np
import pyarrow as pa
import pytest
from matplotlib.collections import FillBetweenPolyCollection, LineCollection, PathCollection
from matplotlib.offsetbox import AnchoredOffsetbox
from matplotlib.text import Text

from bertql.render.figures import layers, traces
from bertql.render.figures.chart import Chart, chart_of
from bertql.render.figures.grouping import MAX_COLORS, MAX_LINE_STYLES, MAX_MARKERS
from bertql.render.figures.image import draw, save
from bertql.render.figures.palette import COLORS
from bertql.render.schema import SWEEP_AXES, ResultSchema

pytestmark = pytest.mark.filterwarnings("error")

RETRIEVAL = ResultSchema(SWEEP_AXES, higher_is_better=("p_at_1", "itself")).attached_to(
    pa.table(
        {
            "model": ["base"] * 6,
            "layer": [2, 1, 0] * 2,
            "shift": ["none"] * 3 + ["mean"] * 3,
            "p_at_1": [0.2, 0.3, 0.1, 0.5, None, 0.2],
            "itself": [0.6, 0.5, 0.9, 0.4, 0.5, 0.8],
        }
    )
)


def texts_of(artist):
    return [text.get_text() for text in artist.findobj(Text) if text.get_text() and text.get_visible()]


def legend_of(figure):
    return [text for box in figure.findobj(AnchoredOffsetbox) for text in texts_of(box)]


def collections_of(axes, kind):
    return [collection for collection in axes.collections if isinstance(collection, kind)]


def names_of(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_colour_is_the_score_and_style_the_shift():
    chart = chart_of(RETRIEVAL, ["p_at_1", "itself"], "layer", ["model", "shift"], None)
    figure = draw(replace(chart, mark_lowest=("itself",), title="Scores"))
    (axes,) = figure.axes
    lines = {tuple(line.get_ydata()): line for line in axes.lines}
    assert len(lines) == 3  # the points on both sides of a missing one are not joined
    score, none, mean = lines[0.1, 0.3, 0.2], lines[0.9, 0.5, 0.6], lines[0.8, 0.5, 0.4]
    assert none.get_color() == mean.get_color() != score.get_color()
    assert (none.get_linestyle(), mean.get_linestyle()) == ("-", "--")
    points, stars, troughs = (dots.get_offsets().tolist() for dots in collections_of(axes, PathCollection))
    assert len(points) == 11
    assert stars == [[1, 0.3], [2, 0.5], [0, 0.9], [0, 0.8]]
    assert troughs == [[1, 0.5], [2, 0.4]]
    assert sorted(legend_of(figure)) == sorted(["P@1", "itself", "shift", "none", "mean"])
    assert {"Scores", "★ highest    ▼ lowest"} <= set(texts_of(figure))
    assert names_of(axes.xaxis) == ["0", "1", "2"]
    figure.draw_without_rendering()
    assert not figure.findobj(AnchoredOffsetbox)[0].get_window_extent().overlaps(axes.bbox)
    assert figure.canvas.manager is None  # pyplot has no part in it


def test_a_free_sweep_makes_panels_on_one_scale():
    figure = draw(Chart(RETRIEVAL, "line", "layer", ("p_at_1",)))
    left, right = figure.axes
    assert [text for text in texts_of(figure) if text.startswith("shift")] == ["shift none", "shift mean"]
    assert left.get_ylim() == right.get_ylim()


def test_a_set_with_itself_is_dashed():
    table = pa.table({"layer": [7, 7, 8, 8], "a": ["en"] * 4, "b": ["no", "en"] * 2, "mean": [0.1, 0.2] * 2})
    figure = draw(Chart(ResultSchema(set_pair=("a", "b")).attached_to(table), "line", "layer", ("mean",), ("a", "b")))
    assert legend_of(figure) == ["en – no", "within en"]
    assert [line.get_linestyle() for line in figure.axes[0].lines] == ["-", "--"]


def test_every_allowed_series_has_a_look_of_its_own():
    assert len(set(COLORS)) == MAX_COLORS
    assert len(set(layers.LINE_STYLES)) == len(set(traces.DASHES)) == MAX_LINE_STYLES
    assert len(set(layers.MARKERS)) == len(set(traces.MARKERS)) == MAX_MARKERS


@pytest.mark.parametrize(("kind", "most"), [("line", MAX_LINE_STYLES), ("scatter", MAX_MARKERS)])
def test_the_longest_legend_fits(kind, most):
    rows = [{"k": k, "c": c, "p": c % most, "v": k + c} for c in range(MAX_COLORS) for k in (0, 1)]
    figure = draw(Chart(pa.Table.from_pylist(rows), kind, "k", ("v",), ("c", "p")))
    figure.draw_without_rendering()
    assert len(legend_of(figure)) == MAX_COLORS + most + 2
    box = figure.findobj(AnchoredOffsetbox)[0].get_window_extent()
    assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max)


def test_intervals_are_a_band_where_they_have_neighbours_and_else_error_bars():
    table = pa.table({"k": range(4), "v": [-1, 1, 2, 3], "low": [-2, 0, None, 2], "high": [0, 3, None, 5]})
    (axes,) = draw(Chart(table, "line", "k", ("v",))).axes
    (band,) = collections_of(axes, FillBetweenPolyCollection)
    assert set(map(tuple, band.get_paths()[0].vertices)) == {(0, -2), (0, 0), (1, 0), (1, 3)}
    zero_line, error_bar = (lines.get_segments()[0] for lines in collections_of(axes, LineCollection))
    assert zero_line[:, 1].tolist() == [0, 0]
    assert error_bar.tolist() == [[3, 2], [3, 5]]
    assert axes.get_ylim()[0] < -2 < 5 < axes.get_ylim()[1]


def test_error_bars_at_one_layer_stand_apart():
    table = pa.table({"layer": [8, 8], "s": list("pq"), "v": [2, 2], "low": [1, 1], "high": [3, 3]})
    (axes,) = draw(Chart(table, "line", "layer", ("v",), ("s",))).axes
    left, right = (bar[0, 0] for lines in collections_of(axes, LineCollection) for bar in lines.get_segments())
    assert 7.9 < left < 8 < right < 8.1


def violin_spans(sets):
    table = pa.table({"layer": [0] * 4 * len(sets), "s": list(sets) * 4, "v": np.arange(4 * len(sets))})
    (axes,) = draw(Chart(table, "violin", "layer", ("v",), ("s",))).axes
    return [tuple(body.get_extents().intervalx) for body in axes.collections[0].get_paths()]


def test_two_violins_are_halves_and_three_stand_apart():
    left, right = violin_spans("pq")
    assert left[0] < left[1] == 0 == right[0] < right[1]
    first, second, third = violin_spans("pqr")
    assert first[1] < second[0] < 0 < second[1] < third[0]


def test_words_on_a_map_do_not_cover_each_other():
    words = [f"word{index}" for index in range(8)]
    table = pa.table({"word": words, "x": [0, 9] + [5] * 6, "y": [0, 9] + [5] * 6})
    table = ResultSchema(coordinates=("x", "y")).attached_to(table)
    figure = draw(chart_of(table, ["y"], "x", [], None))
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert "dimension 1" in texts_of(figure)
    assert not len(axes.get_xticks())
    assert [text.get_text() for text in axes.texts] == words
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(axes.texts, 2))
    (crowded,) = draw(chart_of(pa.concat_tables([table] * 30), ["y"], "x", [], None)).axes
    assert (len(crowded.texts), sum(len(line.get_xdata()) for line in crowded.lines)) == (0, 240)


def test_heatmap_cells_sit_at_their_row_and_column():
    figure = draw(Chart(RETRIEVAL, "heatmap", "layer", ("p_at_1",), ("shift",)))
    (axes,) = figure.axes
    columns, rows = (dict(zip(axis.get_ticklocs(), names_of(axis), strict=True)) for axis in (axes.xaxis, axes.yaxis))
    cells = [(rows[text.get_position()[1]], columns[text.get_position()[0]], text.get_text()) for text in axes.texts]
    assert set(map(" ".join, cells)) == {"none 0 0.10", "none 1 0.30", "none 2 0.20", "mean 0 0.20", "mean 2 0.50"}
    assert "P@1" in legend_of(figure)


def test_values_of_both_signs_diverge_from_white_at_zero():
    table = pa.table({"k": range(4), "s": ["p"] * 4, "v": [-1, 0, 1, 4]})
    (axes,) = draw(Chart(table, "heatmap", "k", ("v",), ("s",))).axes
    light_blue, white, light_red, dark_red = (194, 221, 235), (247, 246, 246), (250, 204, 180), (103, 0, 31)
    drawn = axes.collections[0].get_facecolor()[:, :3] * 255
    np.testing.assert_allclose(drawn, [light_blue, white, light_red, dark_red], atol=3)


def test_an_alignment_has_a_panel_for_each_line_with_its_links_outlined(alignment):
    first, second = draw(alignment).axes
    assert (names_of(first.yaxis), names_of(first.xaxis)) == (["the", "cat", "the"], ["katten", "den"])
    assert (names_of(second.yaxis), names_of(second.xaxis)) == (["hi"], ["hei", "du"])
    assert [len(axes.collections[-1].get_paths()) for axes in (first, second)] == [2, 1]


def test_bars_keep_row_order_and_repeated_words():
    table = pa.table({"word": ["the", "og", "the"], "label": ["en", "no", "en"], "margin": [1, 2, 3]})
    (axes,) = draw(Chart(table, "bar", "word", ("margin",), ("label",))).axes
    assert [name for _, name in sorted(zip(-axes.get_yticks(), names_of(axes.yaxis), strict=True))] == [
        "the",
        "og",
        "the",
    ]
    bars = sorted((bar.get_extents() for bar in axes.collections[0].get_paths()), key=lambda bar: -bar.y0)
    assert [bar.width for bar in bars] == [1, 2, 3]


@pytest.mark.parametrize("kind", ["line", "violin", "scatter", "heatmap", "bar"])
def test_odd_text_constant_values_and_an_empty_panel_draw_quietly(kind):
    odd = ["$\\nope$", "_low", "日本\x1b"]
    table = pa.table({"word": odd, "$\\s$": odd, "$\\v$": [1.0, 1.0, float("inf")], "model": ["$\\m$", "b", "c"]})
    figure = draw(replace(chart_of(table, ["$\\v$"], "word", ["$\\s$"], kind), title="$\\t$"))
    figure.draw_without_rendering()
    assert len(figure.axes) == 3
    assert {"$\\t$", "model $\\m$", "model c"} <= set(texts_of(figure))
    assert kind == "heatmap" or legend_of(figure)[1:] == ["$\\nope$", "_low", "日本\\x1b"]


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf", ".html"])
def test_files_are_reproducible_and_leave_no_trace(tmp_path, suffix):
    settings = matplotlib.rcParams.copy()
    paths = [tmp_path / f"{name}{suffix}" for name in "ab"]
    for path in paths:
        save(Chart(RETRIEVAL, "line", "layer", ("p_at_1",), ("shift",)), path)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    assert sorted(tmp_path.iterdir()) == paths
    assert dict.items(matplotlib.rcParams) == dict.items(settings)
