"""A linear softmax classifier, and its exact scores."""

from collections.abc import Iterable
from dataclasses import dataclass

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
def accuracy_and_loss(classifier: Classifier, batches: Iterable[tuple[Tensor, Tensor]]) -> tuple[float, float]:
    """The share of right answers, and the mean cross-entropy in nats, under the softmax over all classes."""
    rows, right, loss = 0, [], []
    for vectors, labels in batches:
        logits = classifier.logits(vectors)
        own, best = logits.gather(1, labels[:, None]), logits.amax(dim=1, keepdim=True)
        candidates = (own >= best)[:, 0]  # argmax is slow, and only these rows can be right
        right.append((logits[candidates].argmax(dim=1) == labels[candidates]).sum())
        loss.append((_exp_below(logits, best).sum(dim=1, keepdim=True).log() + best - own).sum())
        rows += len(labels)
    return int(torch.stack(right).sum()) / rows, float(torch.stack(loss).cpu().double().sum()) / rows


def softmax_errors(logits: Tensor, own: Tensor) -> Tensor:
    """The cross-entropy's gradient by the logits, in place. `own` is a column with each row's class."""
    shares = _exp_below(logits, logits.amax(dim=1, keepdim=True))
    return shares.div_(shares.sum(dim=1, keepdim=True)).scatter_add_(1, own, torch.full_like(logits[:, :1], -1))


def _exp_below(logits: Tensor, best: Tensor) -> Tensor:
    """exp(logits - best), in place. The floor changes no float32 sum, and keeps out slow subnormal numbers."""
    return logits.sub_(best).clamp_(min=-50).exp_()
