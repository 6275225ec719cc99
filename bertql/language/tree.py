"""Lark's parse tree to typed nodes."""

import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from os import PathLike
from typing import Any

from lark import Tree

from bertql.common.errors import BertqlError, Span, suggest
from bertql.common.text import normalize
from bertql.language import syntax
from bertql.language.syntax import Clause, Data, Value

LARGEST_NUMBER = 2**31 - 1
_KEYWORD_RULES = re.compile(r"\w+_name|every|sign")

# Gives the class of the node for a verb's or a shift's rule.
type NodeClasses = Callable[[str], Callable[..., Any]]


class TreeBuilder:
    """A rule with a method here becomes that method's node. Any other rule is a clause."""

    def __init__(
        self,
        script: str,
        origin: int,
        parameters: Mapping[str, Any],
        read_masked: Callable[[str, int], Any],
        node_class: NodeClasses,
    ) -> None:
        self.script = script
        self.origin = origin
        self.parameters = parameters
        self.read_masked = read_masked
        self.node_class = node_class

    def arguments(self, tree: Tree) -> tuple[list[Any], dict[str, Any]]:
        """For the node of a verb or a shift: its operands in order, and its clauses and its span by name."""
        children = [child for child in map(self.node, tree.children) if child is not None]
        operands = [child for child in children if not isinstance(child, Clause)]
        return operands, {"span": self._span(tree), **_once_each(children)}

    def node(self, tree: Any) -> Any:
        if not isinstance(tree, Tree):
            return tree
        rule, span = str(tree.data), self._span(tree)
        if rule.endswith("_shift"):
            operands, named = self.arguments(tree)
            return self.node_class(rule)(*operands, label=self._label(rule.removesuffix("_shift"), span), **named)
        children = [self.node(child) for child in tree.children]
        if _KEYWORD_RULES.fullmatch(rule):
            return Value(_keyword(children[0]), span=span)
        if build := getattr(self, f"_build_{rule}", None):
            return build(span, *children)
        values = tuple(child.value if isinstance(child, Value) else child for child in children) or (True,)
        return Clause(rule, values if len(values) > 1 else values[0], span=span)

    def _build_list(self, _span: Span, *items: Any) -> tuple[Any, ...]:
        return items

    def _build_name(self, span: Span, token: Any) -> Value[str]:
        return Value(normalize(self._unmasked(token)).lower(), span=span)

    def _build_string_or_data(self, span: Span, token: Any) -> Value[str] | Data:
        if not token.startswith("$"):
            return Value(self._unmasked(token)[1:-1].replace(token[0] * 2, token[0]), span=span)
        value = parameter(self.parameters, token, span)
        if isinstance(value, str | PathLike | Real):
            return Value(str(value), span=span)
        return Data(str(token), value, span=span)

    def _build_string(self, span: Span, token: Any) -> Value[str]:
        if isinstance(node := self._build_string_or_data(span, token), Data):
            raise BertqlError(f"{token} must be text, not {type(node.value).__name__}", "Pass a string.", span)
        return node

    def _build_fraction(self, span: Span, token: str) -> Value[float]:
        value = parameter(self.parameters, token, span) if token.startswith("$") else token
        try:
            return Value(float(str(value)), span=span)
        except ValueError:
            raise BertqlError(f"{token} must be a number, not {str(value)[:40]!r}", "Pass a number.", span) from None

    def _build_group_column(self, span: Span, token: Any) -> Value[str]:
        return self._build_name(span, token) if token.type == "NAME" else self._build_string(span, token)

    def _build_numeral(self, span: Span, token: str) -> Value[str]:
        return Value(str(token), span=span)

    def _build_signed_integer(self, span: Span, token: str) -> Value[int]:
        number = self._build_fraction(span, token).value
        if abs(number) > LARGEST_NUMBER:
            raise BertqlError("this number is too large", f"The limit is {LARGEST_NUMBER:,}.", span)
        if not number.is_integer():
            raise BertqlError(f"{token} must be a whole number, not {number}", "Pass a whole number.", span)
        return Value(int(number), span=span)

    def _build_integer(self, span: Span, token: str) -> Value[int]:
        number = self._build_signed_integer(span, token)
        if number.value < 0:
            raise BertqlError(f"{token} must not be negative", "Pass 0 or more.", span)
        return number

    def _build_file(self, span: Span, path: Value[str], encoding: Value[str] | None) -> syntax.File:
        return syntax.File(path.value, encoding.value if encoding else None, span=span)

    def _build_input_file(self, span: Span, given: Value[str] | Data, encoding: Value[str] | None) -> syntax.Source:
        if not isinstance(given, Data):
            return self._build_file(span, given, encoding)
        if encoding:
            raise BertqlError(f"{given.name} is not a file, so it has no encoding", "Leave ENCODING out.", span)
        return given

    def _build_reference(
        self,
        span: Span,
        name: Value[str],
        model: Value[str] | None,
        part: Value[str] | None,
        later_model: Value[str] | None = None,
    ) -> syntax.Reference:
        if model and later_model:
            raise BertqlError("a set has one model", "Remove one @.", later_model.span)
        return syntax.Reference(name.value, part.value if part else None, model or later_model, span=span)

    def _build_text(self, span: Span, collection: syntax.Reference | None, given: Value[str] | Data) -> syntax.Operand:
        if isinstance(given, Data):
            return syntax.Array(collection, given, span=span)
        return syntax.Text(collection, normalize(given.value), span=span)

    def _build_mean(self, span: Span, operand: syntax.Operand) -> syntax.Mean:
        return syntax.Mean(operand, span=span)

    def _build_sum(self, span: Span, *parts: Any) -> syntax.Sum:
        signs = [1, *(-1 if sign.value == "-" else 1 for sign in parts[1::2])]
        return syntax.Sum(tuple(zip(signs, parts[::2], strict=True)), span=span)

    def _build_labelled(self, span: Span, operand: syntax.Operand, label: Value[str]) -> syntax.Labelled:
        return syntax.Labelled(operand, label.value, span=span)

    def _build_selection(self, span: Span, operand: syntax.Operand, *clauses: Clause[Any] | None) -> syntax.Selection:
        return syntax.Selection(operand, span=span, **_once_each(clauses))

    def _build_where(self, span: Span, token: Any) -> Clause[syntax.SqlText]:
        return Clause("where", self.read_masked("condition", self.origin + token.start_pos), span=span)

    def _build_expression(self, span: Span, _token: str) -> syntax.SqlText:
        return self.read_masked("expression", span.start)

    def _build_subquery(self, span: Span, _token: str) -> syntax.Source:
        return self.read_masked("subquery", span.start)

    def _build_table(self, span: Span, token: Any, part: str | None = None) -> syntax.Source:
        if token.type == "SUBQUERY":
            return self._build_subquery(span, token)
        if token.type == "PARAMETER":
            return Data(str(token), parameter(self.parameters, token, span), span=span)
        return syntax.Reference(self._build_name(span, token).value, part and part.lower(), span=span)

    def _build_number_range(self, span: Span, first: Value[int], last: Value[int] | None) -> syntax.NumberRange:
        return syntax.NumberRange(first.value, (last or first).value, last is None, span=span)

    def _build_layer_mean(self, span: Span, ranges: syntax.Ranges) -> syntax.LayerMean:
        return syntax.LayerMean(ranges, span=span)

    def _build_per_word(self, span: Span, count: Value[int]) -> syntax.PerWord:
        return syntax.PerWord(count.value, span=span)

    def _build_span_offsets(self, span: Span, *columns: Value[str] | None) -> syntax.SpanColumns:
        return syntax.SpanColumns("offsets", tuple(column.value for column in columns if column), span=span)

    def _build_span_word(self, span: Span, column: Value[str]) -> syntax.SpanColumns:
        return syntax.SpanColumns("word", (column.value,), span=span)

    def _build_span_position(self, span: Span, column: Value[str]) -> syntax.SpanColumns:
        return syntax.SpanColumns("position", (column.value,), span=span)

    def _build_span_marked(self, span: Span) -> syntax.SpanColumns:
        return syntax.SpanColumns("marked", span=span)

    def _label(self, name: str, span: Span) -> str:
        _, parenthesis, arguments = self.script[span.start : span.end].partition("(")

        def shown(used: re.Match[str]) -> str:
            value = self.parameters.get(used[1].lower())
            return str(value) if isinstance(value, str | PathLike | Real) else used[0]

        return name + parenthesis + " ".join(re.sub(r"\$(\w+)", shown, arguments).split())

    def _unmasked(self, token: Any) -> str:
        return self.script[self.origin + token.start_pos : self.origin + token.end_pos]

    def _span(self, tree: Tree) -> Span:
        return Span(self.origin + tree.meta.start_pos, self.origin + tree.meta.end_pos)


def parameter(parameters: Mapping[str, Any], written: str, span: Span) -> Any:
    name = written[1:].lower()
    if name not in parameters:
        how = f"Give it one with --set {name}=value, or in Python with query(text, {name}=value)."
        raise BertqlError(f"{written} has no value", suggest(written, [f"${known}" for known in parameters], how), span)
    return parameters[name]


def _keyword(token: Any) -> str:
    """As the grammar spells it. Ignoring case, a Turkish dotless i matches I, and does not lower-case to i."""
    return token.lower() if token.isascii() else token.type.lower()


def _once_each(nodes: Iterable[Any]) -> dict[str, Clause[Any]]:
    clauses: dict[str, Clause[Any]] = {}
    for node in nodes:
        if isinstance(node, Clause) and clauses.setdefault(node.name, node) is not node:
            hint = "Keep one. A sweep is one clause with a list, such as LAYER 1, 5."
            raise BertqlError("this clause is given twice", hint, node.span)
    return clauses
