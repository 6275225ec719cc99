"""The values of the parameters in a piece of SQL."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from bertql.language.scanner import Token
from bertql.language.sql_text import normal_value
from bertql.language.tree import parameter

_NUMERAL = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,18})?|\.[0-9]{1,18})")
_NUMERIC_BEFORE = re.compile(r"(?:(?<![<-])>=?|<=?|[-+*/%]|BETWEEN|BETWEEN.*AND)\(*$")
_NUMERIC_AFTER = re.compile(r"<(?!>)|>|-(?!>)|[+*/%]|BETWEEN")


def sql_parameters(tokens: Sequence[Token], given: Mapping[str, Any]) -> dict[str, Any]:
    """Text that is ordered or calculated with becomes a number. DuckDB would round "2.5" to compare it with a count."""
    values: dict[str, Any] = {}
    for index, token in enumerate(tokens):
        if token.kind == "parameter":
            name, value = token.text[1:].lower(), parameter(given, token.text, token.span)
            values.setdefault(name, normal_value(value))
            if isinstance(value, str) and _NUMERAL.fullmatch(value) and _wants_number(tokens, index):
                values[name] = Decimal(value) if "." in value else int(value)
    return values


def _wants_number(tokens: Sequence[Token], index: int) -> bool:
    before = "".join(token.key for token in tokens[max(0, index - 4) : index])
    after = "".join(token.key for token in tokens[index + 1 : index + 3])
    return after != "::" and bool(_NUMERIC_BEFORE.search(before) or _NUMERIC_AFTER.match(after))
