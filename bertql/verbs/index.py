"""INDEX: an approximate index on layers of a table, for NEAREST … APPROX."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bertql.build.publishing import exclusively
from bertql.common.errors import BertqlError
from bertql.common.text import byte_size
from bertql.engine.comparable import common_layers
from bertql.engine.operands import bind_stored
from bertql.engine.scope import Scope
from bertql.engine.steps import Line, Step
from bertql.engine.stored import StoredSet
from bertql.language.statements import Help, Statement
from bertql.language.syntax import Clause, Flag, Layers, Operand, Reference


@dataclass(frozen=True)
class Index(Statement):
    indexed: Operand
    layer: Clause[Layers] | None = None
    replace: Flag | None = None

    help = Help(
        "build an approximate index, which only NEAREST … APPROX uses.",
        "INDEX set [LAYER n] [REPLACE]",
        'INDEX en.tokens LAYER 8;\nNEAREST en.tokens TO en:"cake" LAYER 8 APPROX;',
    )

    def prepare(self, scope: Scope) -> Step:
        if not isinstance(self.indexed, Reference):
            hint = "Name one, such as en or en.tokens. A filter goes in the query: NEAREST (en WHERE …) TO … APPROX"
            raise BertqlError("an index covers a whole table", hint, self.indexed.span)
        members = bind_stored(self.indexed, scope)
        layers = common_layers([members], self.layer, every_by_default=False)
        if self.layer and any(len(layer.members) > 1 for layer in layers):
            raise BertqlError(
                "a mean of layers is not stored, so it cannot be indexed", "Name a layer.", self.layer.span
            )
        return IndexStep(members, [layer.members[0] for layer in layers], bool(self.replace))


@dataclass(frozen=True)
class IndexStep(Step):
    members: StoredSet
    layers: Sequence[int]
    replaces: bool

    def describe(self) -> Iterator[Line]:
        members = self.members
        for layer in self.layers:
            if self._is_done(layer):
                yield Line("index", f"nothing to do: layer {layer} of {members.label} is already indexed")
            else:
                yield Line("index", f"{len(members):,} vectors of layer {layer} of {members.label}, by cosine")
                yield Line("disk", f"at most about {byte_size(len(members) * members.width)}")

    def run(self) -> None:
        members, collection = self.members, self.members.collection
        store, reporter = members.session.store, members.session.reporter
        store.require_writable()
        with exclusively(store, collection.slot, members.label, reporter):
            if collection not in store.catalog().collections:
                raise BertqlError(
                    f"{collection.name} was replaced or dropped meanwhile", "Run INDEX again.", members.span
                )
            for layer in self.layers:
                if self._is_done(layer):
                    members.table.indexes.settle()  # its process may have been killed before that
                    reporter.say(f"{members.label}: layer {layer} is already indexed")
                    continue
                with reporter.task(f"indexing layer {layer} of {members.label}"):
                    members.table.indexes.build(layer)
                reporter.say(f"{members.label}: indexed {len(members):,} vectors of layer {layer}")

    def _is_done(self, layer: int) -> bool:
        return not self.replaces and layer in self.members.table.indexes.layers()
