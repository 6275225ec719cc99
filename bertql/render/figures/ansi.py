"""Coloured text for the terminal."""

from collections.abc import Iterable
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from bertql.render.figures.palette import COLORS, Rgb, is_dark

RESET = "\x1b[0m"
USE_A_FILE = 'Write it to a file: PLOT "figure.png" after a query, or INTO "figure.png" after PLOT.'


@dataclass(frozen=True)
class Painter:
    """Paints text, or leaves it without any escape code when `color` is off."""

    color: bool

    def series(self, text: str, color: int) -> str:
        return "\x1b[38;2;{};{};{}m".format(*COLORS[color]) + text + RESET if self.color else text

    def on(self, text: str, background: Rgb) -> str:
        pen = 97 if is_dark(background) else 30
        return "\x1b[{};48;2;{};{};{}m".format(pen, *background) + text + RESET if self.color else text


def clipped(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def widest(texts: Iterable[str], most: int) -> int:
    return min(max(map(cell_len, texts)), most)


def right_aligned(text: str, width: int) -> str:
    text = clipped(text, width)
    return " " * (width - cell_len(text)) + text
