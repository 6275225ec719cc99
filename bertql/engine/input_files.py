"""Which local files a statement reads, so that INTO never replaces one of them."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from bertql.common.errors import BertqlError
from bertql.engine.scope import Scope
from bertql.language.boundaries import in_from_clauses
from bertql.language.scanner import Token, scan
from bertql.language.statements import Statement
from bertql.language.syntax import File, Reference, SqlText

_UNQUOTED_PATH = re.compile(r"\w+(?:\.\w+)+")  # DuckDB reads FROM words.csv too


def require_not_read(target: File, statement: Statement, scope: Scope) -> None:
    written = Path(target.path).expanduser()
    if not written.exists():
        return
    for pattern in _patterns(statement, target, scope):
        if any(path.samefile(written) for path in _files(pattern)):
            hint = "Write the result to another file, and rename that if it should replace this one."
            raise BertqlError(f'INTO would overwrite "{target.path}", which this statement reads', hint, target.span)


def _patterns(statement: Statement, target: File, scope: Scope) -> Iterator[str]:
    names: set[str] = set()
    for node in statement.walk():
        if isinstance(node, File) and node is not target:
            yield node.path
        elif isinstance(node, Reference):
            names.add(node.name)
        elif isinstance(node, SqlText):
            names.update(token.unquoted.lower() for token in node.tokens)
            yield from _in_sql(node.tokens)
            for token in in_from_clauses(node.tokens):
                value = node.parameters.get(token.text[1:].lower()) if token.kind == "parameter" else None
                yield from (path for path in (value if isinstance(value, list) else [value]) if isinstance(path, str))
    definitions = scope.session.sql.temporary_definitions()
    while used := names.intersection(definitions):
        tokens = list(scan(definitions.pop(min(used))))
        names.update(token.unquoted.lower() for token in tokens)
        yield from _in_sql(tokens)


def _in_sql(tokens: Sequence[Token]) -> Iterator[str]:
    sources = list(in_from_clauses(tokens))
    yield from (token.unquoted for token in sources if token.kind in ("string", "quoted"))
    yield from _UNQUOTED_PATH.findall(" ".join(token.text for token in sources).replace(" . ", "."))


def _files(pattern: str) -> Iterator[Path]:
    """A folder stands for all that is in it, and a member of an archive for the archive."""
    local = os.path.expanduser(re.sub("^(file|local)://", "", pattern.rpartition("::")[2]))
    for match in {local, *glob.iglob(local, recursive=True)}:
        if os.path.isdir(match):
            yield from filter(Path.is_file, Path(match).rglob("*"))
        elif os.path.isfile(match):
            yield Path(match)
