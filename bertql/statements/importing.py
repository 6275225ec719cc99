"""IMPORT, from its clauses to a build."""

from collections.abc import Iterator

import numpy as np

from bertql.build.importing import Importer
from bertql.common.errors import BertqlError, pointing_at
from bertql.common.models import NO_MODEL
from bertql.common.text import byte_size, counted, listed
from bertql.engine.operands import at_least_one
from bertql.engine.scope import Scope
from bertql.engine.sources import files_of
from bertql.language.syntax import Command
from bertql.statements.collections import check_collection_name


def run_import(command: Command, scope: Scope) -> None:
    scope.session.store.require_writable()
    importer = _importer(command, scope)
    with pointing_at(command.operands[1].span):
        importer.run()


def import_steps(command: Command, scope: Scope) -> Iterator[tuple[str, str]]:
    importer = _importer(command, scope)
    with pointing_at(command.operands[1].span):
        contents = importer.survey()
    if importer.already_built(contents):
        yield "build", "nothing to do: it is already built from these inputs"
        return
    vocabulary = contents.vocabulary
    words, width = len(vocabulary.words), contents.model.width
    yield "read", f"{len(vocabulary.kept):,} vectors, {width:,} wide"
    yield from (("skip", note) for note in vocabulary.notes)
    yield "write", f"{counted(words, 'word')} as layer 0, in {importer.precision}"
    yield "disk", f"{byte_size(words * width * np.dtype(importer.precision).itemsize)}, and as much again meanwhile"


def _importer(command: Command, scope: Scope) -> Importer:
    name, source = command.operands
    check_collection_name(name, NO_MODEL, scope)
    limit = command.clauses.get("limit")
    file, *others = files_of(source)
    if others:
        names = listed([file.name, *(other.name for other in others[:4]), *["more"] * (len(others) > 4)])
        hint = 'Name one. In an archive, that is "zip://member.txt::archive.zip".'
        raise BertqlError(f"IMPORT reads one file, and these are {names}", hint, source.span)
    return Importer(
        scope.session.store,
        scope.session.reporter,
        name.value,
        file,
        case=command.value("case"),
        limit=at_least_one(limit) if limit else None,
        precision=command.value("precision", "float32"),
        replace="replace" in command.clauses,
    )
