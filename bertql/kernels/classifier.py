"""A linear softmax classifier, and its exact scores."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bertql.kernels.products import product

_LOGITS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Classifier:
    weights: Tensor  # class x width
    bias: Tensor

    def logits(self, vectors: Tensor) -> Tensor:
        return product(vectors, self.weights.T, self.bias)

    @property
    def batch_rows(self) -> int:
        return min(max(256, _LOGITS_AT_ONCE // len(self.bias)), 8192)


@torch.no_grad()
def hits_and_loss(classifier: Classifier, batches: Iterable[tuple[Tensor, Tensor]]) -> tuple[np.ndarray, float]:
    """Whether each answer is right, and the mean cross-entropy in nats, under the softmax over all classes."""
    hits, loss = [], []
    for vectors, labels in batches:
        logits = classifier.logits(vectors)
        own, best = logits.gather(1, labels[:, None]), logits.amax(dim=1, keepdim=True)
        candidates = (own >= best)[:, 0]  # argmax is slow, and only these rows can be right
        hits.append(candidates.masked_scatter(candidates, logits[candidates].argmax(dim=1) == labels[candidates]))
        loss.append((_exp_below(logits, best).sum(dim=1, keepdim=True).log() + best - own).sum())
    right = torch.cat(hits).cpu().numpy()
    return right, float(torch.stack(loss).cpu().double().sum()) / len(right)


@torch.no_grad()
def best_classes(classifier: Classifier, batches: Iterable[Tensor]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest class, and its probability."""
    classes, probabilities = [], []
    for vectors in batches:
        logits = classifier.logits(vectors)
        classes.append(logits.argmax(dim=1))
        probabilities.append(1 / _exp_below(logits, logits.amax(dim=1, keepdim=True)).sum(dim=1))
    return torch.cat(classes).cpu().numpy(), torch.cat(probabilities).cpu().numpy()


def softmax_errors(logits: Tensor, own: Tensor) -> Tensor:
    """The cross-entropy's gradient by the logits, in place. `own` is a column with each row's class."""
    shares = _exp_below(logits, logits.amax(dim=1, keepdim=True))
    return shares.div_(shares.sum(dim=1, keepdim=True)).scatter_add_(1, own, torch.full_like(logits[:, :1], -1))


def _exp_below(logits: Tensor, best: Tensor) -> Tensor:
    """exp(logits - best), in place. The floor changes no float32 sum, and keeps out slow subnormal numbers."""
    return logits.sub_(best).clamp_(min=-50).exp_()
