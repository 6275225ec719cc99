"""The three probes of Chinchinian, Gupta and Vorperian's report, trained as it describes."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear

from bertql.kernels.classifier import Classifier
from bertql.kernels.features import Features

LEARNING_RATE = 0.001
BATCH_ROWS = 512
IDENTITY_NOISE = 0.01


def experiment(
    name: str, features: Features, labels: np.ndarray, classes: int, output: Tensor | None, epochs: int, seed: int
) -> Iterator[Classifier]:
    """The classifier after each epoch. `output` is the model's output matrix, which `xavier` does without."""
    generator, width = torch.Generator().manual_seed(seed), features.width
    frozen = output.to(features.device) if output is not None and name == "identity" else None
    if output is None or name == "xavier":
        start = torch.nn.init.xavier_uniform_(torch.empty(classes, width), generator=generator)
    elif name == "identity":
        start = torch.eye(width) + IDENTITY_NOISE * torch.randn(width, width, generator=generator)
    else:
        start = output.clone()
    weights = start.to(features.device).requires_grad_()
    bias = torch.zeros(len(weights), device=features.device, requires_grad=True)
    optimizer = torch.optim.AdamW([weights, bias], lr=LEARNING_RATE, fused=True)
    rng = np.random.default_rng(seed)
    for _ in range(epochs):
        for vectors, targets in features.batches(labels, BATCH_ROWS, rng):
            with torch.enable_grad():
                mapped = linear(vectors, weights, bias)
                cross_entropy(mapped if frozen is None else linear(mapped, frozen), targets).backward()
            optimizer.step()
            optimizer.zero_grad()
        trained = Classifier(weights.detach(), bias.detach())
        yield trained if frozen is None else Classifier(frozen @ trained.weights, frozen @ trained.bias)
