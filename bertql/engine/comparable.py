"""Whether several sets can be compared, and on which layers."""

from collections.abc import Sequence

from bertql.common.errors import BertqlError
from bertql.common.text import listed
from bertql.engine.layers import Layer, choose_layers, describe_layers
from bertql.engine.scope import NO_MODEL_LABEL, Scope
from bertql.engine.sets import GivenSet, Leaf
from bertql.language.syntax import Clause, Layers, Names


def common_layers(leaves: Sequence[Leaf], clause: Clause[Layers] | None, every_by_default: bool) -> list[Layer]:
    """LAYER means a model's layers. Vectors that have no model are the same in each."""
    layered = [leaf for leaf in leaves if leaf.model] or leaves[:1]
    shared = sorted(set.intersection(*(set(leaf.layers) for leaf in layered)))
    if not shared:
        stored = dict.fromkeys(f"{leaf.label} has {describe_layers(leaf.layers)}" for leaf in layered)
        hint = "Repeat the statement that built one, with LAYER ALL REPLACE, and then any APPEND."
        raise BertqlError(f"the sets share no layer: {listed(stored)}", hint)
    return choose_layers(
        clause, shared, min(leaf.model.depth if leaf.model else 0 for leaf in layered), every_by_default
    )


def model_label(leaves: Sequence[Leaf], clause: Clause[Names] | None, scope: Scope) -> str:
    """The `model` column of a result over these sets. `clause` is the query's MODEL."""
    models = [leaf.model.name for leaf in leaves if leaf.model]
    if clause and not models:
        raise BertqlError("imported vectors belong to no model", "Leave out MODEL.", clause.span)
    if clause and all(leaf.names_model for leaf in leaves if leaf.model):
        raise BertqlError("every set names its own model", "Leave out MODEL, or the @.", clause.span)
    return ", ".join(map(scope.models.label, dict.fromkeys(models))) or NO_MODEL_LABEL


def require_one_model(leaves: Sequence[Leaf], scope: Scope) -> None:
    """Or several, where every operand names its own."""
    weights = {leaf.model: leaf for leaf in reversed(leaves) if leaf.model}
    if len(weights) < 2:
        return
    (other, second), (one, first) = list(weights.items())[-2:]
    names = [scope.models.label(model.name) for model in (one, other)]
    if one.name == other.name:
        hint = "Repeat the statement that built the older collection, with REPLACE, and any APPEND."
        raise BertqlError(
            f"{first.label} and {second.label} come from different weights of {names[0]}", hint, second.span
        )
    if unnamed := next((leaf for leaf in leaves if leaf.model and not leaf.names_model), None):
        hint = "To compare two models on purpose, give every operand its own @, as in en@base and en@tuned."
        raise BertqlError(f"this would compare vectors of {listed(names)}", hint, unnamed.span)


def require_one_width(leaves: Sequence[Leaf]) -> None:
    first = leaves[0]
    if other := next((leaf for leaf in leaves if leaf.width != first.width), None):
        hint = "Compare how they arrange the same rows with COMPARE … USING cka, or their scores with a MODEL sweep."
        if isinstance(first, GivenSet) or isinstance(other, GivenSet):
            hint = "Pass vectors of the set's width, one to a row."
        elif not (first.model and other.model):
            hint = "Map one onto the other with SHIFT procrustes(pairs), and no other shift, or compare their scores."
        raise BertqlError(f"{first.label} is {first.width} wide and {other.label} {other.width}", hint, other.span)
