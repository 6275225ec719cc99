"""Attention over a packed row of sequences, in which each sees only itself."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from bertql.encoder.transfers import to_device

PACKED_ATTENTION = "bertql_packed"
_SHORTEST_BUCKET = 32


class Runs:
    """A call for each stretch of equally long sequences. Nothing is padded or copied, which suits a CPU."""

    def __init__(self, lengths: np.ndarray, _device: torch.device) -> None:
        self._runs = [(length, len(list(run))) for length, run in groupby(lengths.tolist())]

    def attend(self, states: Sequence[torch.Tensor], **options: Any) -> torch.Tensor:
        sizes = [length * sequences for length, sequences in self._runs]
        stretches = zip(*(state.split(sizes) for state in states), strict=True)
        return torch.cat(
            [
                _attend([state.unflatten(0, (sequences, length)) for state in stretch], **options)
                for (length, sequences), stretch in zip(self._runs, stretches, strict=True)
            ]
        )


class Buckets:
    """A padded call for each power of two in length. A GPU would sit idle between a hundred small calls."""

    def __init__(self, lengths: np.ndarray, device: torch.device) -> None:
        starts, bucket_of = np.cumsum(lengths) - lengths, np.ceil(np.log2(np.maximum(lengths, _SHORTEST_BUCKET)))
        self._buckets = []
        places, padded = np.empty(lengths.sum(), np.int64), 0
        for bucket in np.unique(bucket_of):
            members = bucket_of == bucket
            steps = np.arange(lengths[members].max())
            real = steps < lengths[members, None]
            rows = starts[members, None] + steps * real
            places[rows[real]] = padded + np.flatnonzero(real)
            padded += real.size
            self._buckets.append((to_device(rows, device), to_device(real[:, None, None], device)))
        self._places = to_device(places, device)

    def attend(self, states: Sequence[torch.Tensor], is_causal: bool, **options: Any) -> torch.Tensor:
        attended = [
            # Padding comes last, where causal attention does not look.
            _attend([state[rows] for state in states], None if is_causal else real, is_causal=is_causal, **options)
            for rows, real in self._buckets
        ]
        return torch.cat(attended)[self._places]


def _attend(states: Sequence[torch.Tensor], mask: torch.Tensor | None = None, **options: Any) -> torch.Tensor:
    """Queries, keys and values as sequence x position x head x size, to row x head x size."""
    query, key, value = (state.transpose(1, 2) for state in states)
    return scaled_dot_product_attention(query, key, value, mask, **options).transpose(1, 2).flatten(0, 1)


def _attend_within_sequences(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: None,
    *,
    layout: Runs | Buckets,
    scaling: float | None = None,
    **_unused: Any,
) -> tuple[torch.Tensor, None]:
    states = [state[0].transpose(0, 1) for state in (query, key, value)]
    return layout.attend(states, is_causal=module.is_causal, scale=scaling)[None], None


AttentionInterface.register(PACKED_ATTENTION, _attend_within_sequences)
