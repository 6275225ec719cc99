"""Trains and scores the probes of one layer and fold. Its vectors are read once, for every offset and solver."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import torch

from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.kernels.classifier import Classifier, best_classes, hits_and_loss
from bertql.kernels.experiments import experiment
from bertql.kernels.fast_solver import FastSolver
from bertql.kernels.features import NO_LABEL, Features
from bertql.kernels.sampling import lowest
from bertql.kernels.settings import isolated_torch, one_thread
from bertql.store.finished import ProbeResult
from bertql.verbs.probe.data import Wanted
from bertql.verbs.probe.fold import Fold, Labels

SCORED_TRAINING_TOKENS = 5000
_ROWS_FOR_ONE_THREAD = 500


@dataclass(frozen=True)
class PieceClasses:
    """The model's pieces as classes. `ids` has one for each of ProbeData.values, or NO_LABEL for another model's."""

    ids: np.ndarray
    names: pa.Array  # by id
    output: torch.Tensor | None

    @classmethod
    def of(cls, values: pa.Array, pieces: dict[str, int], output: torch.Tensor | None) -> PieceClasses:
        ids = np.array([pieces.get(value, NO_LABEL) for value in values.to_pylist()])
        by_id = {number: piece for piece, number in pieces.items()}
        return cls(ids, pa.array(map(by_id.get, range(max(by_id) + 1)), values.type), output)

    def classes(self, solver: str) -> int:
        """An output matrix may have spare rows, which must not reach a solver that does without it."""
        return len(self.names) if self.output is None or solver == "xavier" else len(self.output)

    def named(self, classes: np.ndarray) -> pa.Array:
        """NULL for a spare row."""
        return self.names.take(pa.array(classes, mask=classes >= len(self.names)))

    def renumbered(self, labels: Labels) -> Labels:
        ids = np.pad(self.ids[labels.values], (0, 1), constant_values=NO_LABEL)
        return replace(labels, train=ids[labels.train], test=ids[labels.test])


class LayerTrainer:
    @isolated_torch()
    def __init__(self, fold: Fold, space: Space, device: torch.device, vocabulary: PieceClasses | None) -> None:
        self.fold, self.device, self.vocabulary = fold, device, vocabulary
        self.train, self.test = (_features(part, space, device) for part in (fold.train, fold.test))
        self._shuffle = fold.train.shuffle_keys(fold.seed, "scored")

    @isolated_torch()
    def scores(
        self, labels: Labels, solver: str, epochs: int, wanted: Wanted, on_epoch: Callable[[], None]
    ) -> ProbeResult:
        is_tiny = solver == "fast" and len(self.train) + len(self.test) <= _ROWS_FOR_ONE_THREAD
        with one_thread() if is_tiny else nullcontext():
            return self._scores(labels, solver, epochs, wanted, on_epoch)

    def _scores(
        self, labels: Labels, solver: str, epochs: int, wanted: Wanted, on_epoch: Callable[[], None]
    ) -> ProbeResult:
        classes, vocabulary = len(labels.values), None if solver == "fast" else self.vocabulary
        trained: Iterator[tuple[int, Classifier]]
        if solver == "fast":
            described = self.fold.descriptions
            descriptions = None if described is None else torch.as_tensor(described[labels.values], device=self.device)
            trained = self._fast.fit(labels.train, classes, descriptions, epochs)
        else:
            if vocabulary is not None:
                labels, classes = vocabulary.renumbered(labels), vocabulary.classes(solver)
            output = vocabulary.output if vocabulary else None
            trained = enumerate(
                experiment(solver, self.train, labels.train, classes, output, epochs, self.fold.seed), 1
            )
        labelled = np.flatnonzero(labels.train != NO_LABEL)
        sample = labelled[lowest(self._shuffle[labelled], SCORED_TRAINING_TOKENS)]
        scored = self.train.subset(sample)

        is_seen = labels.test[labels.tested] != NO_LABEL
        hits = np.zeros(len(is_seen), bool)  # of the epoch that was scored last

        def score(epoch: int, classifier: Classifier) -> dict[str, float]:
            rows, loss = classifier.batch_rows, np.nan
            train_hits, train_loss = hits_and_loss(classifier, scored.batches(labels.train[sample], rows))
            if is_seen.any():  # a control may see none
                hits[is_seen], loss = hits_and_loss(classifier, self.test.batches(labels.test, rows))
            training = {"epoch": epoch, "train_accuracy": float(train_hits.mean()), "train_loss": train_loss}
            return training | {"accuracy": float(hits.mean()), "loss": loss}

        rows = []
        for latest in trained:
            rows += [score(*latest)] if wanted == "epochs" else []
            on_epoch()
        rows = rows or [score(*latest)]
        predictions = self._predictions(latest[1], labels, vocabulary) if wanted == "predictions" else {}
        return ProbeResult(rows, pa.table({"hit": hits} | predictions))

    def _predictions(
        self, classifier: Classifier, labels: Labels, vocabulary: PieceClasses | None
    ) -> dict[str, pa.Array]:
        batches = self.test.batches(labels.asked, classifier.batch_rows)
        classes, probabilities = best_classes(classifier, (vectors for vectors, _ in batches))
        predicted = vocabulary.named(classes) if vocabulary else self.fold.values.take(labels.values[classes])
        return {"predicted": predicted, "probability": pa.array(probabilities, pa.float64())}

    @cached_property
    def _fast(self) -> FastSolver:
        return FastSolver(self.train, self.fold.validation, self.fold.seed)


def _features(tokens: StoredSet, space: Space, device: torch.device) -> Features:
    def read(positions: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(space.vectors(tokens, positions), device=device)

    return Features(len(tokens), tokens.width, read, device)
