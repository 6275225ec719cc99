"""What the statements that make a collection share: their common clauses, and the step that writes it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from bertql.build.builder import Builder
from bertql.build.publishing import CollectionWriter
from bertql.build.request import Build, Runtime
from bertql.common.errors import BertqlError, Span, pointing_at
from bertql.common.models import ModelInfo, ModelName
from bertql.engine.delivery import check_name
from bertql.engine.layers import choose_layers
from bertql.engine.scope import Scope
from bertql.engine.steps import Line, Step
from bertql.language.statements import Statement
from bertql.language.syntax import Clause, Flag, Layers, Value, value_of
from bertql.readers.contexts import Context
from bertql.readers.languages import LANGUAGE_CODES
from bertql.store.options import BuildOptions
from bertql.store.store import Store

_DUCKDB_NAMES = ("main", "memory", "temp", "system", "information_schema", "pg_catalog")

type ModelOption = Literal["prefix", "context_pool"]


@dataclass(frozen=True)
class BuildStep(Step):
    """The writer is made last, as that may fetch a model's settings. `span` is for errors that have no place."""

    store: Store
    make_writer: Callable[[], CollectionWriter[Any]]
    span: Span

    def run(self) -> None:
        self.store.require_writable()
        with pointing_at(self.span):
            self.make_writer().run()

    def describe(self) -> Iterator[Line]:
        with pointing_at(self.span):
            yield from (Line(*line) for line in self.make_writer().explain())


@dataclass(frozen=True, kw_only=True)
class BuildStatement(Statement):
    """INGEST, ISOLATE or CORRUPT."""

    name: Value[str] = field(kw_only=False)
    layer: Clause[Layers] | None = None
    pool: Clause[str] | None = None
    prefix: Clause[str] | None = None
    precision: Clause[str] | None = None
    compute: Clause[str] | None = None
    replace: Flag | None = None

    def build(self, options: BuildOptions, contexts: Iterable[Context], scope: Scope) -> Build:
        """Under the current model."""
        models, verb = scope.session.models, self.keyword.lower()
        model = models.describe(scope.model, scope.catalog)
        if self.prefix:
            with pointing_at(self.prefix.span):
                models.splitter(model).with_prefix(self.prefix.value)  # it may be too long
        build = Build(self.name.value, verb, model, self._with_clauses(options, model), contexts, bool(self.replace))
        aliases = {alias: named for alias, named in models.aliases.items() if named == model.name}
        return replace(build, model_label=scope.models.label(model.name), aliases=aliases)

    def step(self, build: Build, unstated: Sequence[ModelOption], scope: Scope) -> Step:
        """The `unstated` options get the model's own values."""

        def builder() -> Builder:
            options = build.options.copy()
            for option in unstated:
                options[option] = self._model_default(option, build.model, scope)
            complete = replace(build, options=options, model_defaults=[*unstated])
            return Builder(scope.session.store, scope.session.reporter, complete, runtime_of(complete, scope))

        return BuildStep(scope.session.store, builder, self.span)

    def _with_clauses(self, options: BuildOptions, model: ModelInfo) -> BuildOptions:
        """Options that have no layers so far get all."""
        return options | {
            "layers": options["layers"] if options["layers"] and not self.layer else self._layers(model),
            "pool": value_of(self.pool, options["pool"]),
            "prefix": value_of(self.prefix, options["prefix"]),
            "precision": value_of(self.precision, options["precision"]),
            "compute": value_of(self.compute, options["compute"]),
        }

    def _layers(self, model: ModelInfo) -> list[int]:
        layers = choose_layers(self.layer, range(model.depth + 1), model.depth, every_by_default=True)
        if self.layer and any(len(layer.members) > 1 for layer in layers):
            hint = "Store them all, and write LAYER MEAN(…) in the query."
            raise BertqlError("a build stores single layers", hint, self.layer.span)
        return sorted(layer.members[0] for layer in layers)

    def _model_default(self, option: ModelOption, model: ModelInfo, scope: Scope) -> str:
        """From the catalog if it is there, since a repeated build should not wait for transformers to load."""
        built = [collection for collection in scope.catalog.built_with(model.name) if collection.model == model]
        if known := next((collection for collection in built if option in collection.model_defaults), None):
            return known.options[option]
        older = next((c for c in built if c.name == self.name.value and c.format == 1 and not self.replace), None)
        if older and option == "context_pool":  # it has no context vectors
            return older.options[option]
        from bertql.encoder.loading import default_context_pooling

        try:
            return scope.session.models.default_prefix(model) if option == "prefix" else default_context_pooling(model)
        except BertqlError:
            if older is None:
                raise
            return older.options[option]  # repeating its build has never needed the model


def runtime_of(build: Build, scope: Scope) -> Runtime:
    session, models = scope.session, scope.session.models
    return Runtime(
        lambda: models.splitter(build.model).with_prefix(build.options["prefix"]),
        partial(models.encoder, build.model),
        session.cluster,
        session.device,
    )


def language_of(clause: Clause[str] | None, name: str) -> str:
    """What LANGUAGE says, or else the collection's name if that is a code."""
    if clause is None:
        return name if name in LANGUAGE_CODES else "en"
    code = clause.value.lower().replace("_", "-").partition("-")[0]
    if not (code in LANGUAGE_CODES or (len(code) == 3 and code.isalpha())):
        raise BertqlError(f'"{clause.value}" is not a language code', 'Write one such as "en" or "no".', clause.span)
    return code


def check_collection_name(name: Value[str], model: ModelName | None, scope: Scope) -> None:
    check_name(name.value, name.span)
    if name.value in _DUCKDB_NAMES:
        raise BertqlError(f"SQL has its own use for the name {name.value}", "Choose another name.", name.span)
    with pointing_at(name.span):
        scope.catalog.require_free(name.value, model)
