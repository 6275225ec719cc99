"""ALIGN set TO set"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.progress import Advance
from bertql.common.text import counted
from bertql.engine.analysis import Analysis, Items, Task, fitted_note, stacked
from bertql.engine.gold import gold_of
from bertql.engine.operands import bind_tokens
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score, Stratum
from bertql.engine.space import Space
from bertql.engine.steps import Line, Output, Step
from bertql.engine.sweep import Sweep, SweepQuery
from bertql.engine.token_lines import ParallelLines, TokenBlock
from bertql.kernels.alignment import ALIGNERS, Aligner, cosine_matrix, error_rate_of
from bertql.language.statements import Help
from bertql.language.syntax import Clause, File, Operand, Source, value_of
from bertql.readers.gold_links import GoldLinks
from bertql.render.figures.chart import Chart
from bertql.render.files.links import with_line_count, write_links
from bertql.render.schema import ResultSchema

LONGEST_LINE = 5000  # tokens. A line's matrix is held whole
OUTCOMES = ("sure", "possible", "wrong", "missed")
_DRAWN_LINES = 4
_LONGEST_DRAWN = 120
_POSITION_BITS = 20  # a context has at most a million characters
_SUMMARY = """
    SELECT n, (sure + possible) / nullif(sure + possible + wrong, 0) AS precision,
           sure / nullif(sure + missed, 0) AS recall,
           CASE WHEN precision + recall = 0 THEN 0 ELSE 2 * precision * recall / (precision + recall) END AS f1,
           (wrong + missed) / (2 * sure + possible + wrong + missed) AS aer
    FROM (SELECT any_value(_lines) AS n, sum(_sure) AS sure, sum(_possible) AS possible, sum(_wrong) AS wrong,
                 sum(_missed) AS missed FROM items)"""
_SUMMARY_SCHEMA = ResultSchema(
    measures=("precision", "recall", "f1", "aer"),
    higher_is_better=("precision", "recall", "f1"),
    lower_is_better=("aer",),
    headline="aer",
    unit="doc",
)


@dataclass(frozen=True)
class Align(SweepQuery):
    source: Operand
    target: Operand
    aligner: Clause[str] | None = None
    gold: Clause[tuple[Source, int | None]] | None = None

    file_writers = {".align": write_links}  # noqa: RUF012
    help = Help(
        "which tokens of parallel lines translate each other, with no dictionary.",
        'ALIGN set TO set [USING argmax | itermax | match] [INTO "links.align"]\n'
        "ALIGN set TO set GOLD links [FROM 1] [USING …]",
        "ALIGN (en WHERE context_id = 0) TO no LAYER 8;",
    )

    def prepare(self, scope: Scope) -> Step:
        file = value_of(self.into, None)
        if not (isinstance(file, File) and Path(file.path).suffix.lower() in self.file_writers):
            return Sweep(self, scope)
        with pointing_at(file.span):
            if self.gold:
                raise BertqlError(
                    "a .align file holds links, and GOLD gives scores", "Leave GOLD out, or write a .csv."
                )
            return LinkFile(Sweep(self, scope))

    def bind(self, scope: Scope) -> Analysis:
        if not self.gold and (clause := self.confidence or self.versus or self.unit):
            hint = 'Add the links to score against: GOLD "links.txt"'
            raise BertqlError(f"{clause.name.upper()} is for a score, and ALIGN alone gives links", hint, clause.span)
        lines = ParallelLines(bind_tokens(self.source, scope), bind_tokens(self.target, scope))
        method = value_of(self.aligner, "argmax")
        if not self.gold:
            return Alignment(lines, method)
        with pointing_at(self.gold.span):
            return ScoredAlignment(lines, method, gold_of(*self.gold.value, lines, scope), self)


class Alignment(Analysis):
    schema = ResultSchema(keys=("context_id", "position", "target_position"), measures=("similarity",))

    def __init__(self, lines: ParallelLines, method: str) -> None:
        self.lines, self.method = lines, method
        self.sets = [lines.target.tokens, lines.source.tokens]
        self.notes = tuple(lines.notes())
        for side, sizes in zip(lines.sides, lines.sizes, strict=True):
            if sizes.max() > LONGEST_LINE:
                line = lines.ids[sizes.argmax()]
                message = f"context {line} of {side.name} has {sizes.max():,} tokens, and ALIGN takes {LONGEST_LINE:,}"
                hint = f"Cut the texts into sentences, or leave it out: ({side.name}.tokens WHERE context_id != {line})"
                raise BertqlError(message, hint, side.tokens.span)

    def task(self, space: Space) -> Task:
        sources, targets = self.lines.sizes.sum(axis=1)
        description = f"{self.method} on {counted(len(self.lines), 'line')}, with {sources:,} and {targets:,} tokens"
        return Task(description, partial(self._items, space), len(self.lines))

    def chart(self, table: pa.Table) -> Chart:
        cells = table.filter(table["matrices"].is_valid()).combine_chunks()
        if not len(cells):
            hint = "Draw a part of one, with (set WHERE position < 50) on each side."
            raise BertqlError(f"a figure shows lines of up to {_LONGEST_DRAWN} tokens, and these are all longer", hint)
        schema = ResultSchema.of(table)
        pairs = pa.Table.from_struct_array(pc.list_flatten(cells["matrices"]))
        for axis in schema.axes:
            pairs = pairs.append_column(axis, cells[axis].take(pc.list_parent_indices(cells["matrices"])))
        drawn = pairs["context_id"].unique()[: max(1, _DRAWN_LINES // len(cells))]
        return Chart(
            schema.attached_to(pairs.filter(pc.is_in(pairs["context_id"], drawn))),
            "heatmap",
            "target_position",
            ("similarity",),
            ("position",),
            panels=("context_id",),
            tick_labels={"position": "word", "target_position": "target_word"},
            outlined="linked",
        )

    def _items(self, space: Space, advance: Advance) -> Items:
        """The first row also carries what the figure needs, so that drawing it later reads nothing."""
        links = stacked([links for _, links in self._links_by_block(space, advance)])
        sizes = self.lines.sizes
        drawn = self.lines.ids[((sizes > 0) & (sizes <= _LONGEST_DRAWN)).all(axis=0)][:_DRAWN_LINES]
        if not len(drawn):
            return Items(links.append_column("_matrices", pa.nulls(len(links))))
        pairs = self._links(space, drawn, _every_pair)
        is_linked = np.isin(_keys_of(pairs, drawn), _keys_of(self._links(space, drawn), drawn))
        matrices = pairs.append_column("linked", pa.array(is_linked)).to_struct_array().combine_chunks()
        first = links[:1].append_column("_matrices", pa.ListArray.from_arrays([0, len(matrices)], matrices))
        return Items(stacked([first, links[1:]]))

    def _links_by_block(self, space: Space, advance: Advance) -> Iterator[tuple[np.ndarray, pa.Table]]:
        for lines in self.lines.blocks():
            yield lines, self._links(space, lines)
            advance(len(lines))

    def _links(self, space: Space, lines: np.ndarray, aligner: Aligner | None = None) -> pa.Table:
        aligner = aligner or ALIGNERS[self.method]
        source, target = (side.block(lines) for side in self.lines.sides)
        sources, targets = (space.vectors(block.tokens, block.members) for block in (source, target))
        parts = [(source.members[:0], target.members[:0], np.empty(0))]
        edges = (pairwise(block.bounds.tolist()) for block in (source, target))
        for (start, stop), (target_start, target_stop) in zip(*edges, strict=True):
            if start < stop and target_start < target_stop:
                cosines = cosine_matrix(sources[start:stop], targets[target_start:target_stop])
                rows, columns = aligner(cosines)
                parts.append((rows + start, columns + target_start, cosines[rows, columns]))
        rows, columns, similarity = map(np.concatenate, zip(*parts, strict=True))
        partners = target.rows.take(columns)
        more = {"target_position": partners["position"], "target_word": partners["word"], "similarity": similarity}
        return pa.table(dict(zip(source.rows.column_names, source.rows.take(rows).columns, strict=True)) | more)


class ScoredAlignment(Alignment):
    def __init__(self, lines: ParallelLines, method: str, gold: GoldLinks, query: Align) -> None:
        super().__init__(lines, method)
        self.gold, self.detail = gold, bool(query.detail)
        contexts = lines.source.tokens.contexts
        units = contexts.column_names if query.unit else ["context_id", "doc"]
        items = pa.table({name: contexts.column(name, lines.ids) for name in units})
        self.strata = [Stratum.of_table(items, ("context_id",))]
        self.score = Score(_SUMMARY, _SUMMARY_SCHEMA, self.strata)
        if unlinked := len(lines) - gold.linked_lines:
            self.notes += (f"{gold.origin} has no link for {counted(unlinked, 'line')}, so all links there are wrong",)

    def chart(self, table: pa.Table) -> Chart:
        return Chart(table, "line", "layer", ("aer",), ("shift",), star=True)

    def _items(self, space: Space, advance: Advance) -> Items:
        """A row for each line, or with DETAIL for each link. Either has a hidden count of each outcome."""
        counts, details = [], []
        for lines, links in self._links_by_block(space, advance):
            gold = self.gold.between(lines[0], lines[-1])
            found, wanted = _keys_of(links, lines), _keys(lines.searchsorted(gold.line), gold.source, gold.target)
            is_missed = gold.is_sure & ~np.isin(wanted, found)
            sure, missed = wanted[gold.is_sure], wanted[is_missed]
            # Places in OUTCOMES.
            outcomes = np.concatenate([2 - np.isin(found, wanted) - np.isin(found, sure), np.full(len(missed), 3)])
            keys = np.concatenate([found, missed])
            places = (keys >> 2 * _POSITION_BITS) * len(OUTCOMES) + outcomes
            counts.append(np.bincount(places, minlength=len(lines) * len(OUTCOMES)).reshape(len(lines), -1))
            if self.detail:
                rows = stacked([links, self._missed(space, lines, gold.where(is_missed))])
                details.append(rows.append_column("outcome", pa.array(OUTCOMES).take(outcomes)).take(keys.argsort()))
        by_line = np.concatenate(counts).T
        table = stacked(details) if self.detail else pa.table({"context_id": self.lines.ids})
        for outcome, of_lines in zip(OUTCOMES, by_line, strict=True):
            column = pc.equal(table["outcome"], outcome).cast(pa.int8()) if self.detail else pa.array(of_lines)
            table = table.append_column(f"_{outcome}", column)
        table = table.append_column("_lines", pa.repeat(len(self.lines), len(table)))
        return Items(table, lambda: [Sample(self.strata, error_rate_of(*by_line))], fitted_note(space))

    def _missed(self, space: Space, lines: np.ndarray, gold: GoldLinks) -> pa.Table:
        """A token that is not in its set has no word and no cosine."""
        source, target = (side.block(lines) for side in self.lines.sides)
        rows, columns = _find(source, lines, gold.line, gold.source), _find(target, lines, gold.line, gold.target)
        similarity, has_both = np.zeros(len(rows)), pc.and_(rows.is_valid(), columns.is_valid())
        if has_both.true_count:
            left, right = (places.filter(has_both).to_numpy() for places in (rows, columns))
            cosines = space.cosines(source.tokens, target.tokens, source.members[left], target.members[right])
            similarity[np.asarray(has_both)] = cosines
        return pa.table(
            {
                "context_id": gold.line.astype(np.int64),
                "position": gold.source,
                "word": source.rows["word"].take(rows),
                "target_position": gold.target,
                "target_word": target.rows["word"].take(columns),
                "similarity": pc.if_else(has_both, similarity, None),
            }
        )


class LinkFile(Step):
    """A sweep whose links are to be a .align file. Such a file cannot say that something is missing from it."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        if len(sweep.cells) > 1:
            hint = "Name one model, layer and shift, or write a .csv or .parquet file."
            raise BertqlError(f"a .align file holds one alignment, and this query makes {len(sweep.cells):,}", hint)
        alignment = sweep.cells[0].analysis
        assert isinstance(alignment, Alignment)
        if shortfall := alignment.lines.shortfall():
            hint = f"{alignment.lines.remedy()} Or write a .csv or .parquet file."
            raise BertqlError(f"a .align file needs every line, and {shortfall}", hint)
        self._length, self._notes = 0, []
        for side in alignment.lines.sides:
            side.require_a_context_a_line("a .align file")
            self._length = max(self._length, side.source_length or 0)
            if side.collection.options["split"] != "spaces" and side.first_unlike_fields():
                self._notes.append(
                    f"positions count the tokens of {side.name}. Most tools count space-separated fields, "
                    "as a collection does that is built with SPLIT spaces"
                )
            else:
                side.require_plain_fields(alignment.lines.ids, "a .align file")

    def describe(self) -> Iterator[Line]:
        return self._sweep.describe()

    def run(self) -> Output:
        output = self._sweep.run()
        return replace(output, table=with_line_count(output.table, self._length), notes=(*output.notes, *self._notes))


def _every_pair(cosines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(np.arange(cosines.size), cosines.shape[1])


def _keys(line_places: np.ndarray, sources: np.ndarray, targets: np.ndarray | int) -> np.ndarray:
    """A number for each link of a block, which sorts in reading order."""
    return ((line_places << _POSITION_BITS | sources) << _POSITION_BITS) | targets


def _keys_of(links: pa.Table, lines: np.ndarray) -> np.ndarray:
    line, source, target = (links[name].to_numpy() for name in ("context_id", "position", "target_position"))
    return _keys(lines.searchsorted(line), source, target)


def _find(block: TokenBlock, lines: np.ndarray, line: np.ndarray, position: np.ndarray) -> pa.Array:
    """Each token's row in the block, or null."""
    own = _keys(lines.searchsorted(block.rows["context_id"].to_numpy()), block.rows["position"].to_numpy(), 0)
    return pc.index_in(pa.array(_keys(lines.searchsorted(line), position, 0)), pa.array(own))
