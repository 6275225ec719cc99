"""The result of DETECT "text" as a sentence, each word in its label's colour."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
from rich.text import Text

from bertql.common.text import printable
from bertql.render.figures.chart import SWEEP_COLUMNS
from bertql.render.figures.palette import COLORS

MAX_ROWS = 5000
_CLOSING_PUNCTUATION = frozenset(".,;:!?)…")


def is_labelled_sentence(table: pa.Table) -> bool:
    names = set(table.column_names)
    is_detection = {"position", "word", "label", "margin"} <= names and not names & {"predicted", "context_id"}
    return is_detection and 0 < len(table) <= MAX_ROWS


def labelled_sentences(table: pa.Table, color: bool) -> Iterator[Text]:
    """One line for each model and layer. Without colour, each run of words is followed by its label."""
    rows = table.to_pylist()
    sweeps = [name for name in SWEEP_COLUMNS if len({str(row.get(name)) for row in rows}) > 1]
    labels = sorted({str(row["label"]) for row in rows})
    styles = {label: "rgb({},{},{})".format(*COLORS[index % len(COLORS)]) for index, label in enumerate(labels)}
    sentences: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        sentences.setdefault("".join(f"{name} {row[name]}  " for name in sweeps), []).append(row)
    title_width = max(map(len, sentences))
    for title, words in sentences.items():
        sentence = _coloured(words, styles) if color else _tagged(words)
        yield Text.assemble((printable(title.ljust(title_width)), "dim"), sentence)
    if color:
        yield Text("   ").join(Text(f"■ {printable(label)}", style) for label, style in styles.items())


def _coloured(words: Sequence[Mapping[str, Any]], styles: Mapping[str, str]) -> Text:
    sentence = Text()
    for row in words:
        word = printable(str(row["word"]))
        sentence.append(" " if sentence and word not in _CLOSING_PUNCTUATION else "")
        sentence.append(word, styles[str(row["label"])])
    return sentence


def _tagged(words: Sequence[Mapping[str, Any]]) -> Text:
    runs = groupby(words, lambda row: row["label"])
    return Text(printable(" ".join(f"[{' '.join(str(row['word']) for row in run)}]{label}" for label, run in runs)))
