"""IMPORT: word vectors that were made elsewhere."""

from dataclasses import dataclass

from bertql.build.importing import Importer
from bertql.common.casing import case_rules_of
from bertql.common.errors import BertqlError, pointing_at
from bertql.common.text import listed
from bertql.engine.builds import BuildStep, check_collection_name, language_of
from bertql.engine.scope import Scope
from bertql.engine.sources import files_of, table_of
from bertql.engine.steps import BATCH_ROWS, Step
from bertql.language.statements import Help, Query, Statement
from bertql.language.syntax import Clause, File, Flag, Source, Value, at_least_one, value_of
from bertql.readers.vectors import VectorSource, vector_file, vector_table
from bertql.store.options import BuildOptions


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
        'IMPORT name FROM "file.vec" | table\n  [CASE …] [LANGUAGE …] [LIMIT n] [PRECISION …] [REPLACE]',
        'VECTORS en LAYER 8 INTO "en.vec";\nIMPORT static FROM "en.vec";',
    )

    def prepare(self, scope: Scope) -> Step:
        check_collection_name(self.name, None, scope)
        options: BuildOptions = {
            "case_rules": case_rules_of(language_of(self.language, "")),
            "limit": at_least_one(self.limit, None),
            "precision": value_of(self.precision, "float32"),
        }
        if self.case:
            options["case"] = self.case.value
        with pointing_at(self.source.span):
            vectors, session = self._vectors(scope), scope.session
        importer = Importer(session.store, session.reporter, self.name.value, vectors, options, bool(self.replace))
        return BuildStep(session.store, lambda: importer, self.source.span)

    def _vectors(self, scope: Scope) -> VectorSource:
        if isinstance(self.source, Query):
            return vector_table(scope.subquery(self.source).batches(), "the query")
        if not isinstance(self.source, File):
            return vector_table(table_of(self.source, scope).to_batches(BATCH_ROWS), "the table")
        file, *others = files_of(self.source)
        if others:
            names = listed([file.name, *(other.name for other in others[:4]), *["more"] * (len(others) > 4)])
            hint = 'Name one. In an archive, that is "zip://member.txt::archive.zip".'
            raise BertqlError(f"IMPORT reads one file, and these are {names}", hint)
        return vector_file(file)
