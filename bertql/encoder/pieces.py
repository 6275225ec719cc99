"""Running text to word pieces, and character spans to the pieces that overlap them."""

import json
import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer, decoders

from bertql.common.errors import BertqlError

type Spans = Sequence[tuple[int, int]]

_SMALLEST_WINDOW = 8
_TEXT_STRIDE = 1 << 40  # longer than any text, so offsets in a batch of texts sort as one sequence


@dataclass(frozen=True)
class Pieces:
    """The pieces of several texts, end to end and without special tokens. Text t owns bounds[t]:bounds[t + 1]."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    bounds: np.ndarray

    @property
    def text_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    def overlapping(self, text: np.ndarray, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each character span, the range first:stop of the pieces that overlap it. It may be empty."""
        piece_base, span_base = self.text_of * _TEXT_STRIDE, text.astype(np.int64) * _TEXT_STRIDE
        first = np.searchsorted(np.maximum.accumulate(piece_base + self.ends), span_base + start, side="right")
        stop = np.searchsorted(np.maximum.accumulate(piece_base + self.starts), span_base + end, side="left")
        return first, np.maximum(first, stop)

    def starting_in(self, text: np.ndarray, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for the pieces that start in each span, so that spans which do not overlap share none."""
        starts = np.maximum.accumulate(self.text_of * _TEXT_STRIDE + self.starts)
        span_base = text.astype(np.int64) * _TEXT_STRIDE
        return np.searchsorted(starts, span_base + start), np.searchsorted(starts, span_base + end)


class PieceSplitter:
    """A model's tokenizer, set up so that whatever a user wrote is plain text.

    The model reads `leading`, `prefix_ids`, a text's pieces and `trailing`, in that order.
    """

    def __init__(self, tokenizer: Any) -> None:
        self._backend = _without_special_spellings(tokenizer.backend_tokenizer, set(tokenizer.all_special_tokens))
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self._added_tokens = self._backend.get_added_tokens_decoder()
        self._mask_id: int | None = tokenizer.mask_token_id
        self.size: int = len(tokenizer) - len(tokenizer.all_special_ids)  # the pieces that text can give
        self.spelled_pieces: int = len(tokenizer)
        self.unknown_id: int | None = tokenizer.unk_token_id
        self.padding_id: int = tokenizer.pad_token_id or 0
        self.longest_input: int = tokenizer.model_max_length

        sample = self._backend.encode("a")
        content = [index for index, sequence in enumerate(sample.sequence_ids) if sequence is not None]
        self.leading = np.array(sample.ids[: content[0]], dtype=np.int64)
        self.trailing = np.array(sample.ids[content[-1] + 1 :], dtype=np.int64)
        self.prefix_ids = np.zeros(0, np.int64)
        self._starts_with_space = False

    @property
    def added_pieces(self) -> int:
        """How many the model reads around each text."""
        return len(self.leading) + len(self.prefix_ids) + len(self.trailing)

    def with_prefix(self, prefix: str) -> Self:
        """A view that puts `prefix` before every input. Its last space goes with the next word, as in running text."""
        special = {token.content: number for number, token in self._added_tokens.items() if token.special}
        pattern = "|".join(map(re.escape, sorted(special, key=len, reverse=True)))
        marks = [(*match.span(), special[match[0]]) for match in re.finditer(pattern, prefix) if match[0]]
        view = copy(self)
        view.prefix_ids = np.array(self._split_around(prefix.removesuffix(" "), marks)[0], dtype=np.int64)
        view._starts_with_space = prefix.endswith(" ")
        view.window(self.longest_input)
        return view

    def window(self, longest_input: int) -> int:
        """How many of a text's pieces fit in one input of a model that takes `longest_input`."""
        size = min(longest_input, self.longest_input) - self.added_pieces
        if len(self.prefix_ids) and size < _SMALLEST_WINDOW:
            most = len(self.prefix_ids) + size - _SMALLEST_WINDOW
            raise BertqlError(
                f"the PREFIX has {len(self.prefix_ids):,} pieces, which leaves the model no room for the text",
                f"Shorten it to at most {most:,} pieces. It is read again before every window of a long text.",
            )
        return size

    @property
    def has_mask(self) -> bool:
        return self._mask_id is not None

    def require_mask(self) -> int:
        if self._mask_id is None:
            hint = "Use a masked language model such as BERT, or write [[MASK]] for the text itself."
            raise BertqlError("this model has no mask token, so it cannot read [MASK]", hint)
        return self._mask_id

    def split(self, texts: Sequence[str], truncate: int | None = None, masks: Sequence[Spans] | None = None) -> Pieces:
        """`masks` has, for each text, the character spans that are read as the mask token."""
        spaces = [int(self._starts_with_space and bool(text[:1].strip())) for text in texts]
        texts = [" " * space + text for space, text in zip(spaces, texts, strict=True)]
        if masks is not None and any(masks):
            mask = self.require_mask()
            encodings = [
                self._split_around(text, [(start + space, end + space, mask) for start, end in sorted(spans)])
                for text, space, spans in zip(texts, spaces, masks, strict=True)
            ]
        else:
            encodings = [(one.ids, one.offsets) for one in self._backend.encode_batch(texts, add_special_tokens=False)]
        ids = [numbers[:truncate] for numbers, _ in encodings]
        spans = chain.from_iterable(offsets[:truncate] for _, offsets in encodings)
        bounds = np.cumsum([0, *map(len, ids)])
        offsets = np.fromiter(chain.from_iterable(spans), np.int64).reshape(-1, 2)
        if self._starts_with_space:
            offsets = np.maximum(0, offsets - np.repeat(np.array(spaces, np.int64), np.diff(bounds))[:, None])
        return Pieces(np.fromiter(chain.from_iterable(ids), np.int64), offsets[:, 0], offsets[:, 1], bounds)

    def positions(self, pieces: Pieces) -> np.ndarray:
        """For each text, the number of positions that its context vector pools."""
        return np.diff(pieces.bounds) + len(self.leading) + len(self.trailing)

    def spellings(self, ids: np.ndarray) -> list[str]:
        return [self._backend.id_to_token(piece) or "" for piece in ids.tolist()]

    def decoded(self, piece: int) -> str:
        """The text that it adds after other text, with the space before it if it starts a word."""
        continuing = getattr(self._backend.model, "continuing_subword_prefix", None)
        decoder = self._backend.decoder or (decoders.WordPiece(continuing) if continuing else decoders.Metaspace())
        before = self._backend.encode("a", add_special_tokens=False).tokens
        spelling = self._backend.id_to_token(piece) or ""
        if (added := self._added_tokens.get(piece)) and added.special:
            return " " + spelling
        return decoder.decode([*before, spelling]).removeprefix(decoder.decode(before))

    def word_starts(self, text: str) -> np.ndarray:
        """The offsets at which the tokenizer begins a word, within which it then finds pieces."""
        encoding = self._backend.encode(text, add_special_tokens=False)
        starts = np.array([start for start, _ in encoding.offsets], np.int64)
        return starts[np.diff(np.array(encoding.word_ids, np.int64), prepend=-1) != 0]

    def _split_around(self, text: str, marks: Sequence[tuple[int, int, int]]) -> tuple[list[int], Spans]:
        """Ids and offsets, with each start:end read as the special token of that id.

        As in the tokenizer itself, each stretch between them is split alone, and a token may swallow adjacent spaces.
        """
        ids: list[int] = []
        offsets: list[tuple[int, int]] = []
        at = 0

        def read(stretch: str) -> None:
            encoding = self._backend.encode(stretch, add_special_tokens=False)
            ids.extend(encoding.ids)
            offsets.extend((at + start, at + end) for start, end in encoding.offsets)

        for start, end, number in marks:
            token = self._added_tokens.get(number)
            read(text[at:start].rstrip() if token and token.lstrip else text[at:start])
            ids.append(number)
            offsets.append((start, end))
            at = len(text) - len(text[end:].lstrip()) if token and token.rstrip else end
        read(text[at:])
        return ids, offsets


def _without_special_spellings(backend: Tokenizer, special: set[str]) -> Tokenizer:
    """A Unigram vocabulary holds "<s>" as its likeliest piece, so the text "<s>" would become that token."""
    if type(backend.model).__name__ != "Unigram":
        return backend
    state = json.loads(backend.to_str())
    for entry in state["model"]["vocab"]:
        if entry[0] in special:
            entry[1] = -1000.0
    return Tokenizer.from_str(json.dumps(state))
