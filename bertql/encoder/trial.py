"""Chooses the fastest forward pass whose hidden states equal those of each sequence read alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from bertql.common.errors import BertqlError
from bertql.common.failures import first_line, is_out_of_memory
from bertql.encoder.architectures import ANOTHER_MODEL
from bertql.encoder.attention import PACKED_ATTENTION
from bertql.encoder.forward import (
    EqualLengthForward,
    PackedForward,
    PaddedForward,
    SelfChangingForward,
    SingleForward,
    copy_sharing_weights,
    structure,
)
from bertql.encoder.fusion import fuse_blocks
from bertql.encoder.quiet import quiet_libraries
from bertql.kernels.products import uses_onednn

# In these families tokens meet only in attention, at any distance, and block k's input is hidden_states[k].
PACKED_FAMILIES = frozenset({"bert", "distilbert", "electra", "gpt2", "roberta", "xlm-roberta", "camembert"})
TOLERANCE = 1e-4  # of a vector's length. Rounding alone stays well below it
_PACKED_TRIAL_BLOCKS = 2  # their blocks are all alike, and a block that no query needs is then never read from disk

type _States = list[dict[int, torch.Tensor]]  # for each sequence, by layer


def choose_forward(network: Any, padding_id: int, sequences: Sequence[np.ndarray]) -> SingleForward:
    """`sequences` are in ascending order of length: two that are equally long, and a longer one."""
    network.config.use_cache = False
    with quiet_libraries(), torch.no_grad():
        return _packed(network, padding_id, sequences) or _unpacked(network, padding_id, sequences)


def _packed(network: Any, padding_id: int, sequences: Sequence[np.ndarray]) -> PackedForward | None:
    if network.config.model_type not in PACKED_FAMILIES:
        return None
    layers = range(min(_PACKED_TRIAL_BLOCKS, network.config.num_hidden_layers) + 1)
    expected = _plain_states(SingleForward(network, padding_id, stops_early=True), sequences, layers)
    own_attention = network.config._attn_implementation
    network.set_attn_implementation(PACKED_ATTENTION)
    if not _agrees(packed := PackedForward(network, padding_id), sequences, expected):
        network.set_attn_implementation(own_attention)
        return None
    if uses_onednn(network.device):
        fuse_blocks(network)
    return packed


def _unpacked(network: Any, padding_id: int, sequences: Sequence[np.ndarray]) -> SingleForward:
    tried = copy_sharing_weights(network)
    layers = range(network.config.num_hidden_layers + 1)
    # The longest goes first, because a short input may change how the model reads those after it.
    expected = _plain_states(SingleForward(tried, padding_id, stops_early=False), sequences[::-1], layers)[::-1]
    kinds: list[type[SingleForward]] = [PaddedForward, EqualLengthForward, SingleForward]
    if structure(tried) != structure(network):
        kinds = [SelfChangingForward]
    candidates = (kind(network, padding_id, stops_early) for kind in kinds for stops_early in (True, False))
    passing = (forward for forward in candidates if _agrees(forward, sequences, expected))
    # Nothing passes if the model draws random numbers, as Reformer does. The last candidate is its own plain pass.
    return next(passing, kinds[-1](network, padding_id, stops_early=False))


def _plain_states(forward: SingleForward, sequences: Sequence[np.ndarray], layers: Sequence[int]) -> _States:
    kind = forward.network.config.model_type
    try:
        states = _states(forward, sequences, layers)
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise BertqlError(f"a {kind} model cannot read text alone: {first_line(error)}", ANOTHER_MODEL) from error
    for sequence, by_layer in zip(sequences, states, strict=True):
        if any(hidden.ndim != 2 or len(hidden) != len(sequence) for hidden in by_layer.values()):
            raise BertqlError(f"a {kind} model does not have a vector for each piece in every layer", ANOTHER_MODEL)
    return states


def _agrees(forward: SingleForward, sequences: Sequence[np.ndarray], expected: _States) -> bool:
    try:
        found = _states(forward, sequences, list(expected[0]))
        return all(
            bool(((ours[layer] - hidden).norm(dim=1) <= TOLERANCE * hidden.norm(dim=1)).all())
            for ours, plain in zip(found, expected, strict=True)
            for layer, hidden in plain.items()
        )
    except Exception as error:  # the model takes no mask, its blocks take something else, and so on
        if is_out_of_memory(error):
            raise
        return False


def _states(forward: SingleForward, sequences: Sequence[np.ndarray], layers: Sequence[int]) -> _States:
    lengths = np.array([len(sequence) for sequence in sequences])
    states: _States = []
    for batch in forward.batches(lengths, int(lengths.sum())):
        by_layer: dict[int, torch.Tensor] = {}
        forward.run(sequences[batch], layers, by_layer.__setitem__)
        for start, length in zip(forward.offsets(lengths[batch]), lengths[batch], strict=True):
            states.append({layer: by_layer[layer][start : start + length] for layer in layers})
    return states
