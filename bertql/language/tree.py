"""Lark's parse tree to the syntax tree."""

import re
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from os import PathLike
from typing import Any

from lark import Tree

from bertql.common.errors import BertqlError, Span, suggest
from bertql.common.text import normalize
from bertql.language import syntax
from bertql.language.syntax import Clause, Command, Value

LARGEST_NUMBER = 2**31 - 1
_KEYWORD_RULES = re.compile(r"\w+_name|every|per_word|context_unit|sign")
_SHIFT_RULES = {"mean_shift": "mean", "abtt": "abtt", "procrustes": "procrustes"}


class TreeBuilder:
    """A rule with a method here becomes that method's node. Any other rule is a clause."""

    def __init__(
        self, script: str, origin: int, parameters: Mapping[str, Any], read_masked: Callable[[str, int], Any]
    ) -> None:
        self.script = script
        self.origin = origin
        self.parameters = parameters
        self.read_masked = read_masked

    def command(self, tree: Tree) -> Command:
        children = [self.node(child) for child in tree.children]
        operands = tuple(child for child in children if child is not None and not isinstance(child, Clause))
        return Command(str(tree.data), operands, self._span(tree), _once_each(children))

    def node(self, tree: Any) -> Any:
        if not isinstance(tree, Tree):
            return tree
        rule, span, children = str(tree.data), self._span(tree), [self.node(child) for child in tree.children]
        if _KEYWORD_RULES.fullmatch(rule):
            return Value(_keyword(children[0]), span)
        if rule in _SHIFT_RULES:
            return syntax.Shift(_SHIFT_RULES[rule], tuple(children), self._written(span), span)
        build = getattr(self, f"_build_{rule}", None)
        return build(span, *children) if build else Clause(rule, tuple(children), span)

    def _build_name(self, span: Span, token: Any) -> Value:
        return Value(normalize(self._unmasked(token)).lower(), span)

    def _build_string(self, span: Span, token: Any) -> Value:
        if not token.startswith("$"):
            return Value(self._unmasked(token)[1:-1].replace(token[0] * 2, token[0]), span)
        value = parameter(self.parameters, token, span)
        if not isinstance(value, str | PathLike | Real):
            raise BertqlError(f"{token} must be text, not {type(value).__name__}", "Pass a string.", span)
        return Value(str(value), span)

    def _build_fraction(self, span: Span, token: str) -> Value:
        value = parameter(self.parameters, token, span) if token.startswith("$") else token
        try:
            return Value(float(str(value)), span)
        except ValueError:
            raise BertqlError(f"{token} must be a number, not {str(value)[:40]!r}", "Pass a number.", span) from None

    def _build_signed_integer(self, span: Span, token: str) -> Value:
        number = self._build_fraction(span, token).value
        if abs(number) > LARGEST_NUMBER:
            raise BertqlError("this number is too large", f"The limit is {LARGEST_NUMBER:,}.", span)
        if not number.is_integer():
            raise BertqlError(f"{token} must be a whole number, not {number}", "Pass a whole number.", span)
        return Value(int(number), span)

    def _build_integer(self, span: Span, token: str) -> Value:
        number = self._build_signed_integer(span, token)
        if number.value < 0:
            raise BertqlError(f"{token} must not be negative", "Pass 0 or more.", span)
        return number

    def _build_file(self, span: Span, path: Value, encoding: Value | None) -> syntax.File:
        return syntax.File(path.value, encoding.value if encoding else None, span)

    def _build_reference(
        self, span: Span, name: Value, model: Value | None, part: Value | None, later_model: Value | None = None
    ) -> syntax.Reference:
        if model and later_model:
            raise BertqlError("a set has one model", "Remove one @.", later_model.span)
        return syntax.Reference(name.value, part.value if part else None, model or later_model, span)

    def _build_text(self, span: Span, home: syntax.Reference | None, text: Value) -> syntax.Text:
        return syntax.Text(home, normalize(text.value), span)

    def _build_mean(self, span: Span, operand: syntax.Operand) -> syntax.Mean:
        return syntax.Mean(operand, span)

    def _build_sum(self, span: Span, *parts: Any) -> syntax.Sum:
        signs = [1, *(-1 if sign.value == "-" else 1 for sign in parts[1::2])]
        return syntax.Sum(tuple(zip(signs, parts[::2], strict=True)), span)

    def _build_labelled(self, span: Span, operand: syntax.Operand, label: Value) -> syntax.Labelled:
        return syntax.Labelled(operand, label.value, span)

    def _build_selection(self, span: Span, operand: syntax.Operand, *clauses: Clause | None) -> syntax.Selection:
        return syntax.Selection(operand, _once_each(clauses), span)

    def _build_where(self, span: Span, token: Any) -> Clause:
        return Clause("where", (self.read_masked("condition", self.origin + token.start_pos),), span)

    def _build_subquery(self, span: Span, _token: str) -> Command:
        return self.read_masked("subquery", span.start)

    def _build_plotted(self, span: Span, token: Any, part: str | None = None) -> syntax.Reference | Command:
        if token.type == "SUBQUERY":
            return self._build_subquery(span, token)
        return syntax.Reference(self._build_name(span, token).value, part and part.lower(), None, span)

    def _build_columns(self, _span: Span, *names: Value) -> tuple[Value, ...]:
        return names

    def _build_number_range(self, span: Span, first: Value, last: Value | None) -> syntax.NumberRange:
        return syntax.NumberRange(first.value, (last or first).value, span)

    def _build_layer_mean(self, span: Span, *ranges: syntax.NumberRange) -> syntax.LayerMean:
        return syntax.LayerMean(ranges, span)

    def _build_plain_shift(self, span: Span, token: Any) -> syntax.Shift:
        return syntax.Shift(_keyword(token), (), _keyword(token), span)

    def _written(self, span: Span) -> str:
        """As a label, so with the parameters' values."""
        name, parenthesis, arguments = self.script[span.start : span.end].partition("(")
        arguments = re.sub(r"\$(\w+)", lambda used: str(self.parameters.get(used[1].lower(), used[0])), arguments)
        return name.strip().lower() + parenthesis + " ".join(arguments.split())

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


def _once_each(nodes: Iterable[Any]) -> dict[str, Clause]:
    clauses: dict[str, Clause] = {}
    for node in nodes:
        if isinstance(node, Clause) and clauses.setdefault(node.name, node) is not node:
            hint = "Keep one. A sweep is one clause with a list, such as LAYER 1, 5."
            raise BertqlError("this clause is given twice", hint, node.span)
    return clauses
