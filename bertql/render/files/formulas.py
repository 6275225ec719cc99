"""Text that a spreadsheet would run as a formula when it opens a CSV file."""

import re

_SIGN = re.compile(r"\s*(?:(?P<equals>[=＝])|[-+@－＋＠])")
_NUMBER = r"(?:\d++[.,]?\d*+|\.\d++)(?:[eE][-+]?\d++)?+%?"
_OPERATOR = r"[-+*/^&=<>]"
_CELL = r"\$?[A-Za-z]{1,3}\$?\d++"
_ARITHMETIC = re.compile(rf'[-+(\s]*+(?:{_CELL}[\s)]*+(?:$|:|{_OPERATOR})|(?:{_NUMBER}|"[^"]*+")[\s)]*+{_OPERATOR}.)')
_CALL_OR_LINK = re.compile(rf"\w\(|(?:^|{_OPERATOR}|\()\s*+[\w.]++\s++\(|![\w$']|\|")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


def as_spreadsheet_text(text: str) -> str:
    """An apostrophe marks a cell as text.

    After +, - or @ it is added only where something would be computed, so "-5", "-ing", "@name" and a line of
    dialogue stay as they are.
    """
    if not (sign := _SIGN.match(text)) or not _LETTER_OR_DIGIT.search(rest := text[sign.end() :]):
        return text
    return f"'{text}" if sign["equals"] or _ARITHMETIC.match(rest) or _CALL_OR_LINK.search(rest) else text
