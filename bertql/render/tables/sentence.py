"""A result whose rows are the labelled words of one text, as that text with each word in its label's colour."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import pyarrow as pa
from rich.text import Text

from bertql.common.text import printable
from bertql.render.figures.palette import COLORS, colors_for, hex_color
from bertql.render.schema import ResultSchema
from bertql.render.values import rows_of

MAX_ROWS = 5000
_CLOSING_PUNCTUATION = frozenset(".,;:!?)…")

LabelledWords = Sequence[tuple[str, str]]


def labelled_sentences(table: pa.Table, color: bool) -> Iterator[Text]:
    """One line for each model and layer, if the result is of this kind. Without colour, labels follow their words."""
    schema = ResultSchema.of(table)
    names = [*schema.labelled_text, *schema.axes]
    if not (schema.labelled_text and 0 < len(table) <= MAX_ROWS) or max(map(table.column_names.count, names)) > 1:
        return
    rows = [[printable(str(value)) for value in row] for row in rows_of(table.select(names))]
    swept = [index for index in range(2, len(names)) if len({row[index] for row in rows}) > 1]
    labels = sorted({row[1] for row in rows})
    styles = {label: hex_color(COLORS[index]) for label, index in zip(labels, colors_for(labels), strict=True)}
    sentences: dict[str, list[tuple[str, str]]] = {}
    for row in rows:
        sentences.setdefault("".join(f"{names[index]} {row[index]}  " for index in swept), []).append((row[0], row[1]))
    title_width = max(map(len, sentences))
    for title, words in sentences.items():
        yield Text.assemble((title.ljust(title_width), "dim"), _coloured(words, styles) if color else _tagged(words))
    if color:
        yield Text("   ").join(Text(f"■ {label}", style) for label, style in styles.items())


def _coloured(words: LabelledWords, styles: Mapping[str, str]) -> Text:
    sentence = Text()
    for word, label in words:
        sentence.append(" " if sentence and word not in _CLOSING_PUNCTUATION else "")
        sentence.append(word, styles[label])
    return sentence


def _tagged(words: LabelledWords) -> Text:
    runs = groupby(words, lambda pair: pair[1])
    return Text(" ".join(f"[{' '.join(word for word, _ in run)}]{label}" for label, run in runs))
