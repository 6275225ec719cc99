"""Two sets of tokens, line by line. Only a few numbers a line are held, and tokens are read a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.text import counted
from bertql.engine.parallel import require_parallel
from bertql.engine.sets import BLOCK_ROWS
from bertql.engine.stored import StoredSet
from bertql.readers.words import Spans, has_blank_field, odd_space, split_spaces


@dataclass(frozen=True)
class TokenBlock:
    """One side of some lines. Line k has the tokens from `bounds[k]` to `bounds[k + 1]`."""

    tokens: StoredSet
    members: np.ndarray  # the tokens' places in the set
    bounds: np.ndarray

    @cached_property
    def rows(self) -> pa.Table:
        return self.tokens.table.take(["context_id", "position", "word"], self.tokens.ids_at(self.members))


class TokenLines:
    """A set's tokens by line, and which of its source's lines and tokens it lacks."""

    def __init__(self, tokens: StoredSet) -> None:
        self.tokens, self.collection = tokens, tokens.collection
        self.name, options = self.collection.name, self.collection.options
        self.with_text = tokens.contexts.ids
        counts = self.collection.counts
        self.keeps_all = options["keep"] is None or (
            counts["tokens"] + counts.get("without_pieces", 0) >= counts["corpus_tokens"]
        )
        if options["span"] or self.collection.verb != "ingest":
            hint = "Name collections that INGEST built from whole lines, without SPAN."
            raise BertqlError(f"{self.name} has only one token of each line", hint, tokens.span)
        if options["keep_per_word"] and not self.keeps_all:
            hint = f"Build {self.name} again with KEEP ALL REPLACE, in place of KEEP {options['keep']} PER word."
            raise BertqlError(f"{self.name} keeps only some tokens of each line", hint, tokens.span)
        self._bounds = np.concatenate([[0], self._counts_by_line().cumsum()])

    @property
    def is_filtered(self) -> bool:
        return len(self.tokens) < len(self.tokens.unfiltered)

    @property
    def present(self) -> np.ndarray:
        """The lines that neither KEEP nor a filter left out. One may still have no token that the model can read."""
        is_whole = self.keeps_all and not self.is_filtered
        return self.with_text if is_whole else self.with_text[np.diff(self._bounds) > 0]

    @property
    def source_length(self) -> int | None:
        """How many lines the source has, if that is known. Format 1 did not count blank ones at the end."""
        return self.collection.counts.get("source_rows", None if self.cutting_clause else int(self.with_text[-1]) + 1)

    @property
    def cutting_clause(self) -> str | None:
        """The build's LIMIT or WHERE, unless it is known to have left out no line."""
        length, limit = self.collection.counts.get("source_rows"), self.collection.options["limit"]
        if "where" in self.collection.origin and len(self.with_text) != length:
            return "WHERE"
        return "LIMIT" if limit and len(self.with_text) >= limit and self.with_text[-1] + 1 != length else None

    @cached_property
    def truncated_lines(self) -> int:
        if not self.collection.options["truncate"]:
            return 0
        return sum(not spans or bool(text[spans[-1][1] :].strip()) for _, text, spans in self._token_spans())

    def sizes(self, lines: np.ndarray) -> np.ndarray:
        """How many of each line's tokens are in the set."""
        return np.diff(self._bounds)[self.with_text.searchsorted(lines)]

    def block(self, lines: np.ndarray) -> TokenBlock:
        places = self.with_text.searchsorted(lines)
        starts, stops = self._bounds[places], self._bounds[places + 1]
        bounds = np.concatenate([[0], (stops - starts).cumsum()])
        members = np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(stops - starts)
        return TokenBlock(self.tokens, members, bounds)

    def first_unlike_fields(self) -> tuple[int, str] | None:
        """The first line whose tokens are not its space-separated fields, and the first field that is not a token."""
        for line, text, spans in self._token_spans():
            if spans != (fields := split_spaces(text)):
                start, end = min(set(fields) - set(spans) or set(spans) - set(fields))
                return line, text[start:end]
        return None

    def require_plain_fields(self, lines: np.ndarray, purpose: str) -> None:
        """So that every tool counts the fields of these lines alike."""
        table, flag = self.tokens.contexts.table, "_has_blank_field"
        for batch in table.scan(["context_id", "text", *[flag] * (flag in table.full_schema.names)]):
            for row in batch.filter(np.isin(batch[0].to_numpy(), lines)).to_pylist():
                if row.get(flag) or has_blank_field(row["text"]):  # an older build has no flag
                    cause = "a field that is blank, such as a lone soft hyphen or no-break space"
                    remedy = "Write a visible character in its place, such as -,"
                elif space := odd_space(row["text"]):
                    cause = f"the white space U+{ord(space):04X}, at which only some tools end a field"
                    remedy = "Write a plain space there if it parts two fields, or else remove it,"
                else:
                    continue
                message = f"{purpose} counts fields, and line {row['context_id'] + 1} of {self.name} has {cause}"
                raise BertqlError(message, f"{remedy} and build {self.name} again, adding REPLACE.", self.tokens.span)

    def lengths(self, lines: int) -> np.ndarray:
        """How many tokens, stored or not, each of the first so many lines has."""
        batches = self.tokens.contexts.table.scan(["_starts"])
        lengths = np.zeros(max(lines, self.with_text[-1] + 1), np.int32)
        lengths[self.with_text] = np.concatenate([batch[0].value_lengths().to_numpy() for batch in batches])
        return lengths[:lines]

    def require_a_context_a_line(self, purpose: str) -> None:
        """So that a context_id is the number of a line, or of a table's row."""
        table, names = self.tokens.contexts.table, ["_source_row", "_source_rows"]
        if names[0] in table.full_schema.names and not (origins := table.read(names))[0].null_count:
            first, spanned = (column.to_numpy() for column in origins.columns)
            is_by_line = np.array_equal(first, self.with_text) and (spanned == 1).all()
        else:
            is_by_line = self.collection.options["context_size"] == 1
        if not is_by_line:
            hint = "Build both again with CONTEXT LINES REPLACE, from text that has one line for each pair."
            message = f"{purpose} has a line for each pair, and the contexts of {self.name} are not its lines"
            raise BertqlError(message, hint, self.tokens.span)

    def _counts_by_line(self) -> np.ndarray:
        counts, start, ids = np.zeros(len(self.with_text), np.int64), 0, self.tokens.ids
        for batch in self.tokens.table.scan(["context_id"]):
            lines = batch[0].to_numpy()
            if ids is not None:
                first, stop = ids.searchsorted([start, start + len(batch)])
                chosen = ids[first:stop] - start
                lines = lines[chosen]
            distinct, sizes = np.unique(lines, return_counts=True)
            counts[self.with_text.searchsorted(distinct)] += sizes
            start += len(batch)
        return counts

    def _token_spans(self) -> Iterator[tuple[int, str, Spans]]:
        for batch in self.tokens.contexts.table.scan(["context_id", "text", "_starts", "_ends"]):
            for line, text, starts, ends in zip(*batch.columns, strict=True):
                edges = (edge.values.to_numpy().tolist() for edge in (starts, ends))
                yield line.as_py(), text.as_py(), list(zip(*edges, strict=True))


