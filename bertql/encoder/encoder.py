"""Piece ranges and whole texts in, one pooled vector for each of them and each layer out."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch.nn.functional import cosine_similarity

from bertql.common.errors import BertqlError
from bertql.common.failures import is_out_of_memory
from bertql.encoder.architectures import longest_input
from bertql.encoder.pieces import Pieces, PieceSplitter, Spans
from bertql.encoder.pooling import Bags, ContextPooling
from bertql.encoder.transfers import to_device
from bertql.encoder.trial import choose_forward
from bertql.encoder.windows import Windows, concatenated_ranges, cut_by_total, plan_windows
from bertql.encoder.workers import map_in_order, worker_count
from bertql.kernels.products import is_fast_in_bfloat16
from bertql.kernels.settings import isolated_torch

CPU_BATCH_PIECES = 1024  # large enough for the matrix products to reach their peak, small enough to stay in cache
GPU_BATCH_PIECES = 16384
FLOAT16_DEVICES = ("cuda",)  # elsewhere it is no faster
FLOAT16_COSINE = 0.99995  # the least agreement with float32 on the trial text
_TRIAL_TEXT = "On 17 May, the children who lived by the river ate cake; then (as always) it rained, and nobody cared!"
_NONE = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Encoded:
    """The next tokens and contexts. Vectors are layer x row x width, float32, on the encoder's device."""

    tokens: slice
    vectors: torch.Tensor
    contexts: slice
    context_vectors: torch.Tensor


@dataclass(frozen=True)
class _Request:
    pieces: Pieces
    windows: Windows
    layers: Sequence[int]
    pool: str
    context_pooling: ContextPooling
    half: bool


