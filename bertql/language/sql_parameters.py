"""The values of the parameters in a piece of SQL."""

import os
import re
from collections.abc import Mapping, Sequence, Set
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
            name, value = token.text[1:].lower(), _plain(parameter(given, token.text, token.span))
            values.setdefault(name, normal_value(value))
            if isinstance(value, str) and _NUMERAL.fullmatch(value) and _wants_number(tokens, index):
                values[name] = Decimal(value) if "." in value else int(value)
    return values


def _plain(value: Any) -> Any:
    """In Python's own types, since DuckDB binds few others."""
    if type(value).__module__ == "numpy" and value.dtype.str.endswith("[ns]"):  # or these times would be integers
        value = value.astype(value.dtype.str.replace("ns", "us"))
    for method in ("tolist", "to_pylist", "as_py"):  # NumPy, pandas, torch and Arrow
        if hasattr(value, method):
            value = getattr(value, method)()
            break
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range | Set):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _wants_number(tokens: Sequence[Token], index: int) -> bool:
    before = "".join(token.key for token in tokens[max(0, index - 4) : index])
    after = "".join(token.key for token in tokens[index + 1 : index + 3])
    return after != "::" and bool(_NUMERIC_BEFORE.search(before) or _NUMERIC_AFTER.match(after))
