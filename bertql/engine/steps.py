"""A prepared statement, and what running it gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from bertql.render.figures.chart import Chart

BATCH_ROWS = 1024


class Line(NamedTuple):
    """A row of EXPLAIN."""

    step: str
    detail: str


@dataclass(frozen=True)
class Output:
    """The table's metadata holds its ResultSchema."""

    table: pa.Table
    notes: tuple[str, ...] = ()
    make_chart: Callable[[], Chart] | None = None
    drawing: Chart | None = None  # PLOT without a file, for the interface to show
    shown: bool = True  # false when the table went elsewhere
    is_last_result: bool = True  # whether it becomes `_`


class Step(ABC):
    """EXPLAIN prints the very step that would run, so both must draw on the same prepared objects."""

    @abstractmethod
    def describe(self) -> Iterator[Line]: ...

    @abstractmethod
    def run(self) -> Output | None: ...

    def batches(self) -> Iterator[pa.RecordBatch] | None:
        """The rows as a stream, if the step can give them without holding all."""
        return None


@dataclass(frozen=True)
class Command(Step):
    """A step that one line describes."""

    line: Line
    action: Callable[[], Output | None]

    def describe(self) -> Iterator[Line]:
        yield self.line

    def run(self) -> Output | None:
        return self.action()
