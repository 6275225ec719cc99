"""Gold word alignments: for each line of a parallel text, a line of sure `i-j` and possible `ipj` links."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Self

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import counted, listed, normalize
from bertql.readers.lines import file_lines
from bertql.readers.paths import SourceFile

_FIELD = re.compile(r'[^\s,;"]+')  # a spreadsheet may have put commas or quotes around the links
_LINK = re.compile(r"([0-9]{1,7})([-–pP?])([0-9]{1,7})")
_SURE_MARKS = "-–"
_LINES_TO_SHOW_THE_COUNT = 10  # among so many, some link joins a line's first token


@dataclass(frozen=True)
class GoldLinks:
    """A link at each index of the arrays, in reading order. `line` counts from 0."""

    origin: str
    unit: str  # what the user calls a line of the source
    length: int  # in lines, empty ones included
    line: np.ndarray
    source: np.ndarray
    target: np.ndarray
    is_sure: np.ndarray

    @property
    def linked_lines(self) -> int:
        is_next_line = self.line[1:] != self.line[:-1]
        return len(self.line) and 1 + int(is_next_line.sum())

    def where(self, kept: np.ndarray | slice) -> Self:
        if isinstance(kept, np.ndarray) and kept.all():
            return self
        return replace(
            self, line=self.line[kept], source=self.source[kept], target=self.target[kept], is_sure=self.is_sure[kept]
        )

    def among(self, lines: np.ndarray) -> Self:
        is_wanted = np.isin(np.arange(self.length), lines)
        return self.where(is_wanted[self.line])

    def between(self, first_line: int, last_line: int) -> Self:
        return self.where(slice(*self.line.searchsorted(np.array([first_line, last_line + 1], self.line.dtype))))

    def counted_from_zero(self, first: int | None, source_lengths: np.ndarray, target_lengths: np.ndarray) -> Self:
        """Refuses links that do not fit. `first` is the stated first position, and the lengths are given by line."""
        lengths = source_lengths[self.line], target_lengths[self.line]

        def misfits(start: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
            is_low = (self.source < start) | (self.target < start)
            return is_low | (self.source >= sources + start) | (self.target >= targets + start)

        start = first or 0
        if (is_outside := misfits(start, *lengths)).any():
            other = f"count from {1 - start}: {'leave FROM 1 out' if start else 'write FROM 1 after them'}"
            if not misfits(1 - start, *lengths).any():
                hint = f"All the links fit if they {other}."
            elif not misfits(start, *reversed(lengths)).any():
                hint = "All the links fit the other way round: swap the two sets."
            elif not misfits(1 - start, *reversed(lengths)).any():
                hint = f"All the links fit if you swap the two sets, and they {other}."
            else:
                hint = "Build from the very lines and tokens that the links were made on. Leave out links to no word."
            link = int(is_outside.argmax())
            written = f"{self.source[link]}{'-' if self.is_sure[link] else 'p'}{self.target[link]}"
            tokens = f"{lengths[0][link]} and {counted(int(lengths[1][link]), 'token')}"
            place = f"{self.origin}, {self.unit} {self.line[link] + 1}"
            raise BertqlError(f"{place}: the link {written} does not fit {tokens}, counted from {start}", hint)
        is_ambiguous = first is None and self.source.all() and self.target.all()
        if is_ambiguous and self.linked_lines >= _LINES_TO_SHOW_THE_COUNT:
            hint = "Say where they count from: write FROM 1 or FROM 0 after them."
            raise BertqlError(f"no link of {self.origin} has the position 0, so they may count from 1", hint)
        return replace(self, source=self.source - start, target=self.target - start)


def read_gold(files: Sequence[SourceFile]) -> GoldLinks:
    """The lines of several files run on, as those of a corpus do."""

    def lines() -> Iterator[tuple[str, str]]:
        for file in files:
            for number, parts in groupby(file_lines(file), itemgetter(0)):
                yield f"{file.name}, line {number}", "".join(map(itemgetter(1), parts))

    return _parsed(lines(), files[0].name + " and the files after it" * (len(files) > 1), "line")


def gold_from_table(table: pa.Table, origin: str) -> GoldLinks:
    """A row is a line, and NULL an empty one."""
    names = [name.lower() for name in table.column_names]
    if len(names) != 1 and "links" not in names:
        hint = "SELECT the column that holds them, or name it links."
        raise BertqlError(f"cannot tell which of {listed(table.column_names)} holds the gold links", hint)
    cells = (
        cell for chunk in table[names.index("links") if len(names) > 1 else 0].chunks for cell in chunk.to_pylist()
    )
    texts = (
        " ".join(map(str, cell)) if isinstance(cell, list) else "" if cell is None else str(cell) for cell in cells
    )
    return _parsed(((f"{origin}, row {number}", text) for number, text in enumerate(texts, 1)), origin, "row")


def _parsed(lines: Iterable[tuple[str, str]], origin: str, unit: str) -> GoldLinks:
    counts, positions, is_sure = array("i"), array("i"), array("b")
    for place, text in lines:
        links: dict[tuple[int, int], bool] = {}
        for field in _FIELD.findall(normalize(text)):
            if not (link := _LINK.fullmatch(field)):
                hint = (
                    f"A {unit} holds only the links of one pair of sentences: 0-1 for a sure one, 0p1 for a possible."
                )
                raise BertqlError(f'{place}: "{field[:40]}" is not a link', hint)
            pair = int(link[1]), int(link[3])
            links[pair] = links.get(pair) or link[2] in _SURE_MARKS
        counts.append(len(links))
        for pair in sorted(links):
            positions.extend(pair)
            is_sure.append(links[pair])
    if not is_sure:
        raise BertqlError(f"{origin} holds no link", f"Write a {unit} such as 0-0 1-2 2p1 for each pair of sentences.")
    line, pairs = np.arange(len(counts), dtype=np.int32).repeat(counts), np.frombuffer(positions, np.int32)
    return GoldLinks(origin, unit, len(counts), line, pairs[0::2], pairs[1::2], np.frombuffer(is_sure, bool))