class Encoder:
    """It takes `network` over, and may rewrite it."""

    def __init__(self, network: Any, splitter: PieceSplitter, device: torch.device) -> None:
        self.splitter = splitter
        self.device = device
        self.in_bfloat16 = False
        self.batch_pieces = CPU_BATCH_PIECES if device.type == "cpu" else GPU_BATCH_PIECES
        self.width: int = network.config.hidden_size
        self._known_pieces: int = network.config.vocab_size
        self._longest_input = longest_input(network)
        self.window = splitter.window(self._longest_input)

        ids = splitter.split([_TRIAL_TEXT]).ids[: self.window]
        trial = [self._input(part) for part in (ids[:4], ids[-4:], ids[:14])]
        self._require_known(max(splitter.size - 1, *np.concatenate(trial)))
        padding_id = splitter.padding_id if splitter.padding_id < self._known_pieces else 0
        with isolated_torch():
            self._forward = choose_forward(network.to(device), padding_id, trial)

    def with_prefix(self, prefix: str) -> Self:
        """A view of the same model that reads `prefix` before every input and window, and never pools it."""
        view = copy(self)
        view.splitter = self.splitter.with_prefix(prefix)
        view.window = view.splitter.window(self._longest_input)
        return view

    def with_compute(self, compute: str) -> Self:
        """A view of the same model whose matrix products are in float32 or bfloat16."""
        view = copy(self)
        view.in_bfloat16 = compute == "bfloat16"
        if view.in_bfloat16 and not is_fast_in_bfloat16(self.device):
            message = f"this {self.device.type} has no instructions for bfloat16, and would be slower with it"
            raise BertqlError(message, "Leave COMPUTE out.")
        return view

    @property
    def tokens_in_flight(self) -> int:
        """About the most whose vectors a build holds at once: those being read, waiting, and being written."""
        return (self._workers + 5) * self._part_pieces

    def may_use_float16(self, layers: Sequence[int]) -> bool:
        """Some models, such as T5, overflow or lose too much in float16."""
        if self.in_bfloat16 or self.device.type not in FLOAT16_DEVICES:
            return False
        pieces = self.splitter.split([_TRIAL_TEXT])
        first = np.arange(len(pieces.ids))
        with isolated_torch():
            exact, fast = (
                torch.cat([part.vectors for part in self.encode(pieces, first, first + 1, layers, "mean", half)], dim=1)
                for half in (False, True)
            )
            return bool((cosine_similarity(exact, fast, dim=-1) >= FLOAT16_COSINE).all())

    def encode(
        self,
        pieces: Pieces,
        first: np.ndarray,
        stop: np.ndarray,
        layers: Sequence[int],
        pool: str,
        half: bool = False,
        contexts: np.ndarray | None = None,
        context_pool: str = "mean",
    ) -> Generator[Encoded]:
        """Vectors for the non-empty piece ranges first:stop and the texts `contexts`, in order, a few at a time.

        Both come from the same forward pass. `contexts` ascends, and each of its texts must have a position. With
        `half`, the model's matrix products run in float16, while its normalisations and the pooling stay in float32.
        torch has our settings until the generator ends or is closed.
        """
        self._require_known(int(max(pieces.ids.max(initial=0), self.splitter.prefix_ids.max(initial=0))))
        windows = plan_windows(pieces.bounds, first, stop, _NONE if contexts is None else contexts, self.window)
        context_pooling = ContextPooling(windows, self.splitter, context_pool, self.device)
        request = _Request(pieces, windows, layers, pool, context_pooling, half)
        sizes = windows.lengths + self.splitter.added_pieces
        with isolated_torch(), closing(self._read_parts(sizes, partial(self._read_part, request))) as parts:
            for part, (token_vectors, segment_vectors) in parts:
                joined = context_pooling.join(windows.segments.within(part), segment_vectors)
                yield Encoded(windows.tokens.within(part), token_vectors, *joined)

    def encode_spans(
        self, text: str, spans: Spans, layers: Sequence[int], pool: str, masks: Spans = ()
    ) -> np.ndarray | None:
        """Layer x span x width for character spans of one text, or None if a span has no piece.

        The character spans `masks` are each read as the model's mask token.
        """
        pieces = self.splitter.split([text], None, [masks])
        first, stop = pieces.overlapping(np.zeros(len(spans), np.int64), *np.array(spans).T)
        if (stop == first).any():
            return None
        return np.hstack([part.vectors.cpu().numpy() for part in self.encode(pieces, first, stop, layers, pool)])

    def encode_texts(
        self, texts: Sequence[str], layers: Sequence[int], pool: str, masks: Sequence[Spans] | None = None
    ) -> np.ndarray | None:
        """Layer x text x width, pooled as contexts are, or None if a text has no piece."""
        pieces = self.splitter.split(texts, None, masks)
        if not np.diff(pieces.bounds).all():
            return None
        parts = self.encode(pieces, _NONE, _NONE, layers, "mean", contexts=np.arange(len(texts)), context_pool=pool)
        return np.hstack([part.context_vectors.cpu().numpy() for part in parts])

    def read_positions(
        self,
        inputs: Sequence[np.ndarray],
        bounds: np.ndarray,
        positions: np.ndarray,
        layers: Sequence[int],
        sink: Callable[[slice, dict[int, torch.Tensor]], None],
        advance: Callable[[slice], None],
    ) -> None:
        """Read input i at positions[bounds[i]:bounds[i + 1]]. The inputs ascend in length, and each fits a window.

        Several threads call `sink` with a slice of the positions and each layer's vectors there. The caller's own
        thread calls `advance` with the slices that are done.
        """
        self._require_known(max(int(self._input(ids).max()) for ids in inputs))
        sizes = np.array([len(ids) for ids in inputs]) + self.splitter.added_pieces
        places = positions + len(self.splitter.leading) + len(self.splitter.prefix_ids)

        @torch.inference_mode()
        def read(part: slice) -> None:
            for batch in self._forward.batches(sizes[part], self.batch_pieces):
                first, stop = part.start + batch.start, part.start + batch.stop
                own, offsets = slice(bounds[first], bounds[stop]), self._forward.offsets(sizes[first:stop])
                rows = np.repeat(offsets, np.diff(bounds[first : stop + 1])) + places[own]
                sink(own, self._forward.states_at([self._input(ids) for ids in inputs[first:stop]], rows, layers))

        with isolated_torch(), closing(self._read_parts(sizes, read)) as parts:
            for part, _ in parts:
                advance(slice(bounds[part.start], bounds[part.stop]))

    @property
    def _workers(self) -> int:
        return worker_count(self.device) if self._forward.is_thread_safe else 1

    @property
    def _part_pieces(self) -> int:
        return self.batch_pieces * self._forward.batches_sorted_together

    def _read_parts[Read](self, sizes: np.ndarray, read: Callable[[slice], Read]) -> Generator[tuple[slice, Read]]:
        """Runs of inputs of these sizes, and what `read` makes of each. When memory runs out, they get shorter."""
        done = 0
        while done < len(sizes):
            cuts = cut_by_total(sizes[done:], self._part_pieces, self._workers)
            parts = [slice(done + cut.start, done + cut.stop) for cut in cuts]
            try:
                with closing(map_in_order(read, parts, self._workers)) as results:
                    for part in parts:
                        yield part, next(results)
                        done = part.stop
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if part.stop - part.start == 1 or self.batch_pieces == 1:
                    raise BertqlError(
                        f"out of memory on {self.device.type}, even for one input of {sizes[part].max():,} pieces",
                        "Close other programs that use its memory, or use a smaller model or shorter contexts.",
                    ) from error
                self.batch_pieces = max(1, min(self.batch_pieces, int(sizes[part].sum())) // 2)

    def _read_part(self, request: _Request, part: slice) -> tuple[torch.Tensor, torch.Tensor]:
        windows = request.windows
        token_vectors, segment_vectors = (
            torch.empty(len(request.layers), rows.stop - rows.start, self.width, device=self.device)
            for rows in (windows.tokens.within(part), windows.segments.within(part))
        )
        by_length = part.start + np.argsort(windows.lengths[part], kind="stable")
        batches = self._forward.batches(windows.lengths[by_length] + self.splitter.added_pieces, self.batch_pieces)
        narrow = torch.bfloat16 if self.in_bfloat16 else torch.float16
        with torch.autocast(self.device.type, narrow) if request.half or self.in_bfloat16 else nullcontext():
            for batch in batches:
                self._read(request, part, by_length[batch], token_vectors, segment_vectors)
        return token_vectors, segment_vectors

    @torch.inference_mode()
    def _read(
        self,
        request: _Request,
        part: slice,
        batch: np.ndarray,
        token_vectors: torch.Tensor,
        segment_vectors: torch.Tensor,
    ) -> None:
        """Run one batch of windows, and fill in its rows of the part's vectors."""
        windows = request.windows
        sequences = [
            self._input(request.pieces.ids[start : start + length])
            for start, length in zip(windows.starts[batch], windows.lengths[batch], strict=True)
        ]
        offsets = self._forward.offsets(np.array([len(sequence) for sequence in sequences]))
        outputs = []

        tokens, window = windows.tokens.of(batch)
        if len(tokens):
            text = offsets[window] + len(self.splitter.leading) + len(self.splitter.prefix_ids)
            first, stop = text + windows.tokens.first[tokens], text + windows.tokens.stop[tokens]
            bags = Bags(concatenated_ranges(first, stop), stop - first, request.pool, self.device)
            outputs.append((bags, token_vectors, to_device(tokens - windows.tokens.bounds[part.start], self.device)))
        segments, window = windows.segments.of(batch)
        if len(segments):
            bags = request.context_pooling.bags(segments, offsets[window])
            rows = to_device(segments - windows.segments.bounds[part.start], self.device)
            outputs.append((bags, segment_vectors, rows))

        def pool_layer(layer: int, hidden: torch.Tensor) -> None:
            if hidden.shape[1] != self.width:
                raise BertqlError(
                    f"layer {layer} of this model is {hidden.shape[1]} wide, unlike its others, which are {self.width}",
                    f"Leave layer {layer} out of LAYER.",
                )
            for bags, vectors, rows in outputs:
                vectors[request.layers.index(layer)].index_copy_(0, rows, bags.pooled(hidden.float()))

        self._forward.run(sequences, request.layers, pool_layer)

    def _input(self, ids: np.ndarray) -> np.ndarray:
        return np.concatenate([self.splitter.leading, self.splitter.prefix_ids, ids, self.splitter.trailing])

    def _require_known(self, piece: int) -> None:
        if piece >= self._known_pieces:
            raise BertqlError(
                f"the tokenizer has at least {piece + 1:,} pieces, but the model only {self._known_pieces:,}",
                "Use the model's own tokenizer. If tokens were added to it, call resize_token_embeddings() first.",
            )
