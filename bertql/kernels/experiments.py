"""The three probes of Chinchinian, Gupta and Vorperian's report, trained as it describes."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from bertql.kernels.classifier import Classifier, softmax_errors
from bertql.kernels.features import Features
from bertql.kernels.products import product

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
        start = output
    # This way round, no step transposes the errors.
    weights = start.T.clone(memory_format=torch.contiguous_format).to(features.device)
    bias = torch.zeros(len(start), device=features.device)
    optimizer = torch.optim.AdamW([weights, bias], lr=LEARNING_RATE, fused=True)
    rng = np.random.default_rng(seed)
    for _ in range(epochs):
        for vectors, targets in features.batches(labels, BATCH_ROWS, rng):
            mapped = product(vectors, weights, bias)
            errors = softmax_errors(mapped if frozen is None else product(mapped, frozen.T), targets[:, None])
            errors = errors if frozen is None else product(errors, frozen)
            weights.grad, bias.grad = product(vectors.T / len(vectors), errors), errors.mean(dim=0)
            optimizer.step()
        yield Classifier(weights.T, bias) if frozen is None else Classifier(product(frozen, weights.T), frozen @ bias)
