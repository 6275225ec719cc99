"""Charts as matplotlib figures and as files."""

from pathlib import Path
from typing import TYPE_CHECKING

from bertql.render.figures.chart import Chart, check_image_path
from bertql.render.targets import writing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 200
# Without a date, the same chart gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def draw(chart: Chart) -> Figure:
    from bertql.render.figures.plots import figure_of

    return figure_of(chart)


def save(chart: Chart, path: Path) -> None:
    check_image_path(str(path))
    (_save_page if path.suffix.lower() == ".html" else _save_image)(chart, path)


def _save_page(chart: Chart, path: Path) -> None:
    from bertql.render.figures.page import page_of

    page = page_of(chart)
    with writing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _save_image(chart: Chart, path: Path) -> None:
    import matplotlib

    figure, suffix = draw(chart), path.suffix.lower()
    # The salt is random by default, and publishers refuse the default font type.
    with matplotlib.rc_context({"svg.hashsalt": "bertql", "pdf.fonttype": 42}), writing(path) as draft:
        figure.savefig(draft, format=suffix[1:], dpi=DPI, metadata=_METADATA[suffix])
