import subprocess
import sys
from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest

from bertql.common.errors import BertqlError
from bertql.render.figures.chart import Chart, chart_of, check_image_path
from bertql.render.figures.factors import MAX_PANELS
from bertql.render.figures.grouping import MAX_BARS, MAX_COLORS, MAX_LINE_STYLES, MAX_MARKERS, group
from bertql.render.figures.heatmaps import heatmap_of
from bertql.render.figures.palette import colors_for
from bertql.render.schema import ResultSchema

SCORES = pa.table({"layer": [0, 1], "word": ["a", "b"], "p_at_1": [0.1, 0.2], "mean": [0.3, 0.4], "v": [[1], [2]]})
SCORES = ResultSchema(axes=("layer",), higher_is_better=("p_at_1",)).attached_to(SCORES)


def test_describing_a_chart_loads_no_plotting_library():
    code = "import sys, bertql.render.figures.chart; assert not {'matplotlib', 'plotext', 'plotly'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_names_ignore_case_and_only_scores_over_layers_are_starred():
    assert chart_of(SCORES, ["P_AT_1"], "Layer", [], None) == Chart(SCORES, "line", "layer", ("p_at_1",), star=True)
    assert not chart_of(SCORES, ["mean"], "layer", [], None).star
    assert not chart_of(SCORES.replace_schema_metadata(), ["p_at_1"], "layer", [], None).star


def test_the_kind_follows_the_data():
    assert chart_of(SCORES, ["mean"], "word", [], None).kind == "bar"
    assert chart_of(pa.concat_tables([SCORES] * 9), ["mean"], "layer", [], None).kind == "violin"
    swept = pa.table({"k": [1] * 9, "layer": range(9), "mean": range(9)})
    assert chart_of(swept, ["mean"], "k", [], None).kind == "line"
    assert chart_of(SCORES, ["mean"], "p_at_1", [], "scatter").labels == "word"


@pytest.mark.parametrize(
    ("table", "ys", "x", "kind", "said"),
    [
        (SCORES, ["maen"], "layer", None, "Did you mean mean"),
        (SCORES, ["word"], "layer", None, "not numeric"),
        (SCORES, ["mean"], "v", None, "holds lists"),
        (SCORES, ["mean", "mean"], "layer", None, "twice"),
        (SCORES, ["mean"], "layer", "heatmap", "two after BY"),
        (SCORES.slice(0, 0), ["mean"], "layer", None, "no rows"),
        (SCORES.append_column("mean", SCORES["mean"]), ["mean"], "layer", None, "several columns named mean"),
        (pa.table({"k": [1], "mean": [-1e300]}), ["mean"], "k", None, "logarithm"),
        (pa.table({"k": [1], "mean": [None]}), ["mean"], "k", None, "nothing to plot"),
        (pa.concat_tables([SCORES] * 2), ["mean"], "layer", "line", "several rows for layer 0\n.*aggregate in SQL"),
    ],
)
def test_a_bad_plot_says_why(table, ys, x, kind, said):
    with pytest.raises(BertqlError, match=said):
        group(chart_of(table, ys, x, [], kind))


@pytest.mark.parametrize(
    ("column", "most", "kind", "series"),
    [
        ("layer", MAX_PANELS, "line", ()),
        ("s", MAX_COLORS, "line", ("s",)),
        ("s", MAX_LINE_STYLES, "line", ("half", "s")),
        ("s", MAX_MARKERS, "scatter", ("half", "s")),
        ("s", MAX_BARS, "bar", ()),
    ],
)
def test_limits_are_exact_and_name_a_remedy(column, most, kind, series):
    rows = range(most + 1)
    table = pa.table({column: rows, "half": [row % 2 for row in rows], "k": rows, "v": rows})
    group(Chart(table.slice(1), kind, "k", ("v",), series))
    with pytest.raises(BertqlError, match=f"the most is {most}\n.*WHERE"):
        group(Chart(table, kind, "k", ("v",), series))


def test_x_and_y_make_a_scatter_and_only_declared_coordinates_a_map():
    table = pa.table({"x": [1, 2], "y": [3, 4], "u": [5, 6], "v": [7, 8]})
    own = chart_of(table, ["y"], "x", [], None)
    assert (own.kind, own.is_map) == ("scatter", False)
    projected = chart_of(ResultSchema(coordinates=("u", "v")).attached_to(table), ["v"], "u", [], None)
    assert (projected.kind, projected.is_map) == ("scatter", True)


def test_only_a_declared_pair_of_columns_names_a_pair_of_sets():
    table = pa.table({"k": [8, 8], "a": ["en", "en"], "b": ["no", "en"], "mean": [0.1, 0.2]})
    chart = Chart(table, "line", "k", ("mean",), ("a", "b"))
    assert group(chart).colors.names == ("no", "en")
    paired = replace(chart, table=ResultSchema(set_pair=("a", "b")).attached_to(table))
    assert group(paired).colors.names == ("en – no", "within en")


def test_the_star_of_an_error_rate_is_at_its_lowest():
    table = pa.table({"layer": [0, 1, 2], "aer": [0.5, 0.2, 0.9], "f1": [0.1, 0.2, 0.3]})
    table = ResultSchema(lower_is_better=("aer",), higher_is_better=("f1",)).attached_to(table)
    assert group(chart_of(table, ["aer"], "layer", [], None)).series[0].marks == (("★", "lowest", 1),)
    both = group(chart_of(table, ["aer", "f1"], "layer", [], None))
    assert [series.marks for series in both.series] == [(("★", "best", 1),), (("★", "best", 2),)]


