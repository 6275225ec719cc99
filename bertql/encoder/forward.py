"""The ways to run several sequences through a model: packed, padded, in batches of one length, or one at a time."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from itertools import chain, count, pairwise
from threading import get_ident
from typing import Any

import numpy as np
import torch

from bertql.encoder.architectures import first_position
from bertql.encoder.attention import Buckets, Runs
from bertql.encoder.quiet import quiet_libraries
from bertql.encoder.transfers import to_device
from bertql.encoder.windows import concatenated_ranges, cut_by_total
from bertql.kernels.products import uses_onednn

ROW_STEP = 16  # oneDNN compiles and keeps about 2 MB of code for every number of rows that it meets
# The module of a block from which on rows no longer meet. GPT-2 adds its residual outside any such module.
_AFTER_ATTENTION = {"distilbert": "sa_layer_norm", "gpt2": None}

# Called with a layer's number and its hidden states, one row per position.
type LayerSink = Callable[[int, torch.Tensor], None]


class SingleForward:
    """One sequence at a time. With `stops_early`, no block runs past the last layer wanted."""

    batches_sorted_together = 1
    is_thread_safe = True

    def __init__(self, network: Any, padding_id: int, stops_early: bool) -> None:
        self.network = network
        self.padding_id = padding_id
        self.stops_early = stops_early
        self._device = next(network.parameters()).device

    def batches(self, lengths: np.ndarray, budget: int) -> list[slice]:
        """Which sequences run together, given their lengths in ascending order."""
        return [slice(index, index + 1) for index in range(len(lengths))]

    def offsets(self, lengths: np.ndarray) -> np.ndarray:
        """The row at which each sequence of a batch starts in the hidden states."""
        return np.arange(len(lengths)) * lengths.max()

    def run(self, sequences: Sequence[np.ndarray], layers: Sequence[int], sink: LayerSink) -> None:
        self._run(self.network, layers, sink, input_ids=np.stack(sequences))

    def states_at(
        self, sequences: Sequence[np.ndarray], rows: np.ndarray, layers: Sequence[int]
    ) -> dict[int, torch.Tensor]:
        """These rows of each layer's hidden states."""
        states, index = {}, self._tensor(rows)
        self.run(sequences, layers, lambda layer, hidden: states.update({layer: hidden[index]}))
        return states

    def _run(self, network: Any, layers: Sequence[int], sink: LayerSink, **inputs: np.ndarray) -> None:
        def flattening(layer: int, hidden: torch.Tensor) -> None:
            sink(layer, hidden[:, : inputs["input_ids"].shape[1]].flatten(0, 1))  # some models add padding of their own

        read = _read_block_inputs if self.stops_early else _read_hidden_states
        read(network, layers, flattening, **{name: self._tensor(values) for name, values in inputs.items()})

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return to_device(values.astype(np.int64), self._device)


class EqualLengthForward(SingleForward):
    """Batches that need no padding, for models such as FNet and ConvBERT, in which it reaches the other positions."""

    batches_sorted_together = 16

    def batches(self, lengths: np.ndarray, budget: int) -> list[slice]:
        edges = [*np.flatnonzero(np.diff(lengths, prepend=-1)).tolist(), len(lengths)]
        return [
            slice(start + batch.start, start + batch.stop)
            for start, stop in pairwise(edges)
            for batch in cut_by_total(lengths[start:stop], budget)
        ]


class SelfChangingForward(EqualLengthForward):
    """For a model that rebuilds itself for good when an input is short, as BigBird does with its attention.

    `network` itself never runs. Inputs that are known to change it share one changed copy, and others get a new copy.
    """

    is_thread_safe = False

    def __init__(self, network: Any, padding_id: int, stops_early: bool) -> None:
        super().__init__(network, padding_id, stops_early)
        self._changed: Any = None
        self._longest_that_changes = 0

    def run(self, sequences: Sequence[np.ndarray], layers: Sequence[int], sink: LayerSink) -> None:
        length = len(sequences[0])
        network = self._changed if length <= self._longest_that_changes else copy_sharing_weights(self.network)
        with quiet_libraries():
            self._run(network, layers, sink, input_ids=np.stack(sequences))
        if length > self._longest_that_changes and structure(network) != structure(self.network):
            self._changed, self._longest_that_changes = network, length


