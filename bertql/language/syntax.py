"""The operands, sources and clauses that statements are made of. Parameters are already values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal

from bertql.common.errors import BertqlError, Span
from bertql.language.scanner import Token

if TYPE_CHECKING:
    from bertql.language.statements import Query


@dataclass(frozen=True)
class Node:
    """Its place in the script is for error messages alone, so it plays no part in equality."""

    span: Span = field(kw_only=True, compare=False)

    def walk(self) -> Iterator[Node]:
        """This node and all below it, nested queries included."""
        yield self
        pending = [getattr(self, part.name) for part in fields(self) if part.compare]
        while pending:
            if isinstance(item := pending.pop(), Node):
                yield from item.walk()
            elif isinstance(item, tuple):
                pending += item


@dataclass(frozen=True)
class Value[T](Node):
    """A name (in lower case), a keyword (in lower case), a string or a number."""

    value: T


@dataclass(frozen=True)
class Clause[T](Node):
    """`value` is True for a clause without arguments, and a tuple for one with several. `name` is its grammar rule."""

    name: str
    value: T


@dataclass(frozen=True)
class File(Node):
    path: str
    encoding: str | None = None


@dataclass(frozen=True, eq=False)
class Data(Node):
    """A parameter from Python that holds vectors, a table or a list, in place of a string."""

    name: str
    value: Any = field(compare=False)


@dataclass(frozen=True)
class Reference(Node):
    """`name`, `name.part` or either with `@model`: a collection, or a table. Binding tells which."""

    name: str
    part: str | None = None
    model: Value[str] | None = None


@dataclass(frozen=True)
class Text(Node):
    """`en:"cake"`, `en:"Do you [love] me?"`, or either without a collection."""

    collection: Reference | None
    text: str


@dataclass(frozen=True)
class Array(Node):
    """`$v`, or `en:$v` for vectors that a shift should take for the collection's."""

    collection: Reference | None
    data: Data


@dataclass(frozen=True)
class Mean(Node):
    operand: Operand


@dataclass(frozen=True)
class Sum(Node):
    terms: tuple[tuple[int, Operand], ...]  # each with its sign


@dataclass(frozen=True)
class Selection(Node):
    operand: Operand
    one_per: Clause[str] | None = None
    sample: Clause[int] | None = None
    where: Clause[SqlText] | None = None


@dataclass(frozen=True)
class Labelled(Node):
    operand: Operand
    label: str


@dataclass(frozen=True)
class SqlText(Node):
    """DuckDB's part of a script, with its words in normal form. One of `tables` stands between each two `fragments`."""

    fragments: tuple[str, ...]
    tables: tuple[Query | Data, ...]
    parameters: Mapping[str, Any]
    text: str = field(compare=False)  # with the nested queries as they were written
    tokens: tuple[Token, ...] = field(compare=False)


@dataclass(frozen=True)
class NumberRange(Node):
    first: int
    last: int
    is_single: bool = False  # written as one number


@dataclass(frozen=True)
class LayerMean(Node):
    ranges: tuple[NumberRange, ...]


@dataclass(frozen=True)
class PerWord(Node):
    count: int


@dataclass(frozen=True)
class SpanColumns(Node):
    """Where SPAN finds a row's span."""

    kind: Literal["offsets", "word", "position", "marked"]
    columns: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class TableLayout(Node):
    """The clauses that say how a file is a table."""

    columns: Clause[Names] | None = None
    separator: Clause[str] | None = None


@dataclass(frozen=True, kw_only=True)
class PairsLayout(TableLayout):
    reversed: Flag | None = None


type Operand = Reference | Text | Array | Mean | Sum | Selection | Labelled
type Source = File | Data | Reference | Selection | Query
type Flag = Clause[bool]
type Names = tuple[Value[str], ...]
type Ranges = tuple[NumberRange, ...]
type Layers = Literal["all"] | tuple[NumberRange | LayerMean, ...]


def value_of[T, D](clause: Clause[T] | None, default: D) -> T | D:
    return default if clause is None else clause.value


def distinct_values[T](clause: Clause[tuple[Value[T], ...]] | None) -> list[T]:
    return list(dict.fromkeys(item.value for item in value_of(clause, ())))


def at_least_one[D](clause: Clause[int] | None, default: D) -> int | D:
    if clause is not None and clause.value < 1:
        raise BertqlError(f"{clause.name.upper()} must be at least 1", "Give a larger number.", clause.span)
    return value_of(clause, default)
