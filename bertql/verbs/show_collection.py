"""SHOW COLLECTION name"""

from dataclasses import dataclass

import pyarrow as pa

from bertql.engine.layers import describe_layers
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Output, Step
from bertql.language.statements import Help, Query
from bertql.language.syntax import Reference


@dataclass(frozen=True)
class ShowCollection(Query):
    collection: Reference

    help = Help("how a collection was built.", "SHOW COLLECTION name", "SHOW COLLECTION en;")

    def prepare(self, scope: Scope) -> Step:
        collection = scope.collection(self.collection)
        weights: dict[str, object] = {"width": collection.width}
        if model := collection.model:
            weights = {"model": model.name.location + " (random)" * model.name.random, "revision": model.revision}
        properties = {
            "name": collection.name,
            **weights,
            "built_by": collection.verb.upper(),
            "created": collection.created,
            **collection.origin,
            **collection.counts,
            **{name: "all" if value is None else value for name, value in collection.options.items()},
            "layers": describe_layers(collection.layers),
        }
        table = pa.table({"property": list(properties), "value": [str(value) for value in properties.values()]})
        return Command(Line("read", "the catalog"), lambda: Output(table))
