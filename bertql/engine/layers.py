"""The LAYER clause."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from bertql.common.errors import BertqlError
from bertql.language.syntax import Clause, LayerMean, NumberRange, Value


@dataclass(frozen=True)
class Layer:
    """One layer, or the mean of several."""

    members: tuple[int, ...]

    @property
    def label(self) -> int | str:
        return self.members[0] if len(self.members) == 1 else f"mean({describe_layers(self.members)})"


def choose_layers(clause: Clause | None, available: Sequence[int], depth: int, every_by_default: bool) -> list[Layer]:
    if clause is None and not every_by_default:
        return [Layer((min(available, key=lambda layer: abs(3 * layer - 2 * depth)),))]
    if clause is None or isinstance(clause.arguments[0], Value):
        return [Layer((layer,)) for layer in available]
    layers: list[Layer] = []
    for item in clause.arguments:
        if isinstance(item, LayerMean):
            members = {layer for span in item.ranges for layer in _expand(span, available, depth)}
            layers.append(Layer(tuple(sorted(members))))
        else:
            layers += [Layer((layer,)) for layer in _expand(item, available, depth)]
    return list(dict.fromkeys(layers))


def describe_layers(layers: Sequence[int]) -> str:
    runs = [[layer for _, layer in run] for _, run in groupby(enumerate(layers), key=lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _expand(span: NumberRange, available: Sequence[int], depth: int) -> range:
    first, last = (layer + depth + 1 if layer < 0 else layer for layer in (span.first, span.last))
    choices = f"Choose from {describe_layers(available)}."
    for written, layer in ((span.first, first), (span.last, last)):
        if not 0 <= layer <= depth:
            owner = "the model has" if depth else "imported vectors have"
            raise BertqlError(f"{owner} no layer {written}", choices, span.span)
    if first > last:
        raise BertqlError("this range is empty", f"Write the lower layer first: {last}..{first}", span.span)
    if missing := [layer for layer in range(first, last + 1) if layer not in available]:
        hint = f"{choices} To store more, build again with LAYER ALL REPLACE."
        raise BertqlError(f"layer {describe_layers(missing)} is not stored", hint, span.span)
    return range(first, last + 1)
