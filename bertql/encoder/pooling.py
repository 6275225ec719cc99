"""Hidden states to one vector for each token, and for each context."""

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from bertql.encoder.pieces import PieceSplitter
from bertql.encoder.transfers import to_device
from bertql.encoder.windows import Windows, concatenated_ranges


class Bags:
    """Groups of rows, each pooled into one. `members` lists them group after group, and no group is empty."""

    def __init__(self, members: np.ndarray, sizes: np.ndarray, pool: str, device: torch.device) -> None:
        starts = np.cumsum(sizes) - sizes
        if pool in ("first", "cls", "last"):
            members, starts = members[starts + (sizes - 1) * (pool == "last")], np.arange(len(sizes))
        self._mode = pool if pool in ("max", "sum") else "mean"
        self._members, self._starts = to_device(members, device), to_device(starts, device)

    def pooled(self, rows: torch.Tensor) -> torch.Tensor:
        return embedding_bag(self._members, rows, self._starts, mode=self._mode)


class ContextPooling:
    """Pools each window's segment of a context, and then joins the segments, so that each position counts once.

    The tokenizer's leading special tokens belong to a context's first segment, and its trailing ones to the last.
    """

    def __init__(self, windows: Windows, splitter: PieceSplitter, pool: str, device: torch.device) -> None:
        self._splitter, self._pool, self._device = splitter, pool, device
        self._segments, self._context_of = windows.segments, windows.context_of
        self._is_last = np.diff(self._context_of, append=-1) != 0
        self._leading = (np.diff(self._context_of, prepend=-1) != 0) * len(splitter.leading)
        self._stop = self._segments.stop + self._is_last * len(splitter.trailing)
        self._sizes = self._leading + self._stop - self._segments.first
        self._finished = 0
        self._unfinished: torch.Tensor | None = None  # the joined segments of a context that the next part continues

    def bags(self, segments: np.ndarray, offsets: np.ndarray) -> Bags:
        """`offsets` has the row at which each segment's window starts in the hidden states."""
        text = offsets + len(self._splitter.leading) + len(self._splitter.prefix_ids)
        starts = np.column_stack([offsets, text + self._segments.first[segments]])
        stops = np.column_stack([offsets + self._leading[segments], text + self._stop[segments]])
        return Bags(concatenated_ranges(starts.ravel(), stops.ravel()), self._sizes[segments], self._pool, self._device)

    def join(self, segments: slice, vectors: torch.Tensor) -> tuple[slice, torch.Tensor]:
        """The contexts that end among the next segments, and their vectors. Both are layer x row x width."""
        context_of, unfinished = self._context_of[segments], self._unfinished
        contexts = slice(self._finished, self._finished + int(self._is_last[segments].sum()))
        if len(context_of) and (unfinished is not None or not self._is_last[segments].all()):
            if self._pool == "mean":
                shares = self._sizes[segments] / np.bincount(self._context_of, self._sizes)[context_of]
                vectors = vectors * to_device(shares.astype(np.float32), self._device)[:, None]
            if unfinished is not None:
                vectors, context_of = torch.cat([unfinished, vectors], dim=1), np.append(contexts.start, context_of)
            pool = "sum" if self._pool == "mean" else self._pool
            bags = Bags(np.arange(len(context_of)), np.bincount(context_of - contexts.start), pool, self._device)
            vectors = torch.stack([bags.pooled(layer) for layer in vectors])
            unfinished = None if self._is_last[segments][-1] else vectors[:, -1:]
        self._finished, self._unfinished = contexts.stop, unfinished
        return contexts, vectors[:, : contexts.stop - contexts.start]
