"""What INGEST, ISOLATE and CORRUPT share: their common clauses, and the step that runs a build."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bertql.build.build import Build, Builder
from bertql.build.options import BuildOptions
from bertql.common.errors import BertqlError, pointing_at
from bertql.common.models import ModelInfo, ModelName
from bertql.common.text import byte_size
from bertql.engine.delivery import check_name
from bertql.engine.layers import choose_layers
from bertql.engine.scope import Scope
from bertql.engine.steps import Line, Step
from bertql.language.statements import Statement
from bertql.language.syntax import Clause, Flag, Layers, Value
from bertql.readers.contexts import Context

_DUCKDB_NAMES = ("main", "memory", "temp", "system", "information_schema", "pg_catalog")


@dataclass(frozen=True, kw_only=True)
class BuildStatement(Statement):
    layer: Clause[Layers] | None = None
    pool: Clause[str] | None = None
    prefix: Clause[str] | None = None
    precision: Clause[str] | None = None
    replace: Flag | None = None

    def step(self, name: str, contexts: Iterable[Context], settings: dict[str, Any], scope: Scope, **rest: Any) -> Step:
        session, models = scope.session, scope.session.models
        model = models.describe(scope.model, scope.catalog)
        settings |= {clause.name: clause.value for clause in (self.pool, self.precision) if clause}
        options = BuildOptions(self._layers(model), **settings)
        aliases = {alias: named for alias, named in models.aliases.items() if named == model.name}
        build = Build(name, self.keyword.lower(), model, options, contexts, bool(self.replace), aliases=aliases, **rest)
        splitter, encoder = partial(models.splitter, model), partial(models.encoder, model)
        builder = Builder(session.store, build, splitter, encoder, session.reporter, session.cluster, session.device)
        return BuildStep(builder, scope)

    def _layers(self, model: ModelInfo) -> tuple[int, ...]:
        layers = choose_layers(self.layer, range(model.depth + 1), model.depth, every_by_default=True)
        if self.layer and any(len(layer.members) > 1 for layer in layers):
            hint = "Store them all, and write LAYER MEAN(…) in the query."
            raise BertqlError("a build stores single layers", hint, self.layer.span)
        return tuple(sorted(layer.members[0] for layer in layers))


@dataclass(frozen=True)
class BuildStep(Step):
    builder: Builder
    scope: Scope

    def run(self) -> None:
        self.scope.session.store.require_writable()
        self.builder.run()

    def describe(self) -> Iterator[Line]:
        from bertql.build.estimate import estimate

        builder, scope = self.builder, self.scope
        with tempfile.TemporaryDirectory(prefix="bertql-") as folder:
            if builder.already_built(builder.save_shards(Path(folder))):
                yield Line("build", "nothing to do: it is already built from these inputs")
                return
            survey = builder.survey(Path(folder))
            cost = estimate(builder, survey, Path(folder), scope.session.device)
        yield Line("read", f"{survey.counts['contexts']:,} contexts with {survey.counts['corpus_tokens']:,} tokens")
        yield Line("encode", f"about {cost.pieces:,} pieces with {scope.models.label(scope.model)}, on {cost.device}")
        layers = len(builder.build.options.layers)
        yield Line(
            "write", f"{len(survey.census.vocabulary):,} words and {survey.kept_tokens:,} tokens, in {layers} layers"
        )
        yield Line(
            "disk", f"{byte_size(cost.disk_bytes)}, and {byte_size(cost.sums_bytes)} for the checkpoint meanwhile"
        )
        yield Line("memory", f"{byte_size(cost.sums_bytes)} for the running sums, beside the model")
        yield Line(
            "time",
            f"about {cost.seconds / 60:,.0f} min" if cost.seconds > 90 else f"about {max(1, cost.seconds):.0f} s",
        )


def check_collection_name(name: Value[str], model: ModelName | None, scope: Scope) -> None:
    check_name(name.value, name.span)
    if name.value in _DUCKDB_NAMES:
        raise BertqlError(f"SQL has its own use for the name {name.value}", "Choose another name.", name.span)
    with pointing_at(name.span):
        scope.catalog.require_free(name.value, model)
