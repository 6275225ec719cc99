"""Writing a file whole or not at all, and so that it survives a power cut."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it into place if the block succeeds."""
    make_folder(path.parent)
    draft = path.with_name(f".{uuid4().hex[:12]}{path.suffix}")
    try:
        yield draft
        flush_to_disk(draft)
        os.replace(draft, path)
        flush_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    missing = [level for level in (folder, *folder.parents) if not level.is_dir()]
    folder.mkdir(parents=True, exist_ok=True)
    for level in missing:
        flush_folder(level.parent)


def flush_to_disk(path: Path) -> None:
    """Without this, a crash of the machine can leave a file that has its name and size, and zeros inside."""
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())


def flush_folder(folder: Path) -> None:
    """Makes the names in it last. Windows and some network file systems cannot do this, and do not need to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def flush_tree(folder: Path) -> None:
    """Everything in a folder, and then its own name."""
    for level, _, names in folder.walk(top_down=False):
        for name in names:
            flush_to_disk(level / name)
        flush_folder(level)
    flush_folder(folder.parent)


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def bytes_in(path: Path) -> int:
    """Of the files in a folder, at any depth."""
    return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
