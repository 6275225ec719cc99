"""A result as a notebook shows it."""

from collections.abc import Sequence
from html import escape

import pyarrow as pa
from rich.console import Console
from rich.style import Style
from rich.text import Text

from bertql.common.progress import said_in_this_cell
from bertql.common.text import printable
from bertql.render.tables.cells import SPAN_STYLE
from bertql.render.tables.layout import MAX_CELL_WIDTH, Column, excerpt_of
from bertql.render.tables.sentence import labelled_sentences

# Jupyter would typeset whatever stands between two dollar signs.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


def as_html(table: pa.Table, notes: Sequence[str]) -> str:
    excerpt, console = excerpt_of(table, None), Console()

    def row(tag: str, texts: list[Text], is_best: bool = False) -> str:
        cells = (_cell(tag, text, column, console) for text, column in zip(texts, excerpt.columns, strict=True))
        return ('<tr style="font-weight: bold">' if is_best else "<tr>") + "".join(cells) + "</tr>\n"

    head = row("th", [column.title for column in excerpt.columns])
    body = "".join(
        row("td", [column.cells[number] for column in excerpt.columns], is_best)
        for number, is_best in enumerate(excerpt.starred)
    )
    captions = [" · ".join(excerpt.caption)] if excerpt.caption else []
    if excerpt.cut_to:
        captions.append(f'{excerpt.cut_to} of {len(table):,} rows. For all, use .df() or add INTO "file.csv".')
    captions += [printable(note) for note in notes if note not in said_in_this_cell()]
    lines = [Text(caption, "dim") for caption in captions]
    lines += labelled_sentences(table, color=True)
    return (
        f'<div class="{_NO_MATHS}" style="overflow-x: auto">\n'
        f"<table>\n<thead>{head}</thead>\n<tbody>{body}</tbody>\n</table>\n"
        + "".join(f'<div style="white-space: pre-wrap">{_styled(line, console)}</div>\n' for line in lines)
        + "</div>"
    )


def _cell(tag: str, text: Text, column: Column, console: Console) -> str:
    text.truncate(MAX_CELL_WIDTH, overflow="ellipsis")
    return f'<{tag} style="text-align: {"right" if column.is_number else "left"}">{_styled(text, console)}</{tag}>'


def _styled(text: Text, console: Console) -> str:
    """All of a user's text passes through here. Dimming is by opacity, which suits light and dark themes alike."""
    parts = []
    for words, style, _ in Text.assemble(text).render(console):
        part = escape(words)
        if style == Style.parse(SPAN_STYLE):
            part = f"<mark>{part}</mark>"
        elif style and style.dim:
            part = f'<span style="opacity: 0.65">{part}</span>'
        elif style and style.color:
            part = f'<span style="color: {style.color.get_truecolor().hex}">{part}</span>'
        parts.append(part)
    return "".join(parts)