class PaddedForward(SingleForward):
    """Right-padded batches through the model's own attention."""

    batches_sorted_together = 16

    def batches(self, lengths: np.ndarray, budget: int) -> list[slice]:
        return cut_by_total(lengths, budget)

    def run(self, sequences: Sequence[np.ndarray], layers: Sequence[int], sink: LayerSink) -> None:
        lengths = np.array([len(sequence) for sequence in sequences])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.padding_id)
        ids[mask] = np.concatenate(sequences)
        self._run(self.network, layers, sink, input_ids=ids, attention_mask=mask)


class PackedForward(SingleForward):
    """Sequences end to end in one row, so every matrix product is large and none of it is padding.

    The network's attention must be PACKED_ATTENTION.
    """

    def __init__(self, network: Any, padding_id: int) -> None:
        super().__init__(network, padding_id, stops_early=True)
        self.layout = Runs if self._device.type == "cpu" else Buckets

    def batches(self, lengths: np.ndarray, budget: int) -> list[slice]:
        return [slice(0, len(lengths))]

    def offsets(self, lengths: np.ndarray) -> np.ndarray:
        return np.cumsum(lengths) - lengths

    def run(self, sequences: Sequence[np.ndarray], layers: Sequence[int], sink: LayerSink) -> None:
        if uses_onednn(self._device) and (missing := -sum(map(len, sequences)) % ROW_STEP):
            sequences = [*sequences, np.full(missing, self.padding_id)]
        lengths = np.array([len(sequence) for sequence in sequences])
        positions = concatenated_ranges(np.zeros_like(lengths), lengths) + first_position(self.network)
        _read_block_inputs(
            self.network,
            layers,
            lambda layer, hidden: sink(layer, hidden[0]),
            input_ids=self._tensor(np.concatenate(sequences))[None],
            position_ids=self._tensor(positions)[None],
            layout=self.layout(lengths, self._device),
        )

    def states_at(
        self, sequences: Sequence[np.ndarray], rows: np.ndarray, layers: Sequence[int]
    ) -> dict[int, torch.Tensor]:
        """After the last block's attention, only these rows are computed."""
        last, name = max(layers), _AFTER_ATTENTION.get(self.network.config.model_type, "attention.output")
        if not (last and name):
            return super().states_at(sequences, rows, layers)
        states: dict[int, torch.Tensor] = {}
        index, caller = self._tensor(np.pad(rows, (0, -len(rows) % ROW_STEP))), get_ident()

        def narrow(_module: torch.nn.Module, arguments: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...] | None:
            return tuple(argument[:, index] for argument in arguments) if get_ident() == caller else None

        def keep(layer: int, hidden: torch.Tensor) -> None:
            states[layer] = (hidden if layer == last else hidden[index])[: len(rows)]

        with _blocks_of(self.network)[last - 1].get_submodule(name).register_forward_pre_hook(narrow):
            self.run(sequences, layers, keep)
        return states


def structure(network: Any) -> list[type]:
    return [type(module) for module in network.modules()]


def copy_sharing_weights(network: Any) -> Any:
    return deepcopy(network, {id(weight): weight for weight in chain(network.parameters(), network.buffers())})


def _blocks_of(network: Any) -> torch.nn.ModuleList:
    return next(module for module in network.modules() if isinstance(module, torch.nn.ModuleList))


def _read_hidden_states(network: Any, layers: Sequence[int], sink: LayerSink, **inputs: Any) -> None:
    hidden_states = network(**inputs, output_hidden_states=True, return_dict=True).hidden_states
    for layer in layers:
        sink(layer, hidden_states[layer])


def _read_block_inputs(network: Any, layers: Sequence[int], sink: LayerSink, **inputs: Any) -> None:
    """Take each layer as it enters the next block, and run no block past the last layer wanted."""
    calls = count()  # ALBERT has one block, which it calls again and again
    caller = get_ident()

    def before_block(_block: torch.nn.Module, arguments: tuple[torch.Tensor, ...]) -> None:
        if get_ident() != caller:  # another worker's batch, passing through the same blocks
            return
        if (layer := next(calls)) in layers:
            sink(layer, arguments[0])
        if layer == max(layers):
            raise _LastLayerReached

    with ExitStack() as hooks, suppress(_LastLayerReached):
        for block in _blocks_of(network):
            hooks.enter_context(block.register_forward_pre_hook(before_block))
        last = network(**inputs, return_dict=True).last_hidden_state
        sink(next(calls), last)


class _LastLayerReached(Exception):
    pass
