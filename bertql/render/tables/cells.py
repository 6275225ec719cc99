"""One value, made short and safe for reading."""

import math
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from bertql.common.text import printable
from bertql.render.values import exact_text

MAX_LIST_NUMBERS = 8
SHOWN_LIST_NUMBERS = 3
SPAN_STYLE = "bold cyan"


def cell(value: Any) -> Text:
    return Text("NULL", "dim") if value is None else Text(printable(_readable(value)))


def around_span(context: str, start: int, end: int, width: int) -> Text:
    """The context cut to `width`. Its span is in brackets, as in a query, so that it also shows without colour."""
    before, span, after = printable(context[:start]), f"[{printable(context[start:end])}]", printable(context[end:])
    free = max(width - cell_len(span), 2)
    before = _first_words(before[::-1], max(free // 2, free - cell_len(after)))[::-1]
    return Text.assemble(before, (span, SPAN_STYLE), _first_words(after, free - cell_len(before)))


def _first_words(text: str, width: int) -> str:
    if cell_len(text) <= width:
        return text
    cut = set_cell_size(text, width - 1)
    return (cut.rpartition(" ")[0] or cut) + "…"


def _readable(value: Any) -> str:
    if isinstance(value, float):
        is_plain = value == 0 or not math.isfinite(value) or 0.001 <= abs(value) < 1e12
        return f"{value:.4f}" if is_plain else f"{value:.2e}"
    if isinstance(value, list) and value and all(isinstance(item, float) for item in value):
        if len(value) > MAX_LIST_NUMBERS:
            return f"[{', '.join(map(_readable, value[:SHOWN_LIST_NUMBERS]))}, … {len(value):,} numbers]"
        return f"[{', '.join(map(_readable, value))}]"
    return exact_text(value)
