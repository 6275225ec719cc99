"""Paths, globs, folders and URLs, opened as bytes or as text."""

import codecs
import lzma
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any
from zipfile import BadZipFile

import fsspec
from fsspec.implementations.zip import ZipFileSystem
from fsspec.utils import infer_compression

from bertql.common.errors import BertqlError, suggest

_SPREADSHEETS = (".xlsx", ".xls", ".ods")
_DOCUMENTS = (".pdf", ".docx", ".odt", ".rtf", ".epub")


@dataclass(frozen=True)
class SourceFile:
    filesystem: Any
    path: str
    encoding: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def suffix(self) -> str:
        """The extension under any compression, in lower case."""
        path = PurePosixPath(self.name.lower())
        return PurePosixPath(path.stem).suffix if infer_compression(path.name) else path.suffix

    @contextmanager
    def open(self, mode: str = "rt") -> Iterator[IO[Any]]:
        """Decompressed, and in text mode decoded with universal newlines."""
        if self.suffix in _SPREADSHEETS:
            raise BertqlError(f"{self.name} is a spreadsheet, not text", "Save it as CSV in UTF-8.")
        if self.suffix in _DOCUMENTS:
            raise BertqlError(f"{self.name} is a formatted document, not text", "Save it as plain text in UTF-8.")
        compression = infer_compression(self.name.lower())
        opened = fsspec.core.OpenFile(self.filesystem, self.path, mode, compression, self.encoding)
        with _reading(self), opened as stream:
            yield stream


def find_files(pattern: str, encoding: str | None = None) -> list[SourceFile]:
    """The files that a path, glob, folder, zip archive or URL names, in a fixed order, without hidden ones."""
    codec = _codec(encoding or "utf-8")
    try:
        filesystem, path = fsspec.url_to_fs(pattern)
        if filesystem.isfile(path):
            paths = [path]
        elif pattern and filesystem.isdir(path):
            paths = _visible(filesystem.find(path), path)
        else:
            paths = _visible(filter(filesystem.isfile, filesystem.glob(path)), path)
    except ImportError as error:
        hint = "Install that with pip, or download the file and name the copy."
        raise BertqlError(f'cannot open "{pattern}": {error}', hint) from error
    except Exception as error:  # each file system has exceptions of its own
        raise BertqlError(f'cannot reach "{pattern}": {error}', "Check the address and your connection.") from error
    if not paths:
        raise _nothing_found(pattern)
    return [file for found in sorted(paths) for file in _members(SourceFile(filesystem, found, codec))]


def _members(file: SourceFile) -> list[SourceFile]:
    """A zip archive is a folder. Opened as a compressed file, it would give only its first member."""
    if not file.name.lower().endswith(".zip"):
        return [file]
    with _reading(file):
        archive = ZipFileSystem(fsspec.core.OpenFile(file.filesystem, file.path))
    members = sorted(_visible(archive.find(""), ""))
    if not members:
        raise BertqlError(f"{file.name} holds no file", "Check the archive.")
    return [SourceFile(archive, member, file.encoding) for member in members]


def _visible(paths: Iterable[str], asked_for: str) -> list[str]:
    """As in a shell, a name that starts with a dot matches only where the dot was written."""
    written = f"/{asked_for}".count("/.")
    return [path for path in paths if f"/{path}".count("/.") <= written]


@contextmanager
def _reading(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise BertqlError(
            f"{file.name} is not {file.encoding.removesuffix('-sig').upper()} text",
            'Name its encoding after the path, such as ENCODING "latin-1", "cp1252" or "utf-16".',
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile) as error:
        raise BertqlError(f"cannot read {file.name}: {error}", "Check that it is whole and readable.") from error


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise BertqlError(f'"{encoding}" is not a text encoding', 'Try "utf-8", "latin-1" or "utf-16".') from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" else name


def _nothing_found(pattern: str) -> BertqlError:
    hint = f"A relative path starts at {os.getcwd()}." if not os.path.isabs(pattern) else "Check the path."
    if re.search(r"[*?\[]", pattern) or os.path.isdir(pattern):
        return BertqlError(f'"{pattern}" matches no file', hint)
    folder, name = os.path.split(pattern)
    if os.access(folder or ".", os.R_OK) and os.path.isdir(folder or "."):
        hint = suggest(name, os.listdir(folder or ".")) or hint
    return BertqlError(f'there is no file "{pattern}"', hint)
