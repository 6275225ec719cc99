"""Dictionaries and similarity files: two words, then the first numeric column."""

import math
import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.readers.headers import NO_VALUE, Row
from bertql.readers.paths import SourceFile
from bertql.readers.rows import Sheet, read_sheet, sheet_from_table

Pair = tuple[str, str, float | None]

_SCHEMA = pa.schema({"source": pa.string(), "target": pa.string(), "score": pa.float64()})
# Headings, grouped by meaning. A real pair means one thing twice ("source kilde"); a header names two things.
_HEADINGS = """source/src/kilde target/tgt/trg/mål word/term/ord translation/oversettelse english/engelsk/en/eng
    norwegian/norsk/bokmål/no/nb/nob nynorsk/nn swedish/svensk/svenska/sv danish/dansk/da german/tysk/deutsch/de
    french/fransk/français/fr spanish/spansk/español/es italian/italiensk/italiano russian/russisk/ru chinese/zh
    arabic/ar czech/cs dutch/nederlands/nl finnish/finsk/suomi/fi greek hebrew hindi hungarian/hu icelandic/islandsk
    japanese/ja korean/ko polish/polsk/pl portuguese/pt turkish/tr ukrainian/uk vietnamese"""
_MEANING = {heading: group for group in _HEADINGS.split() for heading in group.split("/")}
_QUALIFIER = re.compile(r"^(word|term|lang|language)_|[ _](word|term|lang|language|form|lemma)s?$")
_NUMBERED_HEADING = re.compile(
    r"(word|w|term|ord|lang|language|l|col|column|v|item|token|lemma)[ _]?[12]|(word|item|col|column)[ _]?[ab]"
)
_ENOUGH_TO_STAND_OUT = 10  # among fewer lines, a single one with capitals is most likely a name
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_pairs(files: Sequence[SourceFile]) -> pa.Table:
    """`source`, `target` and `score` (null where there is none), without exact repeats, in file order."""
    return _table(pair for file in files for pair in _pairs(read_sheet(file, 2, _is_header)))


def pairs_from_table(table: pa.Table) -> pa.Table:
    """The columns named source, target and score, or else the first two of text and the first numeric one after."""
    return _table(_pairs(sheet_from_table(table)))


def _table(pairs: Iterable[Pair]) -> pa.Table:
    distinct = dict.fromkeys(pairs)
    return pa.table([[pair[column] for pair in distinct] for column in range(3)], schema=_SCHEMA)


def _is_header(row: Row) -> bool:
    names = [cell.lstrip("# ").lower() for cell in row]
    meanings = {_MEANING.get(_QUALIFIER.sub("", name)) for name in names} - {None}
    return len(meanings | set(filter(_NUMBERED_HEADING.fullmatch, names))) > 1


def _pairs(sheet: Sheet) -> Iterable[Pair]:
    source, target, score = (sheet.named(name) for name in _SCHEMA.names)
    if source is None or target is None:  # a lone "source" may well say where the pair came from
        text = [column for column in sheet.text if column != score]
        if len(text) < 2:
            hint = "A pair is two words, then maybe a score. If the words are numbers, name them source and target."
            raise BertqlError(f"{sheet.origin} does not have two columns of words", hint)
        source, target = text[:2]
        if sheet.names and all(_NUMBERED_HEADING.fullmatch(sheet.names[column]) for column in text[:2]):
            source, target = sorted(text[:2], key=lambda column: sheet.names[column][-1])
    if score is None:
        score = next((column for column in sheet.numeric if column > max(source, target)), None)
    if score is None and sheet.unit == "line" and not sheet.names:
        _refuse_doubtful_top(sheet, sheet.columns[source][0], sheet.columns[target][0])
    if score is not None and sheet.separator == "," and not sheet.names:
        _refuse_split_scores(sheet, sheet.columns[score:])
    scores = [None] * len(sheet.numbers) if score is None else _scores(sheet, sheet.columns[score])
    return zip(sheet.filled(source, "first word"), sheet.filled(target, "second word"), scores, strict=True)


def _refuse_doubtful_top(sheet: Sheet, first: str, second: str) -> None:
    """Front and Back are a header, Norway and Norge a pair. A wrong guess would go unnoticed, so the user must say."""
    lines = sheet.numbers
    set_off = len(lines) > 2 and lines[1] - lines[0] > 1 and lines[-1] - lines[1] == len(lines) - 2
    looks_like_one = len(first) > 1 and first != second and (sheet.separator == " " or second[:1].isupper())
    if looks_like_one and (set_off or len(lines) > _ENOUGH_TO_STAND_OUT) and sheet.top_stands_out:
        hint = 'If it is no pair, start it with "# ". If it is one, put the headings source and target above it.'
        raise sheet.error(0, f'"{first[:30]} {second[:30]}" could be a title, a header or a pair', hint)


def _refuse_split_scores(sheet: Sheet, last_columns: list[list[str]]) -> None:
    """Between commas, an unquoted 7,5 would be a score of 7."""
    if len(last_columns) == 2 and all(cell.lstrip("-−").isdigit() for column in last_columns for cell in column):
        cause = f'"{last_columns[0][0]},{last_columns[1][0]}" could be one score or two columns'
        raise sheet.error(0, cause, "Use a decimal point, or add a header that names every column.")


def _scores(sheet: Sheet, cells: list[str]) -> Sequence[float | None]:
    with_comma = [cell for cell in cells if "," in cell]
    if with_comma and all(map(_THOUSANDS.fullmatch, with_comma)):
        cause = f'the comma in "{with_comma[0]}" could mark decimals or thousands'
        raise sheet.error(cells.index(with_comma[0]), cause, "Use a decimal point, and no thousands separator.")
    return [None if cell.lower() in NO_VALUE else _score(sheet, row, cell) for row, cell in enumerate(cells)]


def _score(sheet: Sheet, row: int, cell: str) -> float:
    try:
        score = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise sheet.error(row, f'the score "{cell[:60]}" is not a number', "Write it like 7.5, or leave it empty.")
    return score
