"""SHOW MODELS"""

from dataclasses import dataclass

import pyarrow as pa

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
        rows = []
        for model in scope.models.known:
            stored = scope.catalog.built_with(model)
            row = {
                "model": scope.models.label(model),
                "current": model == scope.model,
                "collections": len(stored),
                **vars(model),
            }
            if info := stored and stored[-1].model:
                row |= {"revision": info.revision, "layers": info.depth + 1, "width": info.width}
            rows.append(row)
        return Command(Line("read", "the catalog"), lambda: Output(pa.Table.from_pylist(rows, _COLUMNS)))
