"""What every statement's node has. Each verb's own node is a subclass, in that verb's module."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from bertql.common.errors import BertqlError
from bertql.language.syntax import Clause, File, Node

if TYPE_CHECKING:
    import pyarrow as pa

    from bertql.engine.scope import Scope
    from bertql.engine.sets import VectorSet
    from bertql.engine.shifts import Shift
    from bertql.engine.steps import Step


@dataclass(frozen=True)
class Help:
    """A page of `.help`. The example runs on the demo store."""

    meaning: str
    syntax: str
    example: str


@dataclass(frozen=True, kw_only=True)
class Statement(Node, ABC):
    help: ClassVar[Help]
    reads_vectors: ClassVar[bool] = False  # or loads a model; EXPLAIN never runs such a statement for its rows
    prepares_from_rows: ClassVar[bool] = True  # whether `prepare` may read the rows of the subqueries

    keyword: str = field(default="", compare=False)  # the first word, for messages
    subqueries: tuple[Statement, ...] = field(default=(), compare=False)

    def subquery_scopes(self, scope: Scope) -> Sequence[Scope]:
        """The subqueries are planned once in each of these. Only the catalog may be read here."""
        return [scope]

    @abstractmethod
    def prepare(self, scope: Scope) -> Step:
        """Bind and check everything. This may read rows and files, but no vector and no weights."""

    def required[T](self, clause: Clause[T] | None, example: str) -> Clause[T]:
        if clause is None:
            raise BertqlError(f"{self.keyword} needs {example.split()[0]}", f"Add it: {example}", self.span)
        return clause


@dataclass(frozen=True, kw_only=True)
class Query(Statement):
    """A statement that gives a table, and so may be nested in another."""

    file_writers: ClassVar[Mapping[str, Callable[[pa.Table, Path], None]]] = {}  # further formats for INTO, by suffix

    into: Clause[str | File] | None = None
    plot: Clause[str | None] | None = None
    title: Clause[str] | None = None


@dataclass(frozen=True, kw_only=True)
class ShiftNode(Node, ABC):
    """One entry of a SHIFT clause. `label` is how it was written, with the parameters' values."""

    help: ClassVar[tuple[tuple[str, str], ...]]  # each of its forms, and what that does

    label: str = field(compare=False)

    @abstractmethod
    def bind(self, sets: Sequence[VectorSet], scope: Scope) -> Shift:
        """`sets` are the query's. The first is the anchor, whose space the others are moved to."""
