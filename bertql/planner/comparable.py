"""Whether several sets can be compared, and on which layers."""

from collections.abc import Sequence

from bertql.errors import BertqlError
from bertql.language.syntax import Clause
from bertql.planner.layers import Layer, choose_layers, describe_layers
from bertql.planner.scope import Scope
from bertql.planner.sets import Leaf
from bertql.text import listed


def common_layers(leaves: Sequence[Leaf], clause: Clause | None, every_by_default: bool, scope: Scope) -> list[Layer]:
    _require_comparable(leaves, scope)
    depth = min(leaf.model.depth for leaf in leaves)
    return choose_layers(clause, _shared_layers(leaves), depth, every_by_default)


def model_label(leaves: Sequence[Leaf], clause: Clause | None, scope: Scope) -> str:
    """The `model` column of a result over these sets. `clause` is the query's MODEL."""
    if clause and all(leaf.names_model for leaf in leaves):
        raise BertqlError("every set names its own model", "Leave out MODEL, or the @.", clause.span)
    return ", ".join(dict.fromkeys(scope.label(leaf.model.name) for leaf in leaves))


def _require_comparable(leaves: Sequence[Leaf], scope: Scope) -> None:
    first = leaves[0]
    other = next((leaf for leaf in leaves if leaf.model != first.model), None)
    if other is None:
        return
    names = [scope.label(leaf.model.name) for leaf in (first, other)]
    if other.model.name == first.model.name:
        hint = "Build the older collection again with REPLACE."
        raise BertqlError(
            f"{first.label} and {other.label} come from different weights of {names[0]}", hint, other.span
        )
    if unnamed := next((leaf for leaf in leaves if not leaf.names_model), None):
        hint = "To compare two models on purpose, give every operand its own @, as in en@base and en@tuned."
        raise BertqlError(f"this would compare vectors of {listed(names)}", hint, unnamed.span)
    if wider := next((leaf for leaf in leaves if leaf.model.width != first.model.width), None):
        message = f"{first.label} is {first.model.width} wide and {wider.label} {wider.model.width}"
        raise BertqlError(message, "Compare their scores instead, with a MODEL sweep.", wider.span)


def _shared_layers(leaves: Sequence[Leaf]) -> list[int]:
    shared = sorted(set.intersection(*(set(leaf.layers) for leaf in leaves)))
    if not shared:
        stored = dict.fromkeys(f"{leaf.label} has {describe_layers(leaf.layers)}" for leaf in leaves)
        raise BertqlError(f"the sets share no layer: {listed(stored)}", "Build one again with LAYER ALL REPLACE.")
    return shared
