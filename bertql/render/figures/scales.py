"""plotnine scales, which give the numbers in a layer's data their looks and their names."""

from collections.abc import Callable, Sequence
from typing import Any

import plotnine as p9
from matplotlib.ticker import MaxNLocator

from bertql.render.figures.factors import Factor
from bertql.render.figures.palette import COLORS, hex_color
from bertql.render.figures.series import Grouping

PANEL_STRIDE = 1000  # panels with names of their own along an axis each use another stretch of it


def color_scale(scale: Callable[..., Any], grouping: Grouping) -> Any:
    values = {series.level: hex_color(COLORS[series.color]) for series in grouping.series}
    return level_scale(scale, grouping.colors, values, grouping)


def level_scale(scale: Callable[..., Any], factor: Factor, values: dict[int, Any], grouping: Grouping) -> Any:
    """Scales of one factor share a legend."""
    shown = {} if factor.varies or len(grouping.chart.ys) > 1 else {"guide": None}
    levels = sorted(values)
    return scale(values=values, limits=levels, labels=[factor.names[n] for n in levels], name=factor.title, **shown)


def x_scale(grouping: Grouping, **options: Any) -> Any:
    if grouping.chart.is_map:
        return p9.scale_x_continuous(breaks=False, **options)
    if (ticks := grouping.panels[0].ticks) is not None:
        return named_axis(p9.scale_x_continuous, [ticks], 1, **options)
    if grouping.has_integer_x:
        whole = MaxNLocator(nbins=14, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        options["breaks"] = lambda limits: whole.tick_values(*limits)
    return p9.scale_x_continuous(**options)


def round_breaks(limits: tuple[float, float]) -> Sequence[float]:
    return MaxNLocator(nbins=8, steps=[1, 2, 5, 10]).tick_values(*limits)


def named_axis(scale: Callable[..., Any], panels: Sequence[Sequence[str]], direction: int, **options: Any) -> Any:
    names = {
        direction * (PANEL_STRIDE * number + place): name
        for number, ticks in enumerate(panels)
        for place, name in enumerate(ticks)
    }
    return scale(breaks=list(names), labels=list(names.values()), minor_breaks=False, **options)
