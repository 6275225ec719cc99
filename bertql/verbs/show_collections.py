"""SHOW COLLECTIONS"""

from dataclasses import dataclass

import pyarrow as pa

from bertql.engine.layers import describe_layers
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Output, Step
from bertql.language.statements import Help, Query

_COLUMNS = pa.schema(
    [(name, pa.string()) for name in ("name", "model", "layers")]
    + [(name, pa.int64()) for name in ("words", "tokens", "contexts", "corpus_tokens")]
    + [("created", pa.string())]
)


@dataclass(frozen=True)
class ShowCollections(Query):
    help = Help("the store's collections.", "SHOW COLLECTIONS", "SHOW COLLECTIONS;")

    def prepare(self, scope: Scope) -> Step:
        rows = [
            {
                "name": collection.name,
                "model": scope.model_label(collection),
                "layers": describe_layers(collection.layers),
            }
            | {"created": collection.created, **collection.counts}
            for collection in scope.catalog.collections
        ]
        rows.sort(key=lambda row: (row["name"], row["model"]))
        return Command(Line("read", "the catalog"), lambda: Output(pa.Table.from_pylist(rows, _COLUMNS)))
