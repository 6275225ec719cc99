"""Results and charts for people to read."""

import io
import sys
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, TextIO

import pyarrow as pa
from rich.console import Console, RenderableType
from rich.text import Text

from bertql.render.figures.chart import Chart
from bertql.render.tables.layout import lay_out
from bertql.render.tables.sentence import labelled_sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SCREEN_DPI = 100
UNLIMITED_WIDTH = 1_000_000_000
CHART_WIDTH = 100  # where there is no terminal to ask


def show(renderables: Iterable[RenderableType], stream: TextIO) -> None:
    """Print with colour and wrapping on a terminal, and with neither elsewhere."""
    console = _console(stream)
    # Captured, because rich pads lines with spaces and exits the program when a pipe closes.
    with console.capture() as capture:
        for renderable in renderables:
            console.print(renderable)
    stream.writelines(line.rstrip(" ") + "\n" for line in capture.get().splitlines())
    stream.flush()


def show_result(table: pa.Table, stream: TextIO) -> None:
    console = _console(stream)
    parts = list(lay_out(table, console.width if stream.isatty() else None))
    if sentences := list(labelled_sentences(table, _has_color(console))):
        parts += [Text(), *sentences]
    show(parts, stream)


def as_text(table: pa.Table) -> str:
    stream = io.StringIO()
    show_result(table, stream)
    return stream.getvalue().rstrip("\n")


def show_chart(chart: Chart, stream: TextIO | None = None) -> None:
    """Draw on the stream. Without one, draw on standard output, or in a notebook as an image."""
    if stream is None and Console().is_jupyter:
        from IPython.display import display

        display(inline_figure(chart))
        return
    from bertql.render.figures.terminal import render

    stream = stream or sys.stdout
    console = _console(stream)
    width = console.width if stream.isatty() else CHART_WIDTH
    print(render(chart, width, _has_color(console)), file=stream, flush=True)


def inline_figure(chart: Chart) -> Figure:
    """A notebook shows a plain Figure only once pyplot has been used, and this one always."""
    from bertql.render.figures.image import draw

    figure = draw(chart)
    figure._repr_png_ = partial(_as_png, figure)  # type: ignore[attr-defined]
    return figure


def _as_png(figure: Figure) -> tuple[bytes, dict[str, int]]:
    """The image, and the width in pixels to show it at."""
    from bertql.render.figures.image import DPI

    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=DPI)
    return png.getvalue(), {"width": round(figure.get_figwidth() * SCREEN_DPI)}


def _console(stream: TextIO) -> Console:
    is_terminal = stream.isatty()
    return Console(
        file=stream,
        width=None if is_terminal else UNLIMITED_WIDTH,
        force_terminal=is_terminal,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )


def _has_color(console: Console) -> bool:
    return console.color_system is not None and not console.no_color
