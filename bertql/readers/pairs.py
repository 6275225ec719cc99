"""Dictionaries and similarity files: two words, and maybe a score."""

import math
import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.readers.delimited import Cells
from bertql.readers.headers import NO_VALUE
from bertql.readers.paths import SourceFile
from bertql.readers.word_tables import WordTable, read_word_table, word_table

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
_ROLES = frozenset(_HEADINGS.split()[:4])  # the groups that name no language
_SCORE_HEADING = re.compile(r"sim|simlex ?-?999|(.*[ _])?(score|similarity|relatedness)|rating")
_INDEX_HEADING = re.compile(r"(.*[ _])?id|index|rank|#|nr")
_ENOUGH_TO_STAND_OUT = 10  # among fewer lines, a single one with capitals is most likely a name
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_pairs(files: Sequence[SourceFile], notes: list[str] | None = None) -> pa.Table:
    """`source`, `target` and `score` (null where there is none), without exact repeats, in file order."""
    return _table(pair for file in files for pair in _pairs(read_word_table(file, 2, _is_header, notes)))


def pairs_from_table(table: pa.Table) -> pa.Table:
    return _table(_pairs(word_table(table)))


def _table(pairs: Iterable[Pair]) -> pa.Table:
    distinct = dict.fromkeys(pairs)
    return pa.table([[pair[column] for pair in distinct] for column in range(3)], schema=_SCHEMA)


def _meaning(name: str) -> str | None:
    return _MEANING.get(_QUALIFIER.sub("", name))


def _is_header(row: Cells) -> bool:
    names = [cell.lstrip("# ").lower() for cell in row]
    return len((set(map(_meaning, names)) - {None}) | set(filter(_NUMBERED_HEADING.fullmatch, names))) > 1


def _pairs(table: WordTable) -> Iterable[Pair]:
    source, target = _word_columns(table)
    score = _score_column(table, source, target)
    if table.unit == "line" and not table.names:
        if score is None:
            _refuse_doubtful_top(table, source, target)
        elif table.separator == ",":
            _refuse_split_scores(table, source, target, score)
    scores = [None] * len(table.numbers) if score is None else _scores(table, table.columns[score])
    return zip(table.filled(source, "first word"), table.filled(target, "second word"), scores, strict=True)


def _word_columns(table: WordTable) -> tuple[int, int]:
    source, target = table.named("source"), table.named("target")
    if source is not None and target is not None:
        return source, target
    text = [column for column in table.text if column != table.named("score")]
    if len(text) < 2:
        hint = "A pair is two words, then maybe a score. If the words are numbers, name them: COLUMNS source, target."
        raise BertqlError(f"{table.origin} does not have two columns of words", hint)
    first, second = text if len(text) == 2 else _two_of(table, text)
    names = [table.names[first], table.names[second]] if table.names else ["", ""]
    is_reversed = all(map(_NUMBERED_HEADING.fullmatch, names)) and names[0][-1] > names[1][-1]
    return (second, first) if is_reversed or first == target or second == source else (first, second)


def _two_of(table: WordTable, text: list[int]) -> list[int]:
    """Those named as words or languages are. Beside a score, so are the first two if the others hold classes."""
    # After the first column, a lone "source" may well say where the pair came from.
    names = {at: table.names[at] for at in text if table.names and (at == text[0] or table.names[at] != "source")}
    for is_named in (_NUMBERED_HEADING.fullmatch, lambda name: _meaning(name) not in {None, *_ROLES}, _meaning):
        if len(named := [column for column, name in names.items() if is_named(name)]) == 2:
            return named
    variety = [len(set(table.columns[column])) for column in text]
    if any(column > text[1] for column in table.numeric) and min(variety[:2]) > max(variety[2:]):
        return text[:2]
    with_letters = [column for column in text if any(map(str.isalpha, "".join(table.columns[column])))]
    candidates = with_letters if len(with_letters) > 1 else text
    example = sorted(sorted(candidates, key=lambda column: -variety[text.index(column)])[:2])
    raise BertqlError(
        f"{table.origin} has {len(text)} columns of words, and a pair has two: {table.described(text)}",
        "Give each pair a line of its own, with a tab between two entries that have spaces. Or, to read only "
        f"{table.described(example)}, write {table.columns_clause(source=example[0], target=example[1])}.",
    )


def _score_column(table: WordTable, source: int, target: int) -> int | None:
    """Without names it is the first numeric column after the words. With them, it must be the only likely one."""
    if (score := table.named("score")) is not None:
        return score
    numeric = [column for column in table.numeric if column not in (source, target)]
    after = [column for column in numeric if column > max(source, target)]
    if not table.names:
        return next(iter(after), None)
    likely = [column for column in numeric if _SCORE_HEADING.fullmatch(table.names[column])]
    likely = likely or [column for column in after if not _INDEX_HEADING.fullmatch(table.names[column])]
    if len(likely) > 1:
        clause = table.columns_clause(source=source, target=target, score=likely[-1])
        raise BertqlError(
            f"{table.origin} has several columns that could be the score: {table.described(likely)}",
            f"Name it score, or say which it is. For {table.described(likely[-1:])}, that is {clause}.",
        )
    return next(iter(likely), None)


def _refuse_doubtful_top(table: WordTable, source: int, target: int) -> None:
    """Front and Back are a header, Norway and Norge a pair. A wrong guess would go unnoticed, so the user must say."""
    first, second = table.columns[source][0], table.columns[target][0]
    looks_like_one = len(first) > 1 and first != second and (table.separator == " " or second[:1].isupper())
    if looks_like_one and (table.top_is_set_off or len(table.numbers) > _ENOUGH_TO_STAND_OUT) and table.top_stands_out:
        clause = table.columns_clause(source=source, target=target)
        hint = f'If it is no pair, start it with "# ". If it is one, write {clause}.'
        raise table.error(0, f'"{first[:30]} {second[:30]}" could be a title, a header or a pair', hint)


def _refuse_split_scores(table: WordTable, source: int, target: int, score: int) -> None:
    """Between commas, an unquoted 7,5 would be a score of 7."""
    last = table.columns[score:]
    if len(last) == 2 and all(cell.lstrip("-−").isdigit() for column in last for cell in column):
        whole, rest = last[0][0], last[1][0]
        clause = table.columns_clause(source=source, target=target, score=score)
        hint = f"If it is one score, write it as {whole}.{rest}. Only if the score is {whole}, write {clause}."
        raise table.error(0, f'"{whole},{rest}" could be one score or two columns', hint)


def _scores(table: WordTable, cells: list[str]) -> Sequence[float | None]:
    with_comma = [cell for cell in cells if "," in cell]
    if with_comma and all(map(_THOUSANDS.fullmatch, with_comma)):
        cause = f'the comma in "{with_comma[0]}" could mark decimals or thousands'
        raise table.error(cells.index(with_comma[0]), cause, "Use a decimal point, and no thousands separator.")
    return [None if cell.lower() in NO_VALUE else _score(table, row, cell) for row, cell in enumerate(cells)]


def _score(table: WordTable, row: int, cell: str) -> float:
    try:
        score = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise table.error(row, f'the score "{cell[:60]}" is not a number', "Write it like 7.5, or leave it empty.")
    return score
