"""What a query on vectors provides. Sweeps, DETAIL, INTO, PLOT and EXPLAIN are written once, around it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.engine.comparable import common_layers, model_label, require_one_model, require_one_width
from bertql.engine.layers import Layer
from bertql.engine.scope import Scope
from bertql.engine.scores import Sample, Score
from bertql.engine.sets import Leaf, VectorSet, leaves_of
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.language.syntax import Clause, Layers, Names
from bertql.render.figures.chart import Chart
from bertql.render.schema import ResultSchema

SEARCH_AXES = ("model", "layer", "shift", "metric")


@dataclass(frozen=True)
class Items:
    """One cell's rows. Columns that start with an underscore are for the summary and the figure alone."""

    table: pa.Table
    samples: Callable[[], Sequence[Sample]] | None = None  # of a score: one for each row of the summary, in order
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    """The work of one cell. EXPLAIN prints `description`, so it must count the objects that `compute` uses."""

    description: str
    compute: Callable[[Advance], Items]  # it may advance the progress bar, by up to `work` in all
    work: int = 1


class Analysis(ABC):
    """A query that is bound under one model and one seed. Only a task's `compute` reads vectors."""

    axes: tuple[str, ...] = ("model", "layer", "shift")
    sets: Sequence[VectorSet]  # the first is the anchor, whose space a shift moves the others to
    schema = ResultSchema()  # of the rows that its tasks give, without the axes
    score: Score | None = None  # a score runs on every layer, and gives its rows only with DETAIL
    unit_columns: tuple[str, ...] = ("word",)  # of a score's rows, for BOOTSTRAP, where they have no context_id
    notes: tuple[str, ...] = ()  # said beside the result
    combinations = 1  # of the verb's own lists, such as offsets, in one cell
    shares_one_space = True  # whether it takes cosines or distances across its sets
    charts_detail = False  # whether the figure of DETAIL draws the rows, and not the summary

    @abstractmethod
    def task(self, space: Space) -> Task:
        """Refuses a cell that cannot be done."""

    @abstractmethod
    def chart(self, table: pa.Table) -> Chart:
        """The figure of the result. The table has the hidden columns too, without their underscore."""

    def tasks(self, spaces: Sequence[Space]) -> list[Task]:
        """Override this where cells can share work."""
        return [self.task(space) for space in spaces]

    def load(self) -> None:  # noqa: B027
        """Load what EXPLAIN does without. It comes before any model's first cell, so that a failure wastes nothing."""

    def model_label(self, clause: Clause[Names] | None, scope: Scope) -> str:
        return model_label(leaves_of(self.sets), clause, scope)

    def layers(
        self, clause: Clause[Layers] | None, inputs: Sequence[Leaf], any_width: bool, scope: Scope
    ) -> list[Layer]:
        """`inputs` are the leaves of its sets and of its shifts."""
        if self.shares_one_space:
            require_one_model(inputs, scope)
            if not any_width:
                require_one_width(inputs)
        return common_layers(inputs, clause, every_by_default=self.score is not None)


def unfitted(members: StoredSet, positions: np.ndarray, space: Space) -> np.ndarray:
    """Which of these rows may count towards a score: not the words that the shift was fitted on."""
    fitted = space.shift.fitted_on if space.shift.moves(members) and "word" in members.column_names else ()
    if not fitted:
        return np.ones(len(positions), bool)
    usable = np.array([word not in fitted for word in members.take(positions)["word"].to_pylist()])
    if not usable.any():
        message = f"{space.shift.label.partition('(')[0]} was fitted on every word there is to score"
        raise BertqlError(message, "Fit on one list of pairs and score on another.", space.shift.span)
    return usable


def fitted_note(space: Space) -> tuple[str, ...]:
    """For a score that cannot leave words out, as `unfitted` does."""
    return ("the words that the shift was fitted on are scored too",) * bool(space.shift.fitted_on)


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """Columns that only some of the tables have are null in the others."""
    return tables[0] if len(tables) == 1 else pa.concat_tables(tables, promote_options="default")
