"""The path that a table or a figure is written to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bertql.common.errors import BertqlError, Span
from bertql.common.files import replacing

FIGURE_SUFFIXES = (".png", ".svg", ".pdf", ".html")


def check_writable(path: str, example: str, span: Span | None = None) -> None:
    """Refuse, before the query runs, a path that could not be written after it. `example` is a good file name."""
    target = _local(path)
    if "://" in path:
        raise BertqlError(f'"{path}" is not a local path', "Write to a local file, and copy that.", span)
    if path.endswith(("/", os.sep)) or target.is_dir():
        raise BertqlError(f'"{path}" is a folder', f'Name a file, such as "{Path(path) / example}".', span)
    folder = next(parent for parent in target.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise BertqlError(f'cannot write "{path}": {folder} is not a writable folder', "Choose another path.", span)


@contextmanager
def writing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    try:
        with replacing(_local(path)) as draft:
            yield draft
    except OSError as error:
        hint = "Check the path, its permissions and the free space."
        raise BertqlError(f'cannot write "{path}": {error.strerror or error}', hint) from error


def _local(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))
