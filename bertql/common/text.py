"""The one normal form of users' text, and how text is shown."""

import re
import unicodedata
from collections.abc import Iterable

# Soft hyphen, zero-width space, word joiner and byte-order mark: they split a word for some tokenizers and not others.
_INVISIBLE = re.compile("[\u00ad\u200b\u2060\ufeff]")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CREDENTIALS = re.compile(r"(?<=://)(?:[^\s/@:]*:(?!\d+/)(?:(?!://)[^\s\"'])*|[^\s/\"']*)@")
_QUERY_STRING = re.compile(r"(://[^\s?\"']*)\?[^\s\"']*|\?[^\s=\"']+=[^\s\"']*")


def normalize(text: str) -> str:
    """Corpora, dictionaries and queries all pass through here, so equal words are equal strings."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def printable(text: str) -> str:
    """One line that cannot steer a terminal: control characters are spelled out, tabs and line breaks are spaces."""
    return _CONTROL.sub(lambda match: " " if match[0] in "\t\r\n" else ascii(match[0])[1:-1], text)


def without_secrets(text: str) -> str:
    """The text without the user, password and query string of any URL in it."""
    return _QUERY_STRING.sub(r"\1", _CREDENTIALS.sub("", text))


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    """The items as prose: "a, b and c"."""
    *most, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(most)} {conjunction} {last}" if most else last


def as_typed(name: str) -> str:
    """A column's name as a query must write it."""
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def byte_size(size: float) -> str:
    unit, name = next(((unit, name) for unit, name in ((1e9, "GB"), (1e6, "MB")) if size >= unit), (1e3, "kB"))
    return f"{size / unit:,.1f} {name}"
