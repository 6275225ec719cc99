"""Scripts, and reading them from files and standard input."""

import sys
from dataclasses import dataclass
from pathlib import Path

from bertql.common.errors import BertqlError

STANDARD_INPUT = "-"


@dataclass(frozen=True)
class Script:
    text: str
    file: str | None = None


def read_scripts(pattern: str) -> list[Script]:
    """One script, or those that a glob or a folder names."""
    try:
        if pattern == STANDARD_INPUT:
            return [Script(sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n"))]
        return _read_files(pattern)
    except (BertqlError, UnicodeError) as error:
        if not isinstance(error.__cause__ or error, UnicodeError):
            raise
        name = "standard input" if pattern == STANDARD_INPUT else pattern
        raise BertqlError(f"{name} is not UTF-8 text", "Save the script as UTF-8.") from error


def _read_files(pattern: str) -> list[Script]:
    from bertql.readers.paths import SourceFile, find_files

    if Path(pattern).is_fifo() or Path(pattern).is_char_device():  # such as -f <(generate) and -f /dev/stdin
        return [Script(Path(pattern).read_text(encoding="utf-8-sig"), pattern)]

    def text_of(file: SourceFile) -> str:
        with file.open() as stream:
            return stream.read()

    files = find_files(pattern)
    return [Script(text_of(file), pattern if len(files) == 1 else file.name) for file in files]
