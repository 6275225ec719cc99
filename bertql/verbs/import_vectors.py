"""IMPORT name FROM source"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bertql.build.importing import Importer
from bertql.common.errors import BertqlError, Span, pointing_at
from bertql.common.text import byte_size, counted, listed
from bertql.engine.builds import check_collection_name
from bertql.engine.scope import Scope
from bertql.engine.sources import files_of
from bertql.engine.steps import Line, Step
from bertql.language.statements import Help, Statement
from bertql.language.syntax import Clause, File, Flag, Source, Value, at_least_one, value_of


@dataclass(frozen=True)
class ImportVectors(Statement):
    name: Value[str]
    source: Source
    case: Clause[str] | None = None
    language: Clause[str] | None = None
    limit: Clause[int] | None = None
    precision: Clause[str] | None = None
    replace: Flag | None = None

    help = Help(
        "read word2vec, GloVe or fastText vectors, or a table of them, as layer 0 of no model.",
        'IMPORT name FROM "file.vec" | table [CASE …] [LIMIT n] [PRECISION …] [REPLACE]',
        'VECTORS en LAYER 8 INTO "en.vec";\nIMPORT static FROM "en.vec";',
    )

    def prepare(self, scope: Scope) -> Step:
        check_collection_name(self.name, None, scope)
        if not isinstance(self.source, File):
            raise BertqlError("IMPORT reads a file", "Write its path in quotes.", self.source.span)
        file, *others = files_of(self.source)
        if others:
            names = listed([file.name, *(other.name for other in others[:4]), *["more"] * (len(others) > 4)])
            hint = 'Name one. In an archive, that is "zip://member.txt::archive.zip".'
            raise BertqlError(f"IMPORT reads one file, and these are {names}", hint, self.source.span)
        importer = Importer(
            scope.session.store,
            scope.session.reporter,
            self.name.value,
            file,
            case=value_of(self.case, None),
            limit=at_least_one(self.limit, None),
            precision=value_of(self.precision, "float32"),
            replace=bool(self.replace),
        )
        return ImportStep(importer, self.source.span)


@dataclass(frozen=True)
class ImportStep(Step):
    importer: Importer
    source: Span

    def run(self) -> None:
        self.importer.store.require_writable()
        with pointing_at(self.source):
            self.importer.run()

    def describe(self) -> Iterator[Line]:
        importer = self.importer
        with pointing_at(self.source):
            contents = importer.survey()
        if importer.already_built(contents):
            yield Line("build", "nothing to do: it is already built from these inputs")
            return
        vocabulary = contents.vocabulary
        words, width = len(vocabulary.words), contents.model.width
        yield Line("read", f"{len(vocabulary.kept):,} vectors, {width:,} wide")
        yield from (Line("skip", note) for note in vocabulary.notes)
        yield Line("write", f"{counted(words, 'word')} as layer 0, in {importer.precision}")
        yield Line(
            "disk", f"{byte_size(words * width * np.dtype(importer.precision).itemsize)}, and as much again meanwhile"
        )
