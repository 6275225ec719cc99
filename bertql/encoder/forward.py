"""The forward pass: without padding where that is tested equal to the plain pass, and padded elsewhere."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import count
from threading import get_ident
from typing import Any

import numpy as np
import torch
from transformers.pytorch_utils import Conv1D

from bertql.encoder.attention import PACKED_ATTENTION, Buckets, Runs
from bertql.encoder.transfers import to_device
from bertql.encoder.windows import concatenated_ranges
from bertql.kernels.products import PreparedLinear, uses_onednn

# In these families tokens meet only in attention, and block k's input is hidden_states[k].
PACKED_FAMILIES = frozenset({"bert", "distilbert", "electra", "gpt2", "roberta", "xlm-roberta", "camembert"})
_ROW_STEP = 16  # oneDNN compiles and keeps about 2 MB of code for every number of rows that it meets

# Called with a layer's number and its hidden states, one row per position.
LayerSink = Callable[[int, torch.Tensor], None]


class PaddedForward:
    """Right-padded batches through the model's own attention. Works for any model."""

    batches_sorted_together = 16

    def __init__(self, network: Any, padding_id: int) -> None:
        self.network = network
        self.padding_id = padding_id

    def offsets(self, lengths: np.ndarray) -> np.ndarray:
        """The row at which each sequence starts in the hidden states."""
        return np.arange(len(lengths)) * lengths.max()

    def run(self, sequences: Sequence[np.ndarray], layers: Sequence[int], sink: LayerSink) -> None:
        lengths = np.array([len(sequence) for sequence in sequences])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids = np.full(mask.shape, self.padding_id)
        ids[mask] = np.concatenate(sequences)

        def flattening(layer: int, hidden: torch.Tensor) -> None:
            sink(layer, hidden[:, : mask.shape[1]].flatten(0, 1))  # some models add padding of their own

        read = _read_block_inputs if self._can_stop_early else _read_hidden_states
        read(self.network, layers, flattening, input_ids=self._tensor(ids), attention_mask=self._tensor(mask))

    @cached_property
    def _can_stop_early(self) -> bool:
        """Whether, on a trial input, what enters each block is exactly what the model reports as that layer."""
        layers, ids = range(self.network.config.num_hidden_layers + 1), self._tensor(np.arange(6).reshape(2, 3))
        trial = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        reported: dict[int, torch.Tensor] = {}
        entering: dict[int, torch.Tensor] = {}
        _read_hidden_states(self.network, layers, reported.__setitem__, **trial)
        with suppress(StopIteration, IndexError):  # no list of blocks, or blocks that are called by keyword
            _read_block_inputs(self.network, layers, entering.__setitem__, **trial)
        return all(layer in entering and torch.equal(entering[layer], reported[layer]) for layer in layers)

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return to_device(values.astype(np.int64), self.network.device)


class PackedForward(PaddedForward):
    """Sequences end to end in one row, so every matrix product is large and none of it is padding."""

    batches_sorted_together = 1

    def __init__(self, network: Any, padding_id: int) -> None:
        super().__init__(network, padding_id)
        network.set_attn_implementation(PACKED_ATTENTION)
        self.layout = Runs if network.device.type == "cpu" else Buckets
        if uses_onednn(network.device):
            _prepare_linear_layers(network)

    def offsets(self, lengths: np.ndarray) -> np.ndarray:
        return np.cumsum(lengths) - lengths

    def run(self, sequences: Sequence[np.ndarray], layers: Sequence[int], sink: LayerSink) -> None:
        if uses_onednn(self.network.device) and (missing := -sum(map(len, sequences)) % _ROW_STEP):
            sequences = [*sequences, np.full(missing, self.padding_id)]
        lengths = np.array([len(sequence) for sequence in sequences])
        positions = concatenated_ranges(np.zeros_like(lengths), lengths) + first_position(self.network)
        _read_block_inputs(
            self.network,
            layers,
            lambda layer, hidden: sink(layer, hidden[0]),
            input_ids=self._tensor(np.concatenate(sequences))[None],
            position_ids=self._tensor(positions)[None],
            use_cache=False,
            layout=self.layout(lengths, self.network.device),
        )


def forward_for(network: Any, padding_id: int) -> PaddedForward:
    packable = network.config.model_type in PACKED_FAMILIES
    return (PackedForward if packable else PaddedForward)(network, padding_id)


def first_position(network: Any) -> int:
    """RoBERTa and its kin number positions from just after the padding index."""
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return 0 if padding is None else padding + 1


def _prepare_linear_layers(module: torch.nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, torch.nn.Linear | Conv1D):  # GPT-2's Conv1D is a linear layer, transposed
            weights = child.weight.T if isinstance(child, Conv1D) else child.weight
            setattr(module, name, PreparedLinear(weights, child.bias))
        else:
            _prepare_linear_layers(child)


def _read_hidden_states(network: Any, layers: Sequence[int], sink: LayerSink, **inputs: Any) -> None:
    hidden_states = network(**inputs, output_hidden_states=True, return_dict=True).hidden_states
    for layer in layers:
        sink(layer, hidden_states[layer])


def _read_block_inputs(network: Any, layers: Sequence[int], sink: LayerSink, **inputs: Any) -> None:
    """Take each layer as it enters the next block, and run no block past the last layer wanted."""
    blocks = next(module for module in network.modules() if isinstance(module, torch.nn.ModuleList))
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
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(before_block))
        last = network(**inputs, return_dict=True).last_hidden_state
        sink(next(calls), last)


class _LastLayerReached(Exception):
    pass
