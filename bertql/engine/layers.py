"""The LAYER clause."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from bertql.common.errors import BertqlError
from bertql.language.syntax import Clause, LayerMean, Layers, NumberRange


@dataclass(frozen=True)
class Layer:
    """One layer, or the mean of several."""

    members: tuple[int, ...]

    @property
    def label(self) -> int | str:
        return self.members[0] if len(self.members) == 1 else f"mean({describe_layers(self.members)})"


def choose_layers(
    clause: Clause[Layers] | None, available: Sequence[int], depth: int, every_by_default: bool
) -> list[Layer]:
    if clause is None and not every_by_default:
        return [Layer((min(available, key=lambda layer: abs(3 * layer - 2 * depth)),))]
    if clause is None or clause.value == "all":
        return [Layer((layer,)) for layer in available]
    layers: list[Layer] = []
    for item in clause.value:
        if isinstance(item, LayerMean):
            members = {layer for numbers in item.ranges for layer in _expand(numbers, available, depth)}
            layers.append(Layer(tuple(sorted(members))))
        else:
            layers += [Layer((layer,)) for layer in _expand(item, available, depth)]
    return list(dict.fromkeys(layers))


def describe_layers(layers: Sequence[int]) -> str:
    runs = [[layer for _, layer in run] for _, run in groupby(enumerate(layers), key=lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _expand(numbers: NumberRange, available: Sequence[int], depth: int) -> range:
    first, last = (layer + depth + 1 if layer < 0 else layer for layer in (numbers.first, numbers.last))
    choices = f"Choose from {describe_layers(available)}."
    for written, layer in ((numbers.first, first), (numbers.last, last)):
        if not 0 <= layer <= depth:
            owner = "the model has" if depth else "imported vectors have"
            raise BertqlError(f"{owner} no layer {written}", choices, numbers.span)
    if first > last:
        raise BertqlError("this range is empty", f"Write the lower layer first: {last}..{first}", numbers.span)
    if missing := [layer for layer in range(first, last + 1) if layer not in available]:
        hint = f"{choices} To store more, repeat its statement with LAYER ALL REPLACE, and then any APPEND."
        raise BertqlError(f"layer {describe_layers(missing)} is not stored", hint, numbers.span)
    return range(first, last + 1)
