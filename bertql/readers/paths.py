"""Paths, globs, folders and URLs, opened as bytes or as text."""

import codecs
import io
import lzma
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from compression.zstd import ZstdError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import IO, Any
from zipfile import BadZipFile

import fsspec
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.zip import ZipFileSystem
from fsspec.utils import infer_compression

from bertql.common.errors import BertqlError, suggest
from bertql.common.text import without_secrets
from bertql.readers.decoding import decoding_error

TYPED_SUFFIXES = frozenset({".parquet", ".json", ".jsonl", ".ndjson"})
SPREADSHEET_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
_DOCUMENT_SUFFIXES = frozenset({".pdf", ".docx", ".odt", ".rtf", ".epub"})
_TAR_ARCHIVE = re.compile(r"\.(tar(\.(gz|bz2|xz|zst|lzma))?|tgz|tbz2?|txz|tzst)$", re.IGNORECASE)
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, ZstdError, BadZipFile)
_PEEK_BYTES = 1 << 16


@dataclass(frozen=True)
class SourceFile:
    """A file, and what the statement says about reading it. Only `name` is safe to show or to store."""

    filesystem: Any = field(repr=False)
    path: str = field(repr=False)
    name: str
    encoding: str
    columns: tuple[str, ...] | None = None
    separator: str | None = None
    archive: str | None = None  # the name of the zip archive that holds it, if `name` does not say

    @property
    def compression(self) -> str | None:
        return infer_compression(self.name.lower())

    @property
    def suffix(self) -> str:
        """The extension under any compression, in lower case."""
        path = PurePosixPath(self.name.lower())
        return PurePosixPath(path.stem).suffix if self.compression else path.suffix

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    def stamp(self) -> list[str | int]:
        """Of a local file. Any write changes its ctime, which no program can set back."""
        with _reading(self):
            status = os.stat(self.path)
        return [self.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    def error(self, line: int, cause: str, hint: str) -> BertqlError:
        return BertqlError(f"{self.name}, line {line}: {cause}", hint)

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        """Decompressed."""
        with _reading(self), ExitStack() as stack:
            try:
                stream = stack.enter_context(fsspec.core.OpenFile(self.filesystem, self.path, "rb", self.compression))
            except RuntimeError as error:  # what zipfile raises for a password, or for a method such as Deflate64
                cause = "it has a password" if "password" in str(error) else str(error)
                raise _unreadable(self, cause, "Unpack it, and name the copy.") from None
            yield stream

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """Text whose lines end at line feeds, as `wc -l` counts them, or at carriage returns if it has only those."""
        if self.suffix in SPREADSHEET_SUFFIXES:
            raise BertqlError(f"{self.name} is a spreadsheet, not text", "Save it as text in UTF-8.")
        if self.suffix in _DOCUMENT_SUFFIXES:
            raise BertqlError(f"{self.name} is a formatted document, not text", "Save it as plain text in UTF-8.")
        if _TAR_ARCHIVE.search(self.name):
            raise BertqlError(
                f"{self.name} is a tar archive, not text", "Unpack it, and name the files or their folder."
            )
        newline = None
        try:
            with self.open_bytes() as stream:
                buffered = io.BufferedReader(stream, _PEEK_BYTES)  # type: ignore[type-var]
                newline = line_ending(buffered.peek().decode(self.encoding, "ignore"))
                with io.TextIOWrapper(buffered, self.encoding, newline=newline) as text:
                    yield text
        except UnicodeError as error:
            with self.open_bytes() as stream:
                raise decoding_error(stream, self.name, self.encoding, newline) from error


def line_ending(text: str) -> str | None:
    """The `newline` with which to read lines from text that starts so."""
    return None if "\r" in text and "\n" not in text else "\n"


def find_files(
    pattern: str, encoding: str | None = None, columns: Sequence[str] | None = None, separator: str | None = None
) -> list[SourceFile]:
    """The files that a path, glob, folder, zip archive or URL names, in a fixed order, without hidden ones."""
    settings = _codec(encoding or "utf-8"), tuple(columns) if columns else None, _separator(separator)
    shown = without_secrets(pattern) if "://" in pattern else pattern
    try:
        filesystem, path = fsspec.url_to_fs(pattern)
        if filesystem.isfile(path):
            paths, root = [path], None
        elif pattern and filesystem.isdir(path):
            paths, root = _visible(filesystem.find(path), path), path.rstrip("/")
        else:
            paths = _visible(filter(filesystem.isfile, filesystem.glob(path)), path)
            root = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
    except ImportError as error:
        hint = "Install that with pip, or download the file and name the copy."
        raise BertqlError(f'cannot open "{shown}": {error}', hint) from None
    except Exception as error:  # each file system has exceptions of its own
        cause = without_secrets(str(error))
        raise BertqlError(f'cannot reach "{shown}": {cause}', "Check the address and your connection.") from None
    if not paths:
        raise _nothing_found(shown)
    files = [SourceFile(filesystem, one, _name(one, root, "://" in pattern), *settings) for one in sorted(paths)]
    return [member for file in files for member in _members(file, is_alone=root is None)]


def _name(path: str, root: str | None, is_url: bool) -> str:
    """The path below the folder that was searched, or else the base name."""
    if root is not None and path.startswith(f"{root}/"):
        name = path.removeprefix(f"{root}/")
        return name.partition("?")[0] if is_url else name
    return PurePosixPath(without_secrets(path).partition("?")[0] if is_url else path).name


def _members(file: SourceFile, is_alone: bool) -> list[SourceFile]:
    """A zip archive is a folder. Opened as a compressed file, it would give only its first member."""
    if file.compression != "zip":
        return [file]
    with _reading(file):
        archive = ZipFileSystem(fsspec.core.OpenFile(file.filesystem, file.path))
    members = sorted(_visible(archive.find(""), ""))
    if not members:
        raise BertqlError(f"{file.name} holds no file", "Check the archive.")
    folder, named = ("", file.name) if is_alone else (f"{file.name}/", None)
    return [replace(file, filesystem=archive, path=member, name=folder + member, archive=named) for member in members]


def _visible(paths: Iterable[str], asked_for: str) -> list[str]:
    """As in a shell, a name that starts with a dot matches only where the dot was written. Excel's locks start ~$."""
    written = f"/{asked_for}".count("/.")
    return [path for path in paths if f"/{path}".count("/.") <= written and "/~$" not in f"/{path}"]


@contextmanager
def _reading(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except BertqlError, UnicodeError:
        raise
    except Exception as error:
        if file.is_local and not isinstance(error, _DAMAGE):  # other file systems have exceptions of their own
            raise
        raise _unreadable(file, str(error), "Check that it is whole and readable.") from None


def _unreadable(file: SourceFile, cause: str, hint: str) -> BertqlError:
    name = f"{file.name} in {file.archive}" if file.archive else file.name
    return BertqlError(f"cannot read {name}: {without_secrets(cause)}", hint)


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise BertqlError(f'"{encoding}" is not a text encoding', 'Try "utf-8", "cp1252" or "utf-16".') from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" else name


def _separator(written: str | None) -> str | None:
    if written is not None and (not written or re.search('["\r\n]', written)):
        raise BertqlError("a separator cannot be empty, a quotation mark or a line break", 'Write, say, SEPARATOR ";".')
    return written and written.replace(r"\t", "\t")


def _nothing_found(pattern: str) -> BertqlError:
    if "://" in pattern:
        return BertqlError(f'there is no file "{pattern}"', "Check the address, and that you have access to it.")
    hint = f"A relative path starts at {os.getcwd()}." if not os.path.isabs(pattern) else "Check the path."
    if re.search(r"[*?\[]", pattern) or os.path.isdir(pattern):
        return BertqlError(f'"{pattern}" matches no file', hint)
    folder, name = os.path.split(pattern)
    if os.access(folder or ".", os.R_OK) and os.path.isdir(folder or "."):
        hint = suggest(name, os.listdir(folder or ".")) or hint
    return BertqlError(f'there is no file "{pattern}"', hint)
