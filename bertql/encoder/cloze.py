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
_ANY_WORD = "ŧ"  # so rare that no piece joins it to a tab or a line break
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
        for batch in batched(prompts, _TEXTS_AT_ONCE, strict=False):
            visible = [_visible(prompt, window) for prompt in batch]
            yield from self._gaps_at_the_end(visible) if self.is_causal else self._masked_gaps(visible)

    def at_gap(self, gap: Gap, window: int, stage: Stage | None = None) -> Cloze:
        """Asks for the gap's first piece, or for the next piece of the stage's words."""
        left = np.concatenate([gap.left, stage.known]) if stage else gap.left
        targets, count = (stage.targets, len(stage.targets)) if stage else (_NO_TARGETS, 1)
        if self.is_causal:
            return Cloze(left[-window:], np.full(count, min(len(left), window) - 1), targets)
        ids = np.concatenate([left, np.full(stage.hidden if stage else 1, self.splitter.require_mask()), gap.right])
        start = _centred(len(left), len(ids), window)
        return Cloze(ids[start : start + window], np.full(count, len(left) - start), targets)

    def leads(self, prompts: Iterable[MarkedText]) -> list[str]:
        """For each, a short text after which a word is split as it would be in the gap."""
        characters = [prompt.text[max(0, (start := _gap_of(prompt)[0]) - 1) : start] for prompt in prompts]
        lead_after = {character: self._lead_after(character) for character in set(characters)}
        return [lead_after[character] for character in characters]

    def tells_endings_after(self, lead: str) -> bool:
        """Whether a piece without a space continues a word there. GPT-2 starts a line with such pieces."""
        (word,) = self.pieces_after(lead, ["the"])
        return lead in _STEMS or (bool(word) and self.splitter.decoded(word[0]).startswith(" "))

    def pieces_after(self, lead: str, words: Sequence[str]) -> list[tuple[int, ...]]:
        """Each word's pieces in a gap that has this lead. A word that the tokenizer cannot spell has none."""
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

    def _lead_after(self, character: str) -> str:
        def are_alike(one: str, other: str, masks: Sequence[tuple[int, int]] = ()) -> bool:
            left, right = _ids_by_text(self.splitter.split([one, other], None, [masks, masks]))
            return np.array_equal(left, right)

        if character.isalnum():  # WordPiece starts a word after every Chinese character
            return _AFTER_A_SPACE if are_alike(character + "the", character + " the") else _STEMS[0]
        # RoBERTa's mask swallows a line break as it does a space.
        is_swallowed = character.isspace() and not self.is_causal and are_alike(f"a{character}a", "a a", [(2, 3)])
        return _AFTER_A_SPACE if character == " " or is_swallowed else character

    def _gaps_at_the_end(self, prompts: Sequence[MarkedText]) -> Iterator[Gap]:
        """White space is split otherwise at the end of a text than before a word, so a word stands in the gap."""
        lefts = [prompt.text[: _gap_of(prompt)[0]] for prompt in prompts]
        masks = [[mask for mask in prompt.masks if mask < _gap_of(prompt)] for prompt in prompts]
        pieces = self.splitter.split([left + _ANY_WORD * left[-1:].isspace() for left in lefts], None, masks)
        for left, (first, stop) in zip(lefts, pairwise(pieces.bounds), strict=True):
            is_left = pieces.ends[first:stop] <= len(left.removesuffix(" "))  # the space belongs to the word
            ids = pieces.ids[first:stop]
            yield Gap(ids[is_left], ids[:0])

    def _masked_gaps(self, prompts: Sequence[MarkedText]) -> Iterator[Gap]:
        masks = [sorted({*prompt.masks, _gap_of(prompt)}) for prompt in prompts]
        pieces = self.splitter.split([prompt.text for prompt in prompts], None, masks)
        for prompt, own_masks, ids in zip(prompts, masks, _ids_by_text(pieces), strict=True):
            places = np.flatnonzero(ids == self.splitter.require_mask())
            place = int(places[own_masks.index(_gap_of(prompt))])
            rest = self._rest_as_written(prompt)
            yield Gap(ids[:place], ids[place + 1 :] if rest is None else rest)

    def _rest_as_written(self, prompt: MarkedText) -> np.ndarray | None:
        """The pieces after a span that ends between two pieces of a word. After a mask, they would start a word."""
        end = _gap_of(prompt)[1]
        if prompt.marked in prompt.masks or not prompt.text[end : end + 1].strip():
            return None
        pieces = self.splitter.split([prompt.text], None, [prompt.masks])
        is_after = pieces.starts >= end
        return pieces.ids[is_after] if np.array_equal(is_after, pieces.ends > end) else None


def _gap_of(prompt: MarkedText) -> tuple[int, int]:
    assert prompt.marked
    return prompt.marked


def _visible(prompt: MarkedText, window: int) -> MarkedText:
    """The text that can reach the gap, without any masks that the gap hides."""
    (start, end), reach = _gap_of(prompt), window * _CHARACTERS_A_PIECE
    first, stop = max(0, start - reach), end + reach
    masks = tuple(
        (left - first, right - first)
        for left, right in prompt.masks
        if first <= left and right <= stop and (right <= start or end <= left or (left, right) == (start, end))
    )
    return MarkedText(prompt.text[first:stop], (start - first, end - first), masks)


def _ids_by_text(pieces: Pieces) -> list[np.ndarray]:
    return np.split(pieces.ids, pieces.bounds[1:-1])


def _centred(piece: int, length: int, window: int) -> int:
    return max(0, min(piece - window // 2, length - window))


def _from_the_left(ids: np.ndarray, asked: np.ndarray, window: int) -> Iterator[Cloze]:
    """Windows overlap by half, so a piece has all the text before it or at least half a window of it."""
    stride = max(1, window // 2)
    starts = np.maximum(0, -((window - asked) // stride)) * stride
    for first, stop in pairwise([*np.flatnonzero(np.diff(starts, prepend=-1)), len(asked)]):
        own, start = asked[first:stop], starts[first]
        yield Cloze(ids[start : own[-1]], own - start - 1, ids[own])
