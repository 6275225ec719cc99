"""Training and validating against a sample of the classes, each weighted by its chance of being in the sample."""

import numpy as np
import torch
from torch import Tensor

from bertql.kernels.classifier import Classifier, softmax_errors
from bertql.kernels.discriminant import Discriminant
from bertql.kernels.features import Features
from bertql.kernels.products import product

BATCH_ROWS = 256
DRAWN_CLASSES = 128  # in a batch, beside its own labels
LEARNING_RATE = 0.007
BIAS_LEARNING_RATE = 0.1
_DAMPING = 10.0  # Adagrad's first sum of squares. It keeps one example from moving a rare class far
_VALIDATED_CLASSES = 256  # the commonest, and as many of the others
_CALIBRATION_ROWS = 2000
_FIRST_SCALE = 0.3
_TEMPERED_SCALES = _FIRST_SCALE * 2.0 ** np.arange(-7, 6)


class SampledSoftmax:
    """Adagrad with one step size for each class. It changes the classifier in place."""

    def __init__(self, classifier: Classifier, counts: Tensor, width: int, seed: int) -> None:
        """`width` is that of the layer, so that a step is as long in the span of a few rows."""
        self.classifier, self.width = classifier, width
        self.generator = torch.Generator().manual_seed(seed)  # on the CPU, so that a seed means the same on any device
        weights = counts.clamp(min=0.5) ** 0.75
        self.drawn = (DRAWN_CLASSES * weights / weights.sum()).clamp(max=1)
        if len(counts) <= 2 * DRAWN_CLASSES:
            self.drawn.fill_(1)
        absent = (1 - self.drawn) * (1 - counts / counts.sum()) ** BATCH_ROWS
        self.log_weights = -torch.log1p(-absent)
        self.squares, self.bias_squares = torch.full_like(counts, _DAMPING), torch.ones_like(counts)

    def train(self, features: Features, labels: np.ndarray, rng: np.random.Generator) -> None:
        for vectors, targets in features.batches(labels, BATCH_ROWS, rng):
            self._step(vectors, targets)

    def _step(self, vectors: Tensor, targets: Tensor) -> None:
        weights, bias = self.classifier.weights, self.classifier.bias
        included = torch.rand(len(bias), generator=self.generator).to(bias.device) < self.drawn
        chosen = included.index_fill_(0, targets, True).nonzero()[:, 0]
        own = torch.searchsorted(chosen, targets)[:, None]
        logits = product(vectors, weights.index_select(0, chosen).T, bias[chosen] + self.log_weights[chosen])
        logits.scatter_add_(1, own, -self.log_weights[targets, None])  # a row's own class is always there
        errors = softmax_errors(logits, own)

        gradient, bias_gradient = product(errors.T, vectors), errors.sum(dim=0)
        self.squares.index_add_(0, chosen, torch.linalg.vector_norm(gradient, dim=1).square() / self.width)
        self.bias_squares.index_add_(0, chosen, bias_gradient.square())
        weights.index_add_(0, chosen, gradient.mul_(-LEARNING_RATE * self.squares[chosen, None].rsqrt()))
        bias.index_add_(0, chosen, -BIAS_LEARNING_RATE * bias_gradient * self.bias_squares[chosen].rsqrt())


class Validation:
    """Estimates the loss from each row's own class, all common classes, and every so many of the rare ones."""

    def __init__(self, vectors: Tensor, labels: Tensor, classes: int) -> None:
        self.vectors, self.labels = vectors, labels
        common = min(classes, _VALIDATED_CLASSES)
        step = max(1, (classes - common) // _VALIDATED_CLASSES)
        self.rivals = torch.tensor([*range(common), *range(common, classes, step)], device=labels.device)
        self.log_weights = (self.rivals >= common) * float(np.log(step))
        self._calibration_rows = slice(None, None, len(labels) // _CALIBRATION_ROWS + 1)

    def loss(self, classifier: Classifier) -> float:
        own, rivals = self._products(classifier.weights, slice(None))
        return float(self._loss(own, rivals, classifier.bias, slice(None)))

    def is_worse_than_a_constant(self, classifier: Classifier) -> bool:
        """Whether always answering the commonest class is right more often."""
        rivals = product(self.vectors, classifier.weights[self.rivals].T, classifier.bias[self.rivals])
        own = torch.linalg.vecdot(self.vectors, classifier.weights[self.labels]) + classifier.bias[self.labels]
        hits = own >= rivals.masked_fill(self.rivals == self.labels[:, None], -1e9).amax(dim=1)
        return bool(hits.sum() < (self.labels == 0).sum())

    def calibrated(self, discriminant: Discriminant) -> tuple[float, Classifier]:
        """With its three terms weighted to give the least loss, and that loss."""
        rows = self._calibration_rows
        own, rivals = self._products(discriminant.directions, rows)
        scales = torch.tensor([_FIRST_SCALE, _FIRST_SCALE, 1.0], device=own.device, requires_grad=True)
        start = scales.detach().clone()
        optimizer = torch.optim.LBFGS([scales], max_iter=15, tolerance_change=1e-4, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            bias = scales[1] * discriminant.lengths + scales[2] * discriminant.priors
            return self._loss(scales[0] * own, scales[0] * rivals, bias, rows)

        def objective() -> Tensor:
            optimizer.zero_grad()
            # The pull towards the start decides when there are few rows, or no mistakes to learn from.
            total = loss() + (scales - start).square().sum() / len(own)
            total.backward()
            return total

        if len(own):
            optimizer.step(objective)
        # Where validation rows have twins of the other label in training, the opposite of what was learned fits best.
        if scales[0] <= 0:
            return self.tempered(discriminant)
        return float(loss().detach()), discriminant.scaled(scales.detach())

    def tempered(self, discriminant: Discriminant) -> tuple[float, Classifier]:
        """The same with one positive scale, which says how far to trust the vectors over the classes' frequencies."""
        rows = self._calibration_rows
        own, rivals = self._products(discriminant.directions, rows)
        losses = [
            float(self._loss(scale * own, scale * rivals, scale * discriminant.lengths + discriminant.priors, rows))
            for scale in _TEMPERED_SCALES.tolist()
        ]
        pull = np.log(_TEMPERED_SCALES / _FIRST_SCALE) ** 2 / 2
        best = int(np.argmin(np.nan_to_num(losses) * len(own) + pull))
        scale = float(_TEMPERED_SCALES[best])
        return losses[best], discriminant.scaled(torch.tensor([scale, scale, 1.0], device=own.device))

    def _products(self, weights: Tensor, rows: slice) -> tuple[Tensor, Tensor]:
        vectors, labels = self.vectors[rows], self.labels[rows]
        return torch.linalg.vecdot(vectors, weights[labels]), product(vectors, weights[self.rivals].T)

    def _loss(self, own: Tensor, rivals: Tensor, bias: Tensor, rows: slice) -> Tensor:
        labels = self.labels[rows]
        own = own + bias[labels]
        rivals = (rivals + (bias[self.rivals] + self.log_weights)).masked_fill(self.rivals == labels[:, None], -1e9)
        return (torch.logaddexp(rivals.logsumexp(dim=1), own) - own).mean()
