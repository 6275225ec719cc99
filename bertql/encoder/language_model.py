"""An encoder and its head: the probabilities of pieces at chosen positions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from bertql.common.errors import BertqlError
from bertql.common.progress import Advance
from bertql.encoder.cloze import Cloze
from bertql.encoder.encoder import Encoder
from bertql.encoder.heads import Head
from bertql.encoder.transfers import to_device

_BATCHES_SORTED_TOGETHER = 128
_INPUT_STRIDE = 1 << 32  # longer than any input

# Called with the index of a layer, some questions' numbers, and the row of each in a table of log probabilities.
type _Reader = Callable[[int, np.ndarray, torch.Tensor, torch.Tensor], None]


@dataclass(frozen=True)
class LanguageModel:
    """Each of `layers` lists those whose mean the head reads. Each position of a cloze is a question."""

    encoder: Encoder
    head: Head
    layers: Sequence[Sequence[int]]
    last_layer: int

    def log_probabilities(self, clozes: Iterable[Cloze], advance: Advance) -> np.ndarray:
        """Layer x question, of the clozes' targets."""
        none = np.zeros((len(self.layers), 0), np.float32)
        return np.hstack([none, *(self._of_targets(chunk, advance) for chunk in self._chunks(clozes))])

    def likeliest(self, clozes: Iterable[Cloze], top: int, advance: Advance) -> tuple[np.ndarray, np.ndarray]:
        """The pieces and their log probabilities, as layer x question x rank."""
        pieces, values = zip(*(self._likeliest(chunk, top, advance) for chunk in self._chunks(clozes)), strict=True)
        return np.hstack(pieces), np.hstack(values)

    def _of_targets(self, clozes: Sequence[Cloze], advance: Advance) -> np.ndarray:
        targets = np.concatenate([cloze.targets for cloze in clozes])
        values = np.empty((len(self.layers), len(targets)), np.float32)

        def read(layer: int, questions: np.ndarray, rows: torch.Tensor, table: torch.Tensor) -> None:
            values[layer, questions] = table[rows, to_device(targets[questions], table.device)].cpu().numpy()

        self._answer(clozes, read, advance)
        return values

    def _likeliest(self, clozes: Sequence[Cloze], top: int, advance: Advance) -> tuple[np.ndarray, np.ndarray]:
        shape = len(self.layers), sum(len(cloze.positions) for cloze in clozes), top
        pieces, values = np.empty(shape, np.int64), np.empty(shape, np.float32)

        def read(layer: int, questions: np.ndarray, rows: torch.Tensor, table: torch.Tensor) -> None:
            best = table[:, : self.encoder.splitter.spelled_pieces].topk(top)  # an output matrix may have spare rows
            values[layer, questions], pieces[layer, questions] = (part[rows].cpu().numpy() for part in best)

        self._answer(clozes, read, advance)
        return pieces, values

    def _chunks(self, clozes: Iterable[Cloze]) -> Iterator[list[Cloze]]:
        chunk: list[Cloze] = []
        size = 0
        for cloze in clozes:
            chunk.append(cloze)
            size += len(cloze.ids) + len(cloze.positions)
            if size >= _BATCHES_SORTED_TOGETHER * self.encoder.batch_pieces:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def _answer(self, clozes: Sequence[Cloze], read: _Reader, advance: Advance) -> None:
        """Equal inputs, as the two sentences of a minimal pair give, are read once, and so are equal positions."""
        keys = [cloze.ids.tobytes() for cloze in clozes]
        number_of = {key: number for number, key in enumerate(sorted(dict.fromkeys(keys), key=len))}
        numbers = np.repeat([number_of[key] for key in keys], [len(cloze.positions) for cloze in clozes])
        positions = np.concatenate([cloze.positions for cloze in clozes])
        places, row_of = np.unique(numbers * _INPUT_STRIDE + positions + 1, return_inverse=True)
        bounds = np.searchsorted(places // _INPUT_STRIDE, np.arange(len(number_of) + 1))
        by_row = np.argsort(row_of, kind="stable")
        questions_before = np.searchsorted(row_of[by_row], np.arange(len(places) + 1))

        def run_head(rows: slice, states: dict[int, torch.Tensor]) -> None:
            for index, members in enumerate(self.layers):
                vectors = torch.stack([self._for_head(states[layer], layer) for layer in members]).mean(dim=0)
                first = rows.start
                for block in vectors.split(self.head.rows_at_once):
                    start, stop = questions_before[[first, first + len(block)]]
                    questions = by_row[start:stop]
                    own_rows = to_device(row_of[questions] - first, block.device)
                    read(index, questions, own_rows, self.head.log_probabilities(block))
                    first += len(block)

        def count(rows: slice) -> None:
            advance(int(questions_before[rows.stop] - questions_before[rows.start]))

        inputs = [np.frombuffer(key, np.int64) for key in number_of]
        layers = sorted({layer for members in self.layers for layer in members})
        self.encoder.read_positions(inputs, bounds, places % _INPUT_STRIDE - 1, layers, run_head, count)

    def _for_head(self, vectors: torch.Tensor, layer: int) -> torch.Tensor:
        if vectors.shape[1] != self.head.width:
            message = f"layer {layer} is {vectors.shape[1]} wide, and the head reads vectors of {self.head.width}"
            raise BertqlError(message, "Leave LAYER out, so that the head reads the last layer.")
        return self.head.normalised(vectors, layer == self.last_layer)