BOUNDED = pa.table(
    {"layer": [1, 0], "score": [0.5, 0.3], "other": [0.9, 0.8], "low": [0.4, 0.2], "high": [0.6, 0.4]}
    | {"gain": [0.0, 0.1], "gain_low": [-0.1, None], "gain_high": [0.1, 0.2]}
)


@pytest.mark.parametrize(
    ("headline", "ys", "lows"),
    [
        (None, ["score"], [[0.2, 0.4]]),
        (None, ["other"], [[]]),
        (None, ["low"], [[]]),
        (None, ["score", "other"], [[], []]),
        ("score", ["other", "score"], [[], [0.2, 0.4]]),
        ("other", ["score"], [[]]),
        ("score", ["gain"], [[-0.1]]),
    ],
)
def test_an_interval_belongs_to_the_column_that_it_bounds(headline, ys, lows):
    grouping = group(chart_of(ResultSchema(headline=headline).attached_to(BOUNDED), ys, "layer", [], None))
    assert [series.low[series.has_interval].tolist() for series in grouping.series] == lows


def test_a_series_keeps_its_look_in_any_order_of_rows_and_in_other_company():
    def looks(shifts, metrics=("cosine", "csls")):
        rows = [{"layer": 0, "shift": shift, "metric": metric, "v": 1} for shift in shifts for metric in metrics]
        grouping = group(Chart(pa.Table.from_pylist(rows), "line", "layer", ("v",), ("shift", "metric")))
        return {series.name: (series.color, series.pattern) for series in grouping.series}

    shifts = ["none", "mean", "center", "procrustes"]
    assert looks(shifts) == looks(shifts[::-1], ("csls", "cosine"))
    assert looks(shifts[2:]).items() <= looks(shifts).items()
    assert looks(["mean"], ["csls"])[""][0] == looks(shifts)["mean, csls"][0]


def test_names_that_prefer_one_colour_still_differ_whatever_their_order():
    assert len({frozenset(zip(names, colors_for(names), strict=True)) for names in permutations(["0", "6", "12"])}) == 1
    assert sorted(colors_for([f"set {number}" for number in range(MAX_COLORS)])) == list(range(MAX_COLORS))


def test_a_grid_of_layers_is_sorted_on_both_axes_and_refuses_a_repeated_cell():
    table = pa.table({"layer": [10, 2, 10], "layer_b": [10, 10, 2], "value": [1.0, 0.2, 0.3]})
    chart = Chart(table, "heatmap", "layer_b", ("value",), ("layer",))
    (matrix,) = heatmap_of(chart).panels
    assert matrix.row_names == matrix.column_names == ("2", "10")
    np.testing.assert_array_equal(matrix.values, [[np.nan, 0.2], [0.3, 1]])
    with pytest.raises(BertqlError, match="several rows for layer_b 10 in the row 2"):
        heatmap_of(replace(chart, table=table.take([0, 1, 1])))


def test_a_confusion_matrix_has_its_right_answers_on_the_diagonal():
    table = pa.table({"label": list("NNV"), "predicted": list("ANV"), "n": [1, 3, 1200], "share": [0.25, 0.75, 1]})
    (matrix,) = heatmap_of(Chart(table, "heatmap", "predicted", ("share",), ("label",), "n", square=True)).panels
    assert matrix.row_names == matrix.column_names == ("N", "V", "A")
    assert matrix.texts.tolist() == [["3", "", "1"], ["", "1200", ""], ["", "", ""]]


def test_an_alignment_has_each_lines_own_words_in_sentence_order(alignment):
    first, second = heatmap_of(alignment).panels
    assert (first.title, first.row_names, first.column_names) == ("line 0", ("the", "cat", "the"), ("katten", "den"))
    assert (second.row_names, second.column_names) == (("hi",), ("hei", "du"))
    assert np.argwhere(first.outlined).tolist() == [[0, 0], [1, 1]]


@pytest.mark.parametrize(
    ("path", "said"), [("a.jpg", "or .html"), ("memory://a.png", "not a local path"), ("file/a.html", "not a writable")]
)
def test_a_bad_path_for_a_figure(tmp_path, monkeypatch, path, said):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(BertqlError, match=said):
        check_image_path(path)


@pytest.mark.parametrize(("layers", "is_line"), [([4, 12], False), ([0, 6, 12], False), ([0, 4, 8, 12], True)])
def test_a_few_distant_layers_get_error_bars_and_no_line(layers, is_line):
    ones = [1.0] * len(layers)
    table = pa.table({"layer": layers, "value": ones, "low": [0.0] * len(layers), "high": ones})
    grouping = group(chart_of(table, ["value"], "layer", [], None))
    assert grouping.joins_points == bool(grouping.bands(grouping.series[0])) == is_line
    assert grouping.series[0].has_interval.all()


def test_the_headline_is_starred_beside_other_columns():
    table = pa.table({"layer": [0, 1], "accuracy": [0.2, 0.9], "majority": [0.5, 0.5]})
    table = ResultSchema(higher_is_better=("accuracy",), headline="accuracy").attached_to(table)
    grouping = group(Chart(table, "line", "layer", ("accuracy", "majority")))
    assert [[place for _, _, place in series.marks] for series in grouping.series] == [[1], []]
