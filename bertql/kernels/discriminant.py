"""A classifier in closed form: class means under one shared covariance."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bertql.kernels.classifier import Classifier
from bertql.kernels.features import Features
from bertql.kernels.products import product

_WHITENING_FLOOR = 1e-3  # of the mean variance, so that empty directions are not blown up
# With few rows for each dimension, white vectors would all be equally far apart. So the floor then rises.
_AMPLE_ROWS, _SCARCITY_FLOOR = 8, 15
_COVARIANCE_RIDGE = 0.05
_ROWS_AT_ONCE = 1024


def whitening(features: Features) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the matrix that makes the centred vectors white, and their covariance after it.

    With fewer rows than dimensions, the white vectors have one dimension for each row, which loses nothing.
    """
    centre, variances, axes = (_axes_of_span if len(features) < features.width else _principal_axes)(features)
    floor = _WHITENING_FLOOR + _SCARCITY_FLOOR * max(features.width / len(features) - 1 / _AMPLE_ROWS, 0)
    floored = variances + floor * (variances.sum() / features.width).clamp(min=1e-12)
    parts = (centre, axes / floored.sqrt(), (variances / floored).diag())
    mean, matrix, covariance = (part.float().to(features.device) for part in parts)
    return mean, matrix, covariance


def _principal_axes(features: Features) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the variance along each axis, and the axes as columns."""
    origin = features.take(np.arange(min(len(features), 256))).mean(dim=0)  # squares far from it would lose digits
    total = torch.zeros(features.width, dtype=torch.float64)
    squares = torch.zeros(features.width, features.width, dtype=torch.float64)
    for vectors, _ in features.batches(np.zeros(len(features), np.int8), _ROWS_AT_ONCE):
        vectors = vectors - origin
        total += vectors.sum(dim=0).cpu()
        squares += product(vectors.T, vectors).cpu()
    offset = total / len(features)
    variances, axes = torch.linalg.eigh(squares / len(features) - torch.outer(offset, offset))
    return origin.cpu() + offset, variances.clamp(min=0), axes


def _axes_of_span(features: Features) -> tuple[Tensor, Tensor, Tensor]:
    """The same from the products of the rows. An axis that has no variance is all but zero."""
    vectors = features.take(np.arange(len(features))).cpu().double()
    mean = vectors.mean(dim=0)
    centred = vectors - mean
    squares, mixtures = torch.linalg.eigh(centred @ centred.T)
    lengths = squares.clamp(min=1e-10 * float(squares.max()) + 1e-20).sqrt()
    return mean, squares.clamp(min=0) / len(features), centred.T @ mixtures / lengths


def class_sums(features: Features, labels: np.ndarray, classes: int) -> tuple[Tensor, Tensor]:
    """Each class's number of rows, and the sum of their vectors."""
    counts = torch.zeros(classes, device=features.device)
    sums = torch.zeros(classes, features.width, device=features.device)
    for vectors, targets in features.batches(labels, 1024):
        counts += torch.bincount(targets, minlength=classes)
        sums.index_add_(0, targets, vectors)
    return counts, sums


@dataclass(frozen=True)
class Discriminant:
    """Its three terms are kept apart, since Gaussian assumptions overstate how sure it can be."""

    directions: Tensor
    lengths: Tensor
    priors: Tensor

    def scaled(self, scales: Tensor) -> Classifier:
        return Classifier(scales[0] * self.directions, scales[1] * self.lengths + scales[2] * self.priors)


class Discriminants:
    """One for every degree of shrinkage, which is counted in rows for each number to be estimated.

    With descriptions, the class means are a ridge regression on them. Without, they are the observed means.
    """

    def __init__(self, counts: Tensor, sums: Tensor, covariance: Tensor, descriptions: Tensor | None) -> None:
        self.counts, self.sums, self.covariance = counts, sums, covariance
        self.rows = counts.sum().clamp(min=1)
        self.centred = None if descriptions is None else descriptions - counts @ descriptions / self.rows
        if self.centred is not None:
            across = self.centred.T.contiguous()
            self.gram, self.products = product(across * counts, self.centred), product(across, sums)

    def fit(self, shrinkage: float) -> Discriminant:
        eye = torch.eye(len(self.covariance), device=self.counts.device)
        if self.centred is None:
            means = self.sums / (self.counts[:, None] + shrinkage)
            crossed, spread = product(self.sums.T, means), product(means.T * self.counts, means)
        else:
            ridge = shrinkage * (self.gram.trace() / self.rows).clamp(min=1e-9)
            ridged = self.gram + ridge * torch.eye(len(self.gram), device=eye.device)
            regression = torch.linalg.solve(ridged, self.products)
            means, crossed = product(self.centred, regression), product(self.products.T, regression)
            spread = product(regression.T, product(self.gram, regression))
        within = self.covariance + (spread - crossed - crossed.T) / self.rows + _COVARIANCE_RIDGE * eye
        directions = product(means, torch.linalg.inv(within))
        # Shrinking shortens every direction. On one scale, the same first guess at the scales suits them all.
        strength = (torch.linalg.vecdot(directions, self.sums).sum() / self.rows).clamp(min=1e-6)
        claimed = torch.linalg.vecdot(directions, means)
        restore = (strength / (self.counts @ claimed / self.rows).clamp(min=1e-9)).clamp(1, 1e3)
        return Discriminant(directions.mul_(restore), -claimed * restore**2 / 2, self.counts.clamp(min=0.5).log())
