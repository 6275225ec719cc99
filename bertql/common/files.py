"""Writing a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it into place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex[:12]}{path.suffix}")
    try:
        yield draft
        flush_to_disk(draft)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def flush_to_disk(path: Path) -> None:
    """Without this, a crash of the machine can leave a file that has its name and size, and zeros inside."""
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())


def bytes_in(path: Path) -> int:
    """Of the files in a folder, at any depth."""
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
