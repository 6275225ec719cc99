"""The syntax tree. Every node knows its place in the script, and parameters are already values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bertql.common.errors import Span
from bertql.language.scanner import Token


@dataclass(frozen=True)
class Value:
    """A name (in lower case), a keyword (in lower case), a string or a number."""

    value: Any
    span: Span


@dataclass(frozen=True)
class File:
    path: str
    encoding: str | None
    span: Span


@dataclass(frozen=True)
class Reference:
    """`name`, `name.part` or either with `@model`: a collection, or a table. The binder tells which."""

    name: str
    part: str | None
    model: Value | None
    span: Span


@dataclass(frozen=True)
class Text:
    """`en:"cake"`, `en:"Do you [love] me?"`, or either without a home."""

    home: Reference | None
    text: str
    span: Span


@dataclass(frozen=True)
class Mean:
    operand: Operand
    span: Span


@dataclass(frozen=True)
class Sum:
    terms: tuple[tuple[int, Operand], ...]  # each with its sign
    span: Span


@dataclass(frozen=True)
class Selection:
    operand: Operand
    clauses: Mapping[str, Clause]
    span: Span


@dataclass(frozen=True)
class Labelled:
    operand: Operand
    label: str
    span: Span


@dataclass(frozen=True)
class Sql:
    """DuckDB's part of a script, with its words in normal form.

    `nested` are the bertql queries in it, each with its span, parentheses and all, were `text` at `span.start`.
    """

    text: str
    tokens: tuple[Token, ...]
    nested: tuple[tuple[Span, Command], ...]
    parameters: Mapping[str, Any]
    span: Span


@dataclass(frozen=True)
class NumberRange:
    first: int
    last: int
    span: Span


@dataclass(frozen=True)
class LayerMean:
    ranges: tuple[NumberRange, ...]
    span: Span


@dataclass(frozen=True)
class Shift:
    kind: str
    arguments: tuple[Any, ...]
    text: str
    span: Span


@dataclass(frozen=True)
class Clause:
    """Named after its grammar rule. `arguments` holds None where an optional part is left out."""

    name: str
    arguments: tuple[Any, ...]
    span: Span


@dataclass(frozen=True)
class Command:
    """A statement or a nested query. `verb` is its grammar rule, "sql" or "explain"."""

    verb: str
    operands: tuple[Any, ...]
    span: Span
    clauses: Mapping[str, Clause] = field(default_factory=dict)

    def arguments(self, clause: str) -> tuple[Any, ...]:
        """Empty if the clause is left out."""
        return self.clauses[clause].arguments if clause in self.clauses else ()

    def value(self, clause: str, default: Any = None) -> Any:
        """The value of a clause that takes one."""
        return self.clauses[clause].arguments[0].value if clause in self.clauses else default


Operand = Reference | Text | Mean | Sum | Selection | Labelled
Source = File | Reference | Selection | Command
