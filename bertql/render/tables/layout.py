"""A result as tables for reading: which rows and columns show, and how they share the width."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from bertql.common.text import printable
from bertql.render.schema import ResultSchema
from bertql.render.tables.cells import around_span, cell
from bertql.render.values import is_numeric, rows_of

MAX_ROWS = 60
MAX_CELL_WIDTH = 600  # in a terminal or a notebook, where a whole document would scroll the table away
NARROWEST_TEXT = 24
WIDEST_CONTEXT = 120
GAP = 2
STAR = "★"
BEST_STYLE = "bold"

Row = tuple[Any, ...]


@dataclass
class Column:
    title: Text
    cells: list[Text]
    is_number: bool

    @property
    def width(self) -> int:
        return max(1, *(text.cell_len for text in (self.title, *self.cells)))

    @property
    def narrowest(self) -> int:
        return self.width if self.is_number else min(self.width, NARROWEST_TEXT)


@dataclass(frozen=True)
class Excerpt:
    """What shows of a result, in a terminal or in a notebook."""

    columns: list[Column]
    starred: list[bool]
    caption: list[str]
    cut_to: int | None  # the number of rows shown, if some are left out


def lay_out(table: pa.Table, width: int | None) -> Iterator[Table | Text]:
    """The table and its captions. Without a width, no cell is wrapped."""
    excerpt = excerpt_of(table, width)
    for index, block in enumerate(_blocks(excerpt.columns, width)):
        if index:
            yield Text()
        yield _table(block, excerpt.starred, width)
    yield from (Text(line, "dim") for line in _caption_lines(excerpt.caption, width))
    if excerpt.cut_to:
        yield Text(
            f'{excerpt.cut_to} of {len(table):,} rows. For all, add INTO "file.csv" or use the csv format.', "dim"
        )


def excerpt_of(table: pa.Table, width: int | None) -> Excerpt:
    schema = ResultSchema.of(table)
    constants, best = _constants(table, schema), best_rows(table)
    table = table.drop_columns(list(constants))
    numbers = _shown_rows(len(table), best)
    rows = [None if number is None else next(rows_of(table.slice(number, 1))) for number in numbers]
    starred = [number in best for number in numbers]
    shown = sum(number is not None for number in numbers)
    caption = [f"{name} {cell(value)}" for name, value in constants.items()]
    caption += [f"{STAR} best layer by {schema.headline}"] if best else []
    caption += [] if numbers else ["no rows"]
    columns = _columns(table.schema, schema.occurrence, rows, starred, width)
    return Excerpt(columns, starred, caption, shown if shown < len(table) else None)


def best_rows(table: pa.Table) -> set[int]:
    """The first row with the best score, among each group of rows that differ in their layer only."""
    schema = ResultSchema.of(table)
    if schema.headline not in (*schema.higher_is_better, *schema.lower_is_better) or "layer" not in schema.axes:
        return set()
    best = min if schema.headline in schema.lower_is_better else max
    keys = [name for name in (*schema.axes, *schema.keys) if name != "layer"]
    rivals: dict[Row, dict[int, float]] = {}
    layers: dict[Row, set[Any]] = {}
    for number, row in enumerate(rows_of(table.select(["layer", schema.headline, *keys]))):
        layer, score, key = row[0], row[1], row[2:]
        layers.setdefault(key, set()).add(layer)
        if score is not None and not math.isnan(score):
            rivals.setdefault(key, {})[number] = score
    return {best(scores, key=scores.__getitem__) for key, scores in rivals.items() if len(layers[key]) > 1}


def _caption_lines(parts: list[str], width: int | None) -> list[str]:
    """Broken between the parts, so that a name stays beside its value."""
    lines: list[str] = []
    for part in parts:
        if lines and (width is None or cell_len(f"{lines[-1]} · {part}") <= width):
            lines[-1] += f" · {part}"
        else:
            lines.append(part)
    return lines


def _constants(table: pa.Table, schema: ResultSchema) -> dict[str, Any]:
    """The sweep axes that hold one value. Contexts need the width, so beside them a first key such as the query too."""
    names = table.column_names
    subject = [key for key in schema.keys[:1] if names.count(key) == 1 and not is_numeric(table[key].type)]
    constants = {
        name: table[name][0].as_py()
        for name in ((*subject, *schema.axes) if schema.occurrence else schema.axes)
        if names.count(name) == 1 and not pa.types.is_nested(table[name].type) and len(pc.unique(table[name])) == 1
    }
    return constants if len(constants) < len(names) else {}


def _shown_rows(count: int, best: set[int]) -> list[int | None]:
    """The head, the tail and the best layers between them. None stands for the rows left out."""
    if count <= MAX_ROWS:
        return list(range(count))
    kept = {*range(MAX_ROWS // 2), *range(count - MAX_ROWS // 2, count), *(best if len(best) < MAX_ROWS else ())}
    numbers: list[int | None] = []
    for number in sorted(kept):
        numbers += [None, number] if number and number - 1 not in kept else [number]
    return numbers


def _columns(
    schema: pa.Schema, occurrence: Sequence[str], rows: Sequence[Row | None], starred: list[bool], width: int | None
) -> list[Column]:
    names = schema.names
    has_spans = (
        bool(occurrence)
        and all(names.count(name) == 1 for name in occurrence)
        and all(pa.types.is_integer(schema.field(name).type) for name in occurrence[1:])
    )
    columns: list[Column] = []
    context = None
    for index, field in enumerate(schema):
        if has_spans and field.name in occurrence[1:]:
            continue
        cells = [Text("⋮", "dim") if row is None else cell(row[index]) for row in rows]
        if field.name == "layer" and any(starred):
            cells = [
                Text.assemble((f"{STAR} " * star, "yellow"), text) for text, star in zip(cells, starred, strict=True)
            ]
        columns.append(Column(Text(printable(field.name)), cells, is_numeric(field.type) or field.name == "layer"))
        if has_spans and field.name == occurrence[0]:
            context = columns[-1]
    if context:
        free = WIDEST_CONTEXT if width is None else width - sum(c.width + GAP for c in columns if c is not context)
        for number, row in enumerate(rows):
            text, start, end = (row and row[names.index(name)] for name in occurrence)
            if isinstance(text, str) and isinstance(start, int) and isinstance(end, int):
                context.cells[number] = around_span(text, start, end, min(max(free, NARROWEST_TEXT), WIDEST_CONTEXT))
    if width is not None:
        for text in (text for column in columns for text in column.cells):
            text.truncate(MAX_CELL_WIDTH, overflow="ellipsis")
    return columns


def _blocks(columns: list[Column], width: int | None) -> list[list[Column]]:
    """Columns that do not fit side by side go on in a table below, so that no number is cut."""
    blocks: list[list[Column]] = []
    for column in columns:
        if not blocks or (width and sum(other.narrowest + GAP for other in blocks[-1]) + column.narrowest > width):
            blocks.append([])
        blocks[-1].append(column)
    return blocks


def _table(columns: list[Column], starred: list[bool], width: int | None) -> Table:
    widths = [column.width for column in columns]
    for _ in range(sum(widths) + GAP * (len(widths) - 1) - width if width else 0):
        shrinkable = [index for index, column in enumerate(columns) if widths[index] > column.narrowest]
        widths[max(shrinkable, key=widths.__getitem__, default=0)] -= 1
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, GAP - 1, 0, 0), border_style="dim")
    for column, cells in zip(columns, widths, strict=True):
        table.add_column(column.title, justify="right" if column.is_number else "left", width=cells, overflow="fold")
    for star, *row in zip(starred, *(column.cells for column in columns), strict=True):
        table.add_row(*row, style=BEST_STYLE if star else None)
    return table
