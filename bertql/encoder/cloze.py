"""What a masked or a causal model must read to predict the pieces of a text, or what fills a gap in one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, pairwise
from typing import NamedTuple

import numpy as np

from bertql.common.marks import MarkedText
from bertql.encoder.pieces import Pieces, PieceSplitter

_TEXTS_AT_ONCE = 256
_CHARACTERS_A_PIECE = 32  # far more than on average, so that text beyond such a reach lies outside the window
_AFTER_A_SPACE = "a "
# Beginnings of a word. No ending merges with all three, so one of them shows an ending's own pieces.
_STEMS = ("zzq", "zzx", "0")
_NO_TARGETS = np.zeros(0, np.int64)


class Cloze(NamedTuple):
    """One input, and the positions at which the head reads it. -1 is the position before the first of `ids`."""

    ids: np.ndarray
    positions: np.ndarray
    targets: np.ndarray  # the piece that is asked about at each position, if any is


class Gap(NamedTuple):
    """The pieces on either side. A causal model has none to the right."""

    left: np.ndarray
    right: np.ndarray


class Stage(NamedTuple):
    """The words that begin with the pieces `known`, and have `hidden` masks after them, and the next piece of each."""

    known: np.ndarray
    hidden: int
    words: np.ndarray
    targets: np.ndarray


@dataclass(frozen=True)
class ClozeMaker:
    """A method's `window` is the number of a text's pieces that fit in one input."""

    splitter: PieceSplitter
    is_causal: bool

    @property
    def predicts_first_piece(self) -> bool:
        return not self.is_causal or bool(len(self.splitter.leading) + len(self.splitter.prefix_ids))

    def of_texts(self, texts: Sequence[str], pieces: Pieces, wanted: np.ndarray, window: int) -> Iterator[Cloze]:
        """Asks in order for each piece for which `wanted` is true."""
        for text, (first, stop) in zip(texts, pairwise(pieces.bounds), strict=True):
            ids, asked = pieces.ids[first:stop], np.flatnonzero(wanted[first:stop])
            if not len(asked):
                continue
            if self.is_causal:
                yield from _from_the_left(ids, asked, window)
                continue
            words = np.searchsorted(self.splitter.word_starts(text), pieces.starts[first:stop], side="right")
            word_stops = np.searchsorted(words, words, side="right")
            for piece in asked.tolist():
                start = _centred(piece, len(ids), window)
                masked = ids[start : start + window].copy()
                masked[piece - start : word_stops[piece] - start] = self.splitter.require_mask()
                yield Cloze(masked, np.array([piece - start]), ids[piece : piece + 1])

    def gaps(self, prompts: Iterable[MarkedText], window: int) -> Iterator[Gap]:
        """The marked span is one gap, however many pieces it has."""
        for batch in batched((self._visible(prompt, window) for prompt in prompts), _TEXTS_AT_ONCE, strict=False):
            pieces = self.splitter.split([text for text, _, _ in batch], None, [masks for _, masks, _ in batch])
            for (_, _, masks_before), ids in zip(batch, np.split(pieces.ids, pieces.bounds[1:-1]), strict=True):
                place = len(ids)
                if not self.is_causal:
                    place = int(np.flatnonzero(ids == self.splitter.require_mask())[masks_before])
                yield Gap(ids[:place], ids[place + 1 :])

    def at_gap(self, gap: Gap, window: int, stage: Stage | None = None) -> Cloze:
        """Asks for the gap's first piece, or for the next piece of the stage's words."""
        left = np.concatenate([gap.left, stage.known]) if stage else gap.left
        targets, count = (stage.targets, len(stage.targets)) if stage else (_NO_TARGETS, 1)
        if self.is_causal:
            return Cloze(left[-window:], np.full(count, min(len(left), window) - 1), targets)
        ids = np.concatenate([left, np.full(stage.hidden if stage else 1, self.splitter.require_mask()), gap.right])
        start = _centred(len(left), len(ids), window)
        return Cloze(ids[start : start + window], np.full(count, len(left) - start), targets)

    @staticmethod
    def lead_of(prompt: MarkedText) -> str:
        """A short text after which a word is split as it would be in this gap."""
        assert prompt.marked
        before = prompt.text[max(0, prompt.marked[0] - 1) : prompt.marked[0]]
        return _AFTER_A_SPACE if before == " " else _STEMS[0] if before.isalnum() else before

    def tells_endings_after(self, lead: str) -> bool:
        """Whether a piece without a space continues a word there. GPT-2 starts a line with such pieces."""
        (word,) = self.pieces_after(lead, ["the"])
        return lead in _STEMS or (bool(word) and self.splitter.decoded(word[0]).startswith(" "))

    def pieces_after(self, lead: str, words: Sequence[str]) -> list[tuple[int, ...]]:
        """Each word's pieces in a gap that has this `lead_of`. A word that the tokenizer cannot spell has none."""
        spelled: dict[str, tuple[int, ...]] = {}
        for attempt in dict.fromkeys((lead, *_STEMS)):
            left = [word for word in words if word not in spelled]
            pieces = self.splitter.split([attempt.rstrip(" "), *(attempt + word for word in left)])
            before, *joined = (tuple(pieces.ids[first:stop].tolist()) for first, stop in pairwise(pieces.bounds))
            if attempt in _STEMS and self.splitter.unknown_id in before:
                continue
            for word, ids in zip(left, joined, strict=True):
                if ids[: len(before)] == before:
                    spelled[word] = () if self.splitter.unknown_id in (own := ids[len(before) :]) else own
        return [spelled.get(word, ()) for word in words]

    def stages(self, words: Sequence[tuple[int, ...]]) -> list[Stage]:
        """A word is predicted piece by piece, and words that begin alike share an input."""
        groups: dict[tuple[tuple[int, ...], int], list[tuple[int, int]]] = {}
        for number, ids in enumerate(words):
            for place, piece in enumerate(ids):
                groups.setdefault((ids[:place], 0 if self.is_causal else len(ids) - place), []).append((number, piece))
        return [
            Stage(np.array(known, np.int64), hidden, *np.array(members).T)
            for (known, hidden), members in groups.items()
        ]

    def _visible(self, prompt: MarkedText, window: int) -> tuple[str, list[tuple[int, int]], int]:
        """The text that can reach the gap, its masks, and how many of them come before the gap."""
        assert prompt.marked
        (start, end), reach = prompt.marked, window * _CHARACTERS_A_PIECE
        first = max(0, start - reach)
        masks = [mask for mask in prompt.masks if first <= mask[0] and mask[1] <= start]
        masks_before = len(masks)
        if self.is_causal:
            text = prompt.text[first:start].rstrip(" ")  # the space belongs to the word that follows
        else:
            text = prompt.text[first : end + reach]
            masks += [prompt.marked, *(mask for mask in prompt.masks if end <= mask[0] and mask[1] <= end + reach)]
        return text, [(left - first, right - first) for left, right in masks], masks_before


def _centred(piece: int, length: int, window: int) -> int:
    return max(0, min(piece - window // 2, length - window))


def _from_the_left(ids: np.ndarray, asked: np.ndarray, window: int) -> Iterator[Cloze]:
    """Windows overlap by half, so a piece has all the text before it or at least half a window of it."""
    stride = max(1, window // 2)
    starts = np.maximum(0, -((window - asked) // stride)) * stride
    for first, stop in pairwise([*np.flatnonzero(np.diff(starts, prepend=-1)), len(asked)]):
        own, start = asked[first:stop], starts[first]
        yield Cloze(ids[start : own[-1]], own - start - 1, ids[own])
