"""SHOW MODELS"""

from dataclasses import dataclass

import pyarrow as pa

from bertql.common.models import ModelName
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Output, Step
from bertql.language.statements import Help, Query

_COLUMNS = pa.schema(
    [(name, pa.string()) for name in ("model", "location", "revision")]
    + [("current", pa.bool_()), ("random", pa.bool_())]
    + [(name, pa.int64()) for name in ("layers", "width", "collections")]
)


@dataclass(frozen=True)
class ShowModels(Query):
    help = Help("the store's models and their aliases.", "SHOW MODELS", "SHOW MODELS;")

    def prepare(self, scope: Scope) -> Step:
        models = scope.models.known
        table = pa.Table.from_pylist([_row(model, scope) for model in models], _COLUMNS)
        if any(model.revision for model in models):
            table = table.add_column(2, "revision_name", pa.array([model.revision for model in models]))
        return Command(Line("read", "the catalog"), lambda: Output(table))


def _row(model: ModelName, scope: Scope) -> dict[str, object]:
    """A model's weights are known once it has a collection."""
    stored = scope.catalog.built_with(model)
    row = {"model": scope.models.label(model), "location": model.location, "random": model.random}
    row |= {"current": model == scope.model, "collections": len(stored)}
    if info := stored and stored[-1].model:
        row |= {"revision": info.revision, "layers": info.depth + 1, "width": info.width}
    return row
