"""CHECK: whether a collection, or the whole store, is still as it was published."""

from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.engine.kinds import KINDS
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Output, Step
from bertql.language.statements import Help, Statement
from bertql.language.syntax import Reference
from bertql.store.catalog import Collection
from bertql.store.integrity import Damage, damage_in, describe_damage
from bertql.store.restatement import rebuilding_hint
from bertql.store.store import CATALOG_FILE

_COLUMNS = pa.schema((name, pa.string()) for name in ("name", "kind", "model", "status"))


@dataclass(frozen=True)
class Check(Statement):
    collection: Reference | None = None

    help = Help(
        "read a collection, a stored result or the whole store against its digests.",
        "CHECK [name]",
        "CHECK en;",
    )

    def prepare(self, scope: Scope) -> Step:
        collections, results = list(scope.catalog.collections), list(scope.session.store.results())
        if reference := self.collection:
            if reference.part is not None:
                raise BertqlError("a collection is checked whole", f"Write: CHECK {reference.name}", reference.span)
            results = [name for name in results if name == reference.name and not reference.model]
            collections = [] if results and not scope.find_collection(reference) else [scope.collection(reference)]
        names = listed([*(collection.name for collection in collections), *results])
        return Command(Line("check", f"reads every file of: {names}"), partial(self._run, collections, results, scope))

    def _run(self, collections: list[Collection], results: list[str], scope: Scope) -> Output:
        findings = _Findings(scope)
        if not scope.catalog.is_intact:
            hint = f"Restore {CATALOG_FILE} from a backup, or compare it with SHOW MODELS."
            findings.damaged.append((f"the aliases or the default model in {CATALOG_FILE} have changed", hint))
        for collection in collections:
            with scope.session.reporter.task(f"checking {collection.name}"):
                findings.check_collection(collection)
        for name in results:
            findings.check_result(name)
        if failures := findings.damaged or (findings.unverified if self.collection else []):
            causes, hints = zip(*failures, strict=True)
            raise BertqlError("\n".join(causes), "\n".join(dict.fromkeys(hints)), self.span)
        notes = tuple(f"{cause}. {hint}" for cause, hint in findings.unverified)
        return Output(pa.Table.from_pylist(findings.rows, _COLUMNS), notes)


@dataclass
class _Findings:
    """`damaged` and `unverified` hold causes with their remedies."""

    scope: Scope
    rows: list[dict[str, str | None]] = field(default_factory=list)
    damaged: list[tuple[str, str]] = field(default_factory=list)
    unverified: list[tuple[str, str]] = field(default_factory=list)

    def check_collection(self, collection: Collection) -> None:
        store, name, has_digests = self.scope.session.store, collection.name, collection.format != 1
        if has_digests and (damage := damage_in(store, collection)):
            cause = f"{name} is damaged: {describe_damage(store, damage)}"
            self.damaged.append((cause, self._remedy(collection, damage)))
        elif unreadable := self._unreadable(collection, reading_rows=not has_digests):
            self.damaged.append((f"{name} is damaged: {unreadable}", self._remedy(collection, [])))
        elif not has_digests:
            cause = f"{name} can be read, but it was built by an earlier release, which took no digests"
            self.unverified.append((cause, rebuilding_hint(collection)))
        self._add(name, "collection", self.scope.model_label(collection), has_digests)

    def check_result(self, name: str) -> None:
        store = self.scope.session.store
        is_intact = store.is_result_intact(name)
        if is_intact is None and (path := store.results().get(name)):
            try:
                with pq.ParquetFile(path) as file:
                    for _ in file.iter_batches():
                        pass
            except pa.ArrowException, OSError:
                is_intact = False
            else:
                cause = f"the result {name} can be read, but it was stored by an earlier release, which took no digests"
                self.unverified.append((cause, f"To take one now, run: SELECT * FROM {name} INTO {name}"))
        if is_intact is False:
            hint = f"Restore it from a backup, or run its query again with INTO {name}."
            self.damaged.append((f"the result {name} is damaged: results/{name}.parquet has changed", hint))
        self._add(name, "result", None, bool(is_intact))

    def _add(self, name: str, kind: str, model: str | None, has_digests: bool) -> None:
        self.rows.append({"name": name, "kind": kind, "model": model, "status": "ok" if has_digests else "no digests"})

    def _unreadable(self, collection: Collection, reading_rows: bool) -> str | None:
        """LanceDB also reads a few files that change after publishing, and so have no digest."""
        for kind, name in collection.tables.items():
            try:
                table = self.scope.session.store.database.open(name)
                for column in table.full_schema.names if reading_rows else ():
                    for _ in table.scan([column]):
                        pass
                if table.count() != collection.counts.get(kind, table.count() or 1):
                    return f"the table {name} has lost rows"
            except BertqlError as error:
                return error.message
        return None

    def _remedy(self, collection: Collection, damage: list[Damage]) -> str:
        if not damage or not all(file.is_in_index for file in damage):
            return f"Restore it from a backup. Or else: {rebuilding_hint(collection)}"
        label = self.scope.model_label(collection)
        model = "" if collection.model_name in (None, self.scope.model) else f'@"{label}"'
        statements = []
        for kind in (kind for kind in KINDS.values() if any(file.kind == kind.table for file in damage)):
            layers = self.scope.session.store.database.open(collection.tables[kind.table]).indexes.layers()
            statements.append(f"INDEX {collection.name}.{kind.name}{model} LAYER {', '.join(map(str, layers))} REPLACE")
        return f"Only an index is damaged. Run: {'; '.join(statements)}"
