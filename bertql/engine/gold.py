"""The GOLD clause: links that are checked against the lines and the tokens that they are to score."""

from bertql.common.errors import BertqlError
from bertql.common.text import counted
from bertql.engine.scope import Scope
from bertql.engine.sources import files_of, table_of
from bertql.engine.token_lines import ParallelLines
from bertql.language.syntax import File, Source
from bertql.readers.gold_links import GoldLinks, gold_from_table, read_gold


def gold_of(source: Source, first: int | None, lines: ParallelLines, scope: Scope) -> GoldLinks:
    """The links of these lines, counted from 0."""
    if first not in (None, 0, 1):
        raise BertqlError("gold links count from 0 or from 1", "Write FROM 1, or leave it out.")
    for side in lines.sides:
        side.require_a_context_a_line("GOLD")
        if unlike := side.first_unlike_fields():
            change = "without TRUNCATE" if side.truncated_lines else "with SPLIT spaces"
            raise BertqlError(
                f'gold links count space-separated fields, and "{unlike[1][:40]}" in line {unlike[0] + 1} of '
                f"{side.name} is not one field and one token",
                f"Build {side.name} again {change}, adding REPLACE, from the lines that the links were made on.",
            )
        side.require_plain_fields(lines.ids, "GOLD")
    gold = read_gold(files_of(source)) if isinstance(source, File) else gold_from_table(table_of(source, scope), "GOLD")
    _require_the_same_lines(gold, lines)
    for side in lines.sides:
        if side.cutting_clause:  # the lines that it left out cannot be checked
            gold = gold.among(side.with_text)
    gold = gold.counted_from_zero(first, *(side.lengths(gold.length) for side in lines.sides))
    gold = gold.among(lines.ids)
    if not len(gold.line):
        raise BertqlError(f"{gold.origin} has no link in these lines", lines.remedy() or "Check the links.")
    return gold


def _require_the_same_lines(gold: GoldLinks, lines: ParallelLines) -> None:
    """The gold ends where the text does, or where the chosen lines do. Blank lines at the end may differ."""
    side = lines.source
    needed, filled, length = lines.ids[-1] + 1, gold.line[-1] + 1, side.source_length
    if length is None:
        fits = needed <= gold.length
    else:
        text_end = length if side.cutting_clause else max(needed, side.with_text[-1] + 1)
        fits = filled <= needed <= gold.length or (filled <= length and text_end <= gold.length)
    if not fits:
        hint = f"Give each line of the text one {gold.unit} of links, even if that is empty."
        if gold.length < needed:
            hint += f" If they are for its first lines, align ({side.name}.tokens WHERE context_id < {gold.length})."
        has = f"{length:,}" if length else f"{needed:,} or more"
        raise BertqlError(f"{gold.origin} has {counted(gold.length, gold.unit)}, and {side.name} has {has}", hint)
