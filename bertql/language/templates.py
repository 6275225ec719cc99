"""A template string to a script and its parameters. Values are bound, and never pasted in."""

from string.templatelib import Template, convert
from typing import Any

from bertql.common.errors import BertqlError, Span
from bertql.language.scanner import scan


def script_of(template: Template) -> tuple[str, dict[str, Any]]:
    """Each value gets a name that says where it stands: $_1, $_2 and so on."""
    script, places = "", {}
    parameters: dict[str, Any] = {}
    for part in template:
        if isinstance(part, str):
            script += " " * (bool(parameters) and part[:1].isalnum()) + part  # or it would lengthen the name
            continue
        name, value = f"_{len(parameters) + 1}", convert(part.value, part.conversion)
        parameters[name] = format(value, part.format_spec) if part.format_spec else value
        places[len(script)] = part.expression
        script += f"${name}"
    try:
        _require_bound(script, places)
    except BertqlError as error:
        error.script = script
        raise
    return script, parameters


def _require_bound(script: str, places: dict[int, str]) -> None:
    for token in scan(script):
        if token.kind in ("string", "quoted"):
            for start in (start for start in places if token.start < start < token.end):
                hint = (
                    f"Write {{{places[start]}}} without quotes. To put it in a longer text, make that text in Python."
                )
                raise BertqlError(
                    f"{{{places[start]}}} is inside a string, where it cannot be bound", hint, Span(start, start + 3)
                )
