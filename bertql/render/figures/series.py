"""Lines, scatters, violins and bars as panels of styled series. Every back end draws from these, so they agree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bertql.render.figures.chart import Chart
from bertql.render.figures.factors import Factor, Floats, Indices

STAR, TROUGH = "★", "▼"
DODGE = 0.08  # between the error bars of series that share a place


@dataclass(frozen=True)
class Series:
    """The points of one panel that look alike."""

    name: str
    level: int  # of the figure's `colors`
    pattern_level: int  # of its `patterns`
    color: int  # an index into the palette
    pattern: int  # an index into a back end's line styles or markers
    rows: Indices  # in the chart's table
    x: Floats  # a number, or an index into the ticks
    y: Floats  # NaN is a gap
    low: Floats  # NaN where there is no interval
    high: Floats
    labels: tuple[str, ...] = ()
    marks: tuple[tuple[str, str, int], ...] = ()  # a symbol, what it means, and the index of its point

    @property
    def has_interval(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.low)


@dataclass(frozen=True)
class Panel:
    title: str
    series: tuple[Series, ...]
    ticks: tuple[str, ...] | None  # the names of x = 0, 1, ...; None when x is a number

    def samples(self) -> list[tuple[int, Series, Floats]]:
        """A violin panel's distributions, from left to right: the place, the series and its values there."""
        samples = [
            (place, series, series.y[(series.x == place) & ~np.isnan(series.y)])
            for place in range(len(self.ticks or ()))
            for series in self.series
        ]
        return [sample for sample in samples if sample[2].size]


@dataclass(frozen=True)
class Grouping:
    """`colors` tells series apart, and `patterns` does so by line style or marker shape."""

    chart: Chart
    panels: tuple[Panel, ...]
    colors: Factor
    patterns: Factor
    joins_points: bool = True  # of a line

    @property
    def series(self) -> list[Series]:
        return [series for panel in self.panels for series in panel.series]

    @cached_property
    def y_range(self) -> tuple[float, float]:
        values = np.concatenate([column for series in self.series for column in (series.y, series.low, series.high)])
        return float(np.nanmin(values)), float(np.nanmax(values))

    @property
    def has_zero_line(self) -> bool:
        return self.y_range[0] < 0 < self.y_range[1] and not self.chart.is_map

    @cached_property
    def has_integer_x(self) -> bool:
        return all(np.array_equal(series.x, series.x.round()) for series in self.series)

    @property
    def marks(self) -> list[tuple[str, str]]:
        """The symbols on single points, and what they mean."""
        return sorted({(symbol, meaning) for series in self.series for symbol, meaning, _ in series.marks})[::-1]

    def in_band(self, series: Series) -> NDArray[np.bool_]:
        """A band joins the intervals of neighbours along a line of numbers. Any other interval is an error bar."""
        known = np.pad(series.has_interval, 1)
        return known[1:-1] & (known[:-2] | known[2:]) & (self.chart.kind == "line" and self.panels[0].ticks is None)

    def bands(self, series: Series) -> list[Indices]:
        """The points of each unbroken band."""
        members = np.flatnonzero(self.in_band(series))
        return np.split(members, np.flatnonzero(np.diff(members) > 1) + 1) if members.size else []

    def dodge(self, series: Series) -> float:
        """How far along x to move a line, so that its error bars do not hide those of the others."""
        return self._dodges.get((series.level, series.pattern_level), 0.0)

    @cached_property
    def _dodges(self) -> dict[tuple[int, int], float]:
        has_error_bars = any(series.has_interval.any() for series in self.series) and not any(
            self.in_band(series).any() for series in self.series
        )
        if not (self.chart.kind == "line" and has_error_bars and self.has_integer_x):
            return {}
        styles = sorted({(series.level, series.pattern_level) for series in self.series})
        step = min(DODGE, 0.8 / len(styles))
        return {style: step * (number - (len(styles) - 1) / 2) for number, style in enumerate(styles)}
