"""Piece ranges in, one pooled vector per range and layer out."""

from collections.abc import Generator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cosine_similarity, embedding_bag

from bertql.common.errors import BertqlError
from bertql.encoder.forward import first_position, forward_for
from bertql.encoder.pieces import Pieces, PieceSplitter
from bertql.encoder.transfers import to_device
from bertql.encoder.windows import Windows, concatenated_ranges, cut_by_total, plan_windows
from bertql.encoder.workers import map_in_order, worker_count

CPU_BATCH_PIECES = 1024  # large enough for the matrix products to reach their peak, small enough to stay in cache
GPU_BATCH_PIECES = 16384
FLOAT16_DEVICES = ("cuda",)  # elsewhere it is no faster
FLOAT16_COSINE = 0.99995  # the least agreement with float32 on the trial text
_TRIAL_TEXT = "On 17 May, the children who lived by the river ate cake; then (as always) it rained, and nobody cared!"
_UNSTATED_WINDOW = 512


@dataclass(frozen=True)
class Encoded:
    tokens: slice
    vectors: torch.Tensor  # layer x token x width, float32, on the encoder's device


class Encoder:
    def __init__(self, network: Any, splitter: PieceSplitter, device: torch.device) -> None:
        if splitter.size > (known := getattr(network.config, "vocab_size", splitter.size)):
            raise BertqlError(
                f"the tokenizer has {splitter.size:,} pieces, but the model only {known:,}",
                "Save the model with its own tokenizer, after resize_token_embeddings() if tokens were added.",
            )
        self.splitter = splitter
        self.device = device
        self.batch_pieces = CPU_BATCH_PIECES if device.type == "cpu" else GPU_BATCH_PIECES
        self.width: int = network.config.hidden_size
        self._forward = forward_for(network.to(device), splitter.padding_id)
        positions = getattr(network.config, "max_position_embeddings", 0)
        longest = positions - first_position(network) if positions > 0 else _UNSTATED_WINDOW
        self.window = min(longest, splitter.longest_input) - len(splitter.prefix) - len(splitter.suffix)

    @property
    def tokens_in_flight(self) -> int:
        """About the most whose vectors a build holds at once: those being read, waiting, and being written."""
        return (worker_count(self.device) + 5) * self.batch_pieces * self._forward.batches_sorted_together

    def may_use_float16(self, layers: Sequence[int]) -> bool:
        """Some models, such as T5, overflow or lose too much in float16."""
        if self.device.type not in FLOAT16_DEVICES:
            return False
        pieces = self.splitter.split([_TRIAL_TEXT])
        first = np.arange(len(pieces.ids))
        exact, fast = (
            torch.cat([part.vectors for part in self.encode(pieces, first, first + 1, layers, "mean", half)], dim=1)
            for half in (False, True)
        )
        return bool((cosine_similarity(exact, fast, dim=-1) >= FLOAT16_COSINE).all())

    def encode(
        self, pieces: Pieces, first: np.ndarray, stop: np.ndarray, layers: Sequence[int], pool: str, half: bool = False
    ) -> Generator[Encoded]:
        """Vectors for the non-empty piece ranges first:stop, in order, a bounded number at a time.

        With `half`, the model's matrix products run in float16. Its normalisations and the pooling stay in float32.
        """
        windows = plan_windows(pieces.bounds, first, stop, self.window)
        sizes = windows.lengths + len(self.splitter.prefix) + len(self.splitter.suffix)

        def read_part(part: slice) -> Encoded:
            tokens = slice(int(windows.token_bounds[part.start]), int(windows.token_bounds[part.stop]))
            vectors = torch.empty(len(layers), tokens.stop - tokens.start, self.width, device=self.device)
            by_length = part.start + np.argsort(sizes[part], kind="stable")
            batches = [slice(None)]
            if self._forward.batches_sorted_together > 1:
                batches = cut_by_total(sizes[by_length], self.batch_pieces)
            with torch.autocast(self.device.type, torch.float16) if half else nullcontext():
                for batch in batches:
                    self._read(pieces, windows, by_length[batch], layers, pool, Encoded(tokens, vectors))
            return Encoded(tokens, vectors)

        workers = worker_count(self.device)
        parts = cut_by_total(sizes, self.batch_pieces * self._forward.batches_sorted_together, workers)
        return map_in_order(read_part, parts, workers)

    def encode_spans(
        self, text: str, spans: Sequence[tuple[int, int]], layers: Sequence[int], pool: str
    ) -> np.ndarray | None:
        """Layer x span x width for character spans of one text, or None if a span has no piece."""
        pieces = self.splitter.split([text])
        first, stop = pieces.overlapping(np.zeros(len(spans), np.int64), *np.array(spans).T)
        if (stop == first).any():
            return None
        return torch.cat([part.vectors for part in self.encode(pieces, first, stop, layers, pool)], dim=1).cpu().numpy()

    @torch.inference_mode()
    def _read(
        self, pieces: Pieces, windows: Windows, batch: np.ndarray, layers: Sequence[int], pool: str, into: Encoded
    ) -> None:
        prefix, suffix = self.splitter.prefix, self.splitter.suffix
        sequences = [
            np.concatenate([prefix, pieces.ids[start : start + length], suffix])
            for start, length in zip(windows.starts[batch], windows.lengths[batch], strict=True)
        ]
        tokens = concatenated_ranges(windows.token_bounds[batch], windows.token_bounds[batch + 1])
        content_starts = self._forward.offsets(np.array([len(sequence) for sequence in sequences])) + len(prefix)
        base = np.repeat(content_starts, np.diff(windows.token_bounds)[batch])
        first, stop = base + windows.first[tokens], base + windows.stop[tokens]
        if pool == "first":
            stop = first + 1
        elif pool == "last":
            first = stop - 1

        members, bag_starts, rows = (
            to_device(values, self.device)
            for values in (
                concatenated_ranges(first, stop),
                np.cumsum(stop - first) - (stop - first),
                tokens - into.tokens.start,
            )
        )

        def pool_layer(layer: int, hidden: torch.Tensor) -> None:
            pooled = embedding_bag(members, hidden.float(), bag_starts, mode="max" if pool == "max" else "mean")
            into.vectors[layers.index(layer)].index_copy_(0, rows, pooled)

        self._forward.run(sequences, layers, pool_layer)