class ParallelLines:
    """The lines that both sets have, as ascending context_ids."""

    def __init__(self, source: StoredSet, target: StoredSet) -> None:
        self.sides = self.source, self.target = TokenLines(source), TokenLines(target)
        require_parallel(source, target)
        self._with_text = np.intersect1d(self.source.with_text, self.target.with_text, assume_unique=True)
        self.ids = np.intersect1d(self.source.present, self.target.present, assume_unique=True)
        self.sizes = np.stack([side.sizes(self.ids) for side in self.sides])  # side x line
        if not self.sizes.all(axis=0).any():
            hint = self.remedy() or "Check that the two texts are parallel."
            raise BertqlError(f"{source.label} and {target.label} share no line", hint, target.span)

    def __len__(self) -> int:
        return len(self.ids)

    def blocks(self) -> Iterator[np.ndarray]:
        """The lines, with a bounded number of tokens at a time."""
        numbers = self.sizes.sum(axis=0).cumsum() // BLOCK_ROWS
        edges = [0, *np.flatnonzero(np.diff(numbers)) + 1, len(self)]
        return (self.ids[start:stop] for start, stop in pairwise(edges))

    def shortfall(self) -> str | None:
        """What keeps these from being all the lines of the text, whole."""
        if len(self) < len(self._with_text):
            return f"the sets share only {len(self):,} of {counted(len(self._with_text), 'line')}"
        for side in self.sides:
            if clause := side.cutting_clause:
                return f"{side.name} has only the {counted(len(side.with_text), 'line')} that its {clause} chose"
            if side.truncated_lines:
                return f"TRUNCATE cut {counted(side.truncated_lines, 'line')} of {side.name} short"
        return None

    def remedy(self) -> str:
        """For the shortfall. It is empty if there is nothing to change."""
        steps = []
        for side in self.sides:
            clauses = [side.cutting_clause, "TRUNCATE" if side.truncated_lines else None]
            changes = ["with KEEP ALL"] * (not side.keeps_all) + [f"without {clause}" for clause in clauses if clause]
            if changes:
                steps.append(f"Build {side.name} again {' and '.join(changes)}, adding REPLACE.")
        if any(side.is_filtered and len(side.present) < len(side.with_text) for side in self.sides):
            steps.append("Leave out the filter.")
        return " ".join(steps)

    def notes(self) -> Iterator[str]:
        if shortfall := self.shortfall():
            is_unasked = not all(side.keeps_all for side in self.sides)  # KEEP has a default
            yield f"this is not the whole text: {shortfall}" + f". {self.remedy()}" * is_unasked
        one_sided = len(self.source.with_text) + len(self.target.with_text) - 2 * len(self._with_text)
        if one_sided and not any(side.cutting_clause for side in self.sides):
            yield f"left out {counted(one_sided, 'line')} with text on one side only"
        for side, sizes in zip(self.sides, self.sizes, strict=True):
            if side.is_filtered or side.collection.counts.get("without_pieces"):
                total = int(side.lengths(self.ids[-1] + 1)[self.ids].sum())
                if sizes.sum() < total:
                    cause = "the filter leaves out" if side.is_filtered else "the model has no pieces for"
                    yield f"{cause} {total - sizes.sum():,} of the {total:,} tokens of {side.name} in these lines"
