"""The default probe: a closed form, refined by a sampled softmax for as long as the validation loss falls.

The closed form is a linear discriminant. Most words are too rare to have a reliable mean vector, so a class's mean is
predicted from its description, such as the word's own vector at layer 0. Rare words thereby learn from common ones.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from bertql.kernels.classifier import Classifier
from bertql.kernels.discriminant import Discriminant, Discriminants, class_sums, whitening
from bertql.kernels.features import NO_LABEL, Features
from bertql.kernels.products import product
from bertql.kernels.sampled_softmax import SampledSoftmax, Validation

FIRST_SHRINKAGE = 25.0
SHRINKAGE_STEP = 8.0
LEAST_GAIN = 0.01  # an epoch that lowers the validation loss by a smaller share is the last
_CHECKED_ROWS = 1000


class FastSolver:
    """One layer's training vectors, whitened once for every set of labels. `held` marks the validation rows."""

    def __init__(self, features: Features, held: np.ndarray, seed: int) -> None:
        self.seed = seed
        mean, axes, self.covariance = whitening(features)
        # Through `self`, this would be a cycle, and a sweep would keep each layer's vectors until a collection ran.
        self.white = features.mapped(lambda vectors: product(vectors - mean, axes), axes.shape[1])
        self.mean, self.axes = mean, axes
        self.held = held
        self.held_rows = np.flatnonzero(held)
        self.held_vectors = self.white.take(self.held_rows)
        fitted_rows = np.flatnonzero(~held)
        self.checked_rows = fitted_rows[:: len(fitted_rows) // _CHECKED_ROWS + 1]
        self.checked_vectors = self.white.take(self.checked_rows)

    def fit(
        self, labels: np.ndarray, classes: int, descriptions: Tensor | None, epochs: int
    ) -> Iterator[tuple[int, Classifier]]:
        """The closed form as epoch 0, then each epoch that improves on it. Classes are numbered commonest first."""
        fitted = np.where(self.held, NO_LABEL, labels)
        counts, sums = class_sums(self.white, fitted, classes)
        validation = _of_known_classes(self.held_vectors, labels[self.held_rows], counts)

        discriminants = Discriminants(counts, sums, self.covariance, descriptions)
        classifier = _best_closed_form(discriminants, validation.calibrated)
        # A few validation rows can also turn the bias against the classes' frequencies in training.
        training = _of_known_classes(self.checked_vectors, labels[self.checked_rows], counts)
        if training.is_worse_than_a_constant(classifier):
            classifier = _best_closed_form(discriminants, validation.tempered)
        yield 0, self._unwhitened(classifier)
        loss, rng = validation.loss(classifier), np.random.default_rng(self.seed)
        descent = SampledSoftmax(classifier, counts, len(self.mean), self.seed)
        for epoch in range(1, epochs + 1):
            descent.train(self.white, fitted, rng)
            before, loss = loss, validation.loss(classifier)
            if loss < before:
                yield epoch, self._unwhitened(classifier)
            if not loss < before * (1 - LEAST_GAIN):
                return

    def _unwhitened(self, classifier: Classifier) -> Classifier:
        weights = product(classifier.weights, self.axes.T)
        return Classifier(weights, classifier.bias - weights @ self.mean)


def _of_known_classes(vectors: Tensor, labels: np.ndarray, counts: Tensor) -> Validation:
    own = torch.as_tensor(labels, device=counts.device).long()
    known = (own != NO_LABEL) & (counts[own] > 0)
    return Validation(vectors[known], own[known], len(counts))


def _best_closed_form(
    discriminants: Discriminants, calibrated: Callable[[Discriminant], tuple[float, Classifier]]
) -> Classifier:
    """Shrinks more, or else less, for as long as that helps. Far offsets want far more than near ones."""
    best = first = calibrated(discriminants.fit(FIRST_SHRINKAGE))
    for step in (SHRINKAGE_STEP, 1 / SHRINKAGE_STEP):
        for power in (1, 2):
            tried = calibrated(discriminants.fit(FIRST_SHRINKAGE * step**power))
            if not tried[0] < best[0]:
                break
            best = tried
        if best is not first:
            break
    return best[1]
