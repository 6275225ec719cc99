import subprocess
import sys

import pyarrow as pa
import pytest

from bertql.common.errors import BertqlError
from bertql.render.figures.chart import Chart, chart_of
from bertql.render.figures.grouping import MAX_BARS, MAX_COLORS, MAX_LINE_STYLES, MAX_MARKERS, MAX_PANELS, group

SCORES = pa.table({"layer": [0, 1], "word": ["a", "b"], "p_at_1": [0.1, 0.2], "mean": [0.3, 0.4], "v": [[1], [2]]})


def test_describing_a_chart_loads_no_plotting_library():
    code = "import sys, bertql.render.figures.chart; assert not {'matplotlib', 'plotext'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_names_ignore_case_and_only_scores_over_layers_are_starred():
    assert chart_of(SCORES, ["P_AT_1"], "Layer", [], None) == Chart(SCORES, "line", "layer", ("p_at_1",), star=True)
    assert not chart_of(SCORES, ["mean"], "layer", [], None).star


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
