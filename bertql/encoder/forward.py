"""The forward pass: without padding where that is tested equal to the plain pass, and padded elsewhere."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

# In these families tokens meet only in attention, and block k's input is hidden_states[k].
PACKED_FAMILIES = frozenset({"bert", "distilbert", "electra", "gpt2", "roberta", "xlm-roberta", "camembert"})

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
        output = self.network(
            input_ids=self._tensor(ids), attention_mask=self._tensor(mask), output_hidden_states=True, return_dict=True
        )
        for layer in layers:
            sink(layer, output.hidden_states[layer].flatten(0, 1))

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.long, device=self.network.device)


class PackedForward(PaddedForward):
    """Sequences end to end in one row, so every matrix product is large and none of it is padding."""

    batches_sorted_together = 1

    def __init__(self, network: Any, padding_id: int) -> None:
        super().__init__(network, padding_id)
        network.set_attn_implementation("bertql_packed")
        self.blocks = next(module for module in network.modules() if isinstance(module, torch.nn.ModuleList))

    def offsets(self, lengths: np.ndarray) -> np.ndarray:
        return np.cumsum(lengths) - lengths

    def run(self, sequences: Sequence[np.ndarray], layers: Sequence[int], sink: LayerSink) -> None:
        lengths = [len(sequence) for sequence in sequences]
        positions = np.concatenate([np.arange(length) for length in lengths]) + first_position(self.network)

        def before_block(layer: int, _block: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
            sink(layer, inputs[0][0])
            if layer == max(layers):
                raise _LastLayerReached

        with ExitStack() as hooks, suppress(_LastLayerReached):
            for layer in layers:
                if layer < len(self.blocks):
                    hooks.enter_context(self.blocks[layer].register_forward_pre_hook(partial(before_block, layer)))
            output = self.network(
                input_ids=self._tensor(np.concatenate(sequences))[None],
                position_ids=self._tensor(positions)[None],
                use_cache=False,
                return_dict=True,
                runs=[(length, len(list(run))) for length, run in groupby(lengths)],
            )
            sink(len(self.blocks), output.last_hidden_state[0])


def forward_for(network: Any, padding_id: int) -> PaddedForward:
    packable = network.config.model_type in PACKED_FAMILIES
    return (PackedForward if packable else PaddedForward)(network, padding_id)


def first_position(network: Any) -> int:
    """RoBERTa and its kin number positions from just after the padding index."""
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return 0 if padding is None else padding + 1


class _LastLayerReached(Exception):
    pass


def _attend_within_sequences(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: None,
    *,
    runs: list[tuple[int, int]],
    scaling: float | None = None,
    **_unused: Any,
) -> tuple[torch.Tensor, None]:
    """Attention over a packed row. `runs` lists (length, count) for each stretch of equally long sequences."""
    sizes = [length * count for length, count in runs]
    stretches = zip(*(states[0].transpose(0, 1).split(sizes) for states in (query, key, value)), strict=True)
    attended = []
    for (length, count), stretch in zip(runs, stretches, strict=True):
        batched = [states.unflatten(0, (count, length)).transpose(1, 2) for states in stretch]
        output = scaled_dot_product_attention(*batched, is_causal=module.is_causal, scale=scaling)  # type: ignore[misc]
        attended.append(output.transpose(1, 2).flatten(0, 1))
    return torch.cat(attended)[None], None


AttentionInterface.register("bertql_packed", _attend_within_sequences)
