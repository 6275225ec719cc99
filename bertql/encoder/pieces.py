"""Running text to word pieces, and character spans to the pieces that overlap them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from tokenizers import Tokenizer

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


class PieceSplitter:
    """A model's tokenizer, set up so that whatever a user wrote is plain text."""

    def __init__(self, tokenizer: Any) -> None:
        self._backend = _without_special_spellings(tokenizer.backend_tokenizer, set(tokenizer.all_special_tokens))
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True
        self.size: int = len(tokenizer) - len(tokenizer.all_special_ids)  # the pieces that text can give
        self.unknown_id: int | None = tokenizer.unk_token_id
        self.padding_id: int = tokenizer.pad_token_id or 0
        self.longest_input: int = tokenizer.model_max_length

        sample = self._backend.encode("a")
        content = [index for index, sequence in enumerate(sample.sequence_ids) if sequence is not None]
        self.prefix = np.array(sample.ids[: content[0]], dtype=np.int64)
        self.suffix = np.array(sample.ids[content[-1] + 1 :], dtype=np.int64)

    def split(self, texts: Sequence[str], truncate: int | None = None) -> Pieces:
        encodings = self._backend.encode_batch(list(texts), add_special_tokens=False)
        ids = [encoding.ids[:truncate] for encoding in encodings]
        spans = chain.from_iterable(encoding.offsets[:truncate] for encoding in encodings)
        offsets = np.fromiter(chain.from_iterable(spans), np.int64).reshape(-1, 2)
        bounds = np.cumsum([0, *map(len, ids)])
        return Pieces(np.fromiter(chain.from_iterable(ids), np.int64), offsets[:, 0], offsets[:, 1], bounds)

    def spellings(self, ids: np.ndarray) -> list[str]:
        return [self._backend.id_to_token(piece) or "" for piece in ids.tolist()]


def _without_special_spellings(backend: Tokenizer, special: set[str]) -> Tokenizer:
    """A Unigram vocabulary holds "<s>" as its likeliest piece, so the text "<s>" would become that token."""
    if type(backend.model).__name__ != "Unigram":
        return backend
    state = json.loads(backend.to_str())
    for entry in state["model"]["vocab"]:
        if entry[0] in special:
            entry[1] = -1000.0
    return Tokenizer.from_str(json.dumps(state))
