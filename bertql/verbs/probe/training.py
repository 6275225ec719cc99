"""Trains and scores the probes of one layer. Its vectors are read once, for every offset and solver."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch

from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.kernels.classifier import Classifier, accuracy_and_loss
from bertql.kernels.experiments import experiment
from bertql.kernels.fast_solver import FastSolver
from bertql.kernels.features import NO_LABEL, Features
from bertql.kernels.sampling import lowest
from bertql.kernels.settings import isolated_torch
from bertql.verbs.probe.data import Labels, ProbeData

SCORED_TRAINING_TOKENS = 5000


@dataclass(frozen=True)
class PieceClasses:
    """The model's pieces as classes. `ids` has one for each of ProbeData.values, or NO_LABEL for another model's."""

    ids: np.ndarray
    size: int
    output: torch.Tensor | None

    @classmethod
    def of(cls, values: pa.Array, pieces: dict[str, int], output: torch.Tensor | None) -> PieceClasses:
        ids = np.array([pieces.get(value, NO_LABEL) for value in values.to_pylist()])
        return cls(ids, max(pieces.values()) + 1, output)

    def classes(self, solver: str) -> int:
        """An output matrix may have spare rows, which must not reach a solver that does without it."""
        return self.size if self.output is None or solver == "xavier" else len(self.output)

    def renumbered(self, labels: Labels) -> Labels:
        ids = np.pad(self.ids[labels.values], (0, 1), constant_values=NO_LABEL)
        return replace(labels, train=ids[labels.train], test=ids[labels.test])


class LayerTrainer:
    @isolated_torch()
    def __init__(self, data: ProbeData, space: Space, device: torch.device, vocabulary: PieceClasses | None) -> None:
        self.data, self.device, self.vocabulary = data, device, vocabulary
        self.train, self.test = (_features(part, space, device) for part in (data.train, data.test))
        self._shuffle = data.train.shuffle_keys(data.seed, "scored")

    @isolated_torch()
    def scores(
        self, labels: Labels, solver: str, epochs: int, every_epoch: bool, on_epoch: Callable[[], None]
    ) -> list[dict[str, float]]:
        """After the last epoch, or after each."""
        seen, classes, vocabulary = labels.seen, len(labels.values), self.vocabulary
        trained: Iterator[tuple[int, Classifier]]
        if solver == "fast":
            described = self.data.descriptions
            descriptions = None if described is None else torch.as_tensor(described[labels.values], device=self.device)
            trained = self._fast.fit(labels.train, classes, descriptions, epochs)
        else:
            if vocabulary is not None:
                labels, classes = vocabulary.renumbered(labels), vocabulary.classes(solver)
            output = vocabulary.output if vocabulary else None
            trained = enumerate(
                experiment(solver, self.train, labels.train, classes, output, epochs, self.data.seed), 1
            )
        labelled = np.flatnonzero(labels.train != NO_LABEL)
        sample = labelled[lowest(self._shuffle[labelled], SCORED_TRAINING_TOKENS)]
        scored = self.train.subset(sample)

        def score(epoch: int, classifier: Classifier) -> dict[str, float]:
            rows = classifier.batch_rows
            train_accuracy, train_loss = accuracy_and_loss(classifier, scored.batches(labels.train[sample], rows))
            tested = self.test.batches(labels.test, rows)
            accuracy, loss = accuracy_and_loss(classifier, tested) if seen else (0, np.nan)  # a control may see none
            training = {"epoch": epoch, "train_accuracy": train_accuracy, "train_loss": train_loss}
            return training | {"accuracy": accuracy * seen, "loss": loss}

        rows = []
        for latest in trained:
            rows += [score(*latest)] if every_epoch else []
            on_epoch()
        return rows or [score(*latest)]

    @cached_property
    def _fast(self) -> FastSolver:
        return FastSolver(self.train, self.data.validation, self.data.seed)


def _features(tokens: StoredSet, space: Space, device: torch.device) -> Features:
    def read(positions: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(space.vectors(tokens, positions), device=device)

    return Features(len(tokens), tokens.width, read, device)
