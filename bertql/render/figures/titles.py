"""Column names and values as a reader of a figure sees them."""

import re

from bertql.common.text import printable
from bertql.render.figures.chart import Chart

MAX_LABEL_LENGTH = 40

_TITLES = {
    "token_offset": "offset",
    "mrr": "MRR",
    "aer": "AER",
    "auc": "AUC",
    "f1": "F1",
    "spearman": "Spearman",
    "pearson": "Pearson",
}
_PROJECTIONS = {"tsne": "t-SNE dimension", "pca": "PCA component", None: "dimension"}


def column_title(name: str) -> str:
    if precision := re.fullmatch(r"p_at_(\d+)", name):
        return f"P@{precision[1]}"
    return value_text(_TITLES.get(name) or name.replace("_", " ").strip() or name)


def value_text(value: object) -> str:
    if value is None:
        return "NULL"
    text = printable(f"{value:.7g}" if isinstance(value, float) else str(value))
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"


def pair_text(a: str, b: str) -> str:
    return f"within {a}" if a == b else f"{a} – {b}"


def number_text(value: float, largest: float) -> str:
    """A value with the decimals that suit the `largest` magnitude among its neighbours."""
    if 0 < largest < 0.01 or largest >= 1e6:
        return f"{value:.1e}"
    return f"{value:.{3 if largest < 0.1 else 2 if largest < 10 else 1 if largest < 100 else 0}f}"


def _map_axis(chart: Chart, number: int) -> str:
    return f"{_PROJECTIONS[chart.projection]} {number}"


def x_title(chart: Chart) -> str:
    return _map_axis(chart, 1) if chart.is_map else column_title(chart.x)


def y_title(chart: Chart) -> str:
    if chart.y_label is not None:
        return printable(chart.y_label)
    if chart.is_map:
        return _map_axis(chart, 2)
    if len(chart.ys) > 1 and all(y.startswith("p_at_") for y in chart.ys):
        return "precision at k"
    return value_text(", ".join(column_title(y) for y in chart.ys))
