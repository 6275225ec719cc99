"""Which stretch of its text each token, and each part of a context, is read in."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np


@dataclass(frozen=True)
class Ranges:
    """Piece ranges, counted from the start of their windows. Window w has those numbered bounds[w]:bounds[w + 1]."""

    first: np.ndarray
    stop: np.ndarray
    bounds: np.ndarray

    def within(self, windows: slice) -> slice:
        return slice(int(self.bounds[windows.start]), int(self.bounds[windows.stop]))

    def of(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The numbers of the ranges in these windows, and for each the index of its window among them."""
        starts, stops = self.bounds[windows], self.bounds[windows + 1]
        return concatenated_ranges(starts, stops), np.repeat(np.arange(len(windows)), stops - starts)


@dataclass(frozen=True)
class Windows:
    """Window w reads pieces starts[w]:starts[w] + lengths[w].

    A context's pieces are divided into segments, one for each of its windows. Segment s is of context context_of[s].
    """

    starts: np.ndarray
    lengths: np.ndarray
    tokens: Ranges
    segments: Ranges
    context_of: np.ndarray


def plan_windows(
    text_bounds: np.ndarray, first: np.ndarray, stop: np.ndarray, contexts: np.ndarray, size: int
) -> Windows:
    """Place tokens, given in order as non-empty piece ranges, and the texts `contexts`, in windows of `size` pieces.

    A text that fits is one window. A longer one is read in windows that overlap by a quarter, and each token or piece
    goes to the one it is most central in. Windows that nothing needs are left out. A token longer than a window loses
    its end.
    """
    token_texts = np.searchsorted(text_bounds, first, side="right") - 1
    token_starts = _window_starts(text_bounds, token_texts, first, stop, size)
    context_of, segment_starts, segment_first, segment_stop = _segments(text_bounds, contexts, size)
    texts, starts = np.append(token_texts, contexts[context_of]), np.append(token_starts, segment_starts)

    # Tokens and segments each keep their order, and neighbours in the merged order share a window if they can.
    places, tokens = starts + texts, len(first)  # an empty text starts where the next one does
    order = np.argsort(np.append(np.maximum.accumulate(places[:tokens]), places[tokens:]), kind="stable")
    opens = np.diff(places[order], prepend=-1) != 0
    window_of = np.empty_like(order)
    window_of[order] = np.cumsum(opens) - 1
    text_lengths = np.diff(text_bounds)[texts]
    lengths, numbers = np.minimum(text_lengths, size), np.arange(opens.sum() + 1)

    def ranges(part: slice, first: np.ndarray, stop: np.ndarray) -> Ranges:
        bounds = np.searchsorted(window_of[part], numbers)
        start, length = starts[part], lengths[part]
        end = stop - start
        return Ranges(first - start, np.minimum(end, length), bounds)

    return Windows(
        starts=starts[order[opens]],
        lengths=lengths[order[opens]],
        tokens=ranges(slice(tokens), first, stop),
        segments=ranges(slice(tokens, None), segment_first, segment_stop),
        context_of=context_of,
    )


def _window_starts(
    text_bounds: np.ndarray, texts: np.ndarray, first: np.ndarray, stop: np.ndarray, size: int
) -> np.ndarray:
    text_start, text_length = text_bounds[texts], np.diff(text_bounds)[texts]
    stride = max(1, size * 3 // 4)
    middle = (first + stop - 1) // 2 - text_start
    step = np.maximum(0, (middle - (size - stride) // 2) // stride)
    last_start = np.maximum(0, text_length - size)
    start = text_start + np.minimum(step * stride, last_start)
    # A token longer than the overlap could stick out of its window, which then moves to hold it.
    start = np.maximum(start, stop - size)
    return np.minimum(start, first)


def _segments(text_bounds: np.ndarray, contexts: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """Each segment's context, window start, first piece and stop. An empty text has one segment too."""
    counts = np.maximum(1, np.diff(text_bounds)[contexts])
    pieces = concatenated_ranges(text_bounds[contexts], text_bounds[contexts] + counts)
    context_of = np.repeat(np.arange(len(contexts)), counts)
    starts = _window_starts(text_bounds, contexts[context_of], pieces, pieces + 1, size)
    opens = np.flatnonzero(np.diff(starts + context_of, prepend=-1))
    return context_of[opens], starts[opens], pieces[opens], pieces[opens] + np.diff(opens, append=len(pieces))


def cut_by_total(sizes: np.ndarray, budget: int, multiple: int = 1) -> list[slice]:
    """Consecutive groups of about equal total size, each near or under `budget`.

    If there are several, their number is a multiple of `multiple`, so that as many workers finish together.
    """
    if not len(sizes):
        return []
    totals = np.cumsum(sizes)
    groups = -(-int(totals[-1]) // budget)
    groups += -groups % multiple if groups > 1 else 0
    group_of = (totals - sizes) * groups // totals[-1]
    edges = [*np.flatnonzero(np.diff(group_of, prepend=-1)).tolist(), len(sizes)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def concatenated_ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    lengths = stops - starts
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
