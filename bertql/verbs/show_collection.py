"""SHOW COLLECTION name"""

import json
from dataclasses import dataclass

import pyarrow as pa

from bertql.engine.layers import describe_layers
from bertql.engine.scope import Scope
from bertql.engine.steps import Command, Line, Output, Step
from bertql.language.statements import Help, Query
from bertql.language.syntax import Reference
from bertql.store.options import effective


@dataclass(frozen=True)
class ShowCollection(Query):
    collection: Reference

    help = Help("how a collection was built.", "SHOW COLLECTION name", "SHOW COLLECTION en;")

    def prepare(self, scope: Scope) -> Step:
        collection = scope.collection(self.collection)
        weights: dict[str, object] = {"width": collection.width}
        if model := collection.model:
            weights = {"model": model.name.location + " (random)" * model.name.random, "revision": model.revision}
            weights |= {"requested_revision": model.name.revision} if model.name.revision else {}
        properties = {
            "name": collection.name,
            **weights,
            "built_by": collection.verb.upper(),
            "created": collection.created,
            **collection.origin,
            **({"appended": len(collection.sources) - 1} if len(collection.sources) > 1 else {}),
            **{name: count for name, count in collection.counts.items() if not name.startswith("next_")},
            **{name: _shown(name, value) for name, value in effective(collection.options).items()},
            "layers": describe_layers(collection.layers),
        }
        table = pa.table({"property": list(properties), "value": [str(value) for value in properties.values()]})
        return Command(Line("read", "the catalog"), lambda: Output(table))


def _shown(option: str, value: object) -> object:
    """A prefix is often a line break, or ends in a space."""
    return json.dumps(value, ensure_ascii=False) if option == "prefix" else "all" if value is None else value
