"""What a verb provides. Sweeps, DETAIL, INTO, PLOT and EXPLAIN are written once, around it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.engine.scope import Scope
from bertql.engine.sets import StoredSet, VectorSet
from bertql.engine.space import Space
from bertql.language.syntax import Command
from bertql.render.figures.chart import Chart


class Analysis(ABC):
    """Constructing one binds and checks its operands under one model. Vectors are read only by `items`."""

    sweeps: ClassVar[tuple[str, ...]] = ("model", "layer", "shift")
    sets: Sequence[VectorSet]  # the first is the one whose space a shift moves the others to
    summary: str | None = None  # SQL over `items`. A verb with a summary is a score, and runs on every layer
    score: str | None = None  # the summary column in which the best layer is highest
    groups: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # said beside the result
    combinations = 1  # of the verb's own lists, such as offsets, in one cell
    spaces: Sequence[Space] = ()  # all that the sweep will ask for, in order, so that cells can share work

    def __init__(self, command: Command, scope: Scope) -> None:
        self.command = command
        self.scope = scope
        self.detail = "detail" in command.clauses

    def expect(self, spaces: Sequence[Space]) -> None:
        """Hear the whole sweep, and refuse it if some cell could not be done."""
        self.spaces = spaces

    def load(self) -> None:  # noqa: B027
        """Load what EXPLAIN does without. It comes before any model's first cell, so that a failure wastes nothing."""

    @abstractmethod
    def items(self, space: Space) -> pa.Table:
        """The per-item rows. Columns that start with an underscore are for the summary and the chart alone."""

    def work(self, space: Space) -> int:
        """How far `worked_items` will advance the progress bar."""
        return 1

    def worked_items(self, space: Space, advance: Advance) -> pa.Table:
        rows = self.items(space)
        advance(1)
        return rows

    @abstractmethod
    def describe(self, space: Space) -> str:
        """The work of one cell, for EXPLAIN."""

    @abstractmethod
    def chart(self, table: pa.Table) -> Chart:
        """The natural figure of the result, or of the summary unless `charts_detail`."""

    @property
    def charts_detail(self) -> bool:
        return False

    def unfitted(self, found: StoredSet, positions: np.ndarray, space: Space) -> np.ndarray:
        """Which of these rows may count towards a score: not those that the shift was fitted on."""
        fitted = space.shift.fitted_on if space.shift.moves(found) else ()
        if not fitted:
            return np.ones(len(positions), bool)
        unfitted = np.array([word not in fitted for word in found.take(positions)["word"].to_pylist()])
        if not unfitted.any():
            hint = "Fit on one list of pairs and score on another."
            raise BertqlError(
                "procrustes was fitted on every word there is to score", hint, self.command.clauses["shift"].span
            )
        return unfitted


class SearchAnalysis(Analysis):
    sweeps = ("model", "layer", "shift", "metric")


def places(found: VectorSet, rows: pa.Table, suffix: str = "", prefix: str = "") -> dict[str, pa.ChunkedArray]:
    """Where these rows stand in the corpus, if they are tokens."""
    return {prefix + name + suffix: rows[name] for name in ("context_id", "position") if found.is_tokens}


def in_context(found: VectorSet, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    """For tokens, the context and the token's place in it."""
    if not (isinstance(found, StoredSet) and found.is_tokens):
        return {}
    span = {name: rows[name] for name in ("char_start", "char_end")}
    return {"context": found.context_texts(rows["context_id"]), **places(found, rows), **span}


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Columns that only some of the tables have are null in the others."""
    return pa.concat_tables(tables, promote_options="default")
