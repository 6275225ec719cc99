"""Which stretch of its context each token is read in."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np


@dataclass(frozen=True)
class Windows:
    """Window w reads pieces starts[w]:starts[w] + lengths[w], for tokens token_bounds[w]:token_bounds[w + 1]."""

    starts: np.ndarray
    lengths: np.ndarray
    token_bounds: np.ndarray
    first: np.ndarray  # per token, counted from the start of its window
    stop: np.ndarray


def plan_windows(text_bounds: np.ndarray, first: np.ndarray, stop: np.ndarray, size: int) -> Windows:
    """Place tokens, given in order as non-empty piece ranges, in windows of at most `size` pieces.

    A text that fits is one window. A longer one is read in windows that overlap by a quarter, and each token goes to
    the one it is most central in. Windows without a token are left out. A token longer than a window loses its end.
    """
    text = np.searchsorted(text_bounds, first, side="right") - 1
    text_start, text_length = text_bounds[text], np.diff(text_bounds)[text]
    stride = max(1, size * 3 // 4)
    middle = (first + stop - 1) // 2 - text_start
    step = np.maximum(0, (middle - (size - stride) // 2) // stride)
    start = text_start + np.minimum(step * stride, np.maximum(0, text_length - size))
    # A token longer than the overlap could stick out of its window, which then moves to hold it.
    start = np.minimum(np.maximum(start, stop - size), first)
    length = np.minimum(text_length, size)

    opens = np.flatnonzero(np.diff(start, prepend=-1))
    return Windows(
        starts=start[opens],
        lengths=length[opens],
        token_bounds=np.append(opens, len(first)),
        first=first - start,
        stop=np.minimum(stop - start, length),
    )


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
