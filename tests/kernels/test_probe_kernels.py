"""Needs only torch and NumPy, and runs on a GPU where there is one."""

import numpy as np
import pytest
import torch
from pytest import approx

from bertql.kernels import discriminant
from bertql.kernels import features as streaming
from bertql.kernels.classifier import Classifier, best_classes, hits_and_loss
from bertql.kernels.experiments import experiment
from bertql.kernels.fast_solver import FastSolver
from bertql.kernels.features import Features

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
pytestmark = pytest.mark.parametrize("device", DEVICES)


def features_of(matrix, device, reads=None):
    def read(positions):
        if reads is not None:
            reads.append(positions)
        return torch.as_tensor(matrix[positions], dtype=torch.float32, device=device)

    return Features(*matrix.shape, read, torch.device(device))


def plain_scores(classifier, vectors, labels):
    logits = vectors @ classifier.weights.cpu().double().numpy().T + classifier.bias.cpu().numpy()
    losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels]
    return np.mean(logits.argmax(axis=1) == labels), losses.mean()


def zipf_mixture(rows, classes, signal, width=24):
    """Gaussian classes far from the origin, and the best accuracy that any classifier can reach on them."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, classes + 1) / np.sum(1 / np.arange(1, classes + 1))
    descriptions = rng.normal(size=(classes, width))
    means, labels = (
        signal * descriptions @ np.linalg.qr(rng.normal(size=(width, width)))[0],
        rng.choice(classes, rows, p=shares),
    )
    white = means[labels] + rng.normal(size=(rows, width))
    bayes = (white @ means.T - (means**2).sum(axis=1) / 2 + np.log(shares)).argmax(axis=1) == labels
    return white * np.geomspace(1, 10, width) + 300, labels, descriptions, bayes


def fit_fast(vectors, labels, descriptions, device):
    solver = FastSolver(features_of(vectors, device), np.arange(len(labels)) % 10 == 0, seed=0)
    described = None if descriptions is None else torch.as_tensor(descriptions, dtype=torch.float32, device=device)
    return list(solver.fit(labels, labels.max() + 1, described, epochs=30))[-1][1]


def test_scores_are_those_of_the_full_softmax(device):
    rng = np.random.default_rng(1)
    vectors, labels = rng.normal(size=(700, 8)), rng.integers(0, 5, 700)
    classifier = Classifier(*(torch.as_tensor(30 * rng.normal(size=s)).float().to(device) for s in ((5, 8), 5)))
    batches = list(features_of(vectors, device).batches(labels, 256))
    hits, loss = hits_and_loss(classifier, batches)
    assert (hits.mean(), loss) == approx(plain_scores(classifier, vectors, labels), rel=1e-5)
    logits = vectors @ classifier.weights.cpu().numpy().T + classifier.bias.cpu().numpy()
    classes, probabilities = best_classes(classifier, (own for own, _ in batches))
    assert np.array_equal(classes, logits.argmax(axis=1)) and np.array_equal(hits, classes == labels)
    assert probabilities == approx(np.exp(logits.max(axis=1) - np.logaddexp.reduce(logits, 1)), abs=1e-4)


def test_a_tie_is_right_for_one_class_only(device):
    classifier = Classifier(torch.zeros(4, 2, device=device), torch.zeros(4, device=device))
    batches = features_of(np.ones((8, 2)), device).batches(np.arange(8) % 4, 3)
    hits, loss = hits_and_loss(classifier, batches)
    assert (hits.mean(), loss) == approx((0.25, np.log(4)))


def test_streaming_gives_each_labelled_row_once_in_bounded_shuffled_blocks(device, monkeypatch):
    monkeypatch.setattr(streaming, "BLOCK_BYTES", 400)
    monkeypatch.setattr(streaming, "RUN_ROWS", 7)
    rows, reads = np.arange(1000), []
    labels = np.where(rows % 3, rows, -1)
    batches = list(features_of(rows[:, None], device, reads).batches(labels, 16, np.random.default_rng(0)))
    vectors, targets = (torch.cat(part).flatten().tolist() for part in zip(*batches, strict=True))
    assert vectors == targets != sorted(targets) == labels[labels >= 0].tolist()
    assert max(map(len, reads)) <= 100 + 7 and min(np.ptp(read) for read in reads) > 500


@pytest.mark.parametrize(("classes", "signal", "described"), [(600, 0.7, True), (600, 0, True), (6, 0.3, False)])
def test_the_fast_solver_comes_close_to_the_best_possible(device, classes, signal, described):
    vectors, labels, descriptions, bayes = zipf_mixture(16_000, classes, signal)
    classifier = fit_fast(
        vectors[:12_000], labels[:12_000], descriptions[: labels[:12_000].max() + 1] if described else None, device
    )
    known = labels[12_000:] < len(classifier.bias)
    accuracy, _ = plain_scores(classifier, vectors[12_000:][known], labels[12_000:][known])
    assert accuracy == approx(bayes[12_000:][known].mean(), abs=0.015)


def test_streamed_and_resident_data_train_equally_well(device, monkeypatch):
    vectors, labels, descriptions, _ = zipf_mixture(6000, 50, 0.5)
    order = np.argsort(labels)  # the worst order for streaming
    resident = fit_fast(vectors[order], labels[order], descriptions, device)
    monkeypatch.setattr(streaming, "BLOCK_BYTES", 1000 * 24 * 4)
    monkeypatch.setattr(streaming, "RUN_ROWS", 16)
    streamed = fit_fast(vectors[order], labels[order], descriptions, device)
    assert plain_scores(streamed, vectors, labels) == approx(plain_scores(resident, vectors, labels), abs=0.01)


def test_vectors_that_are_all_alike_give_the_commonest_class(device):
    labels = np.array([0, 0, 0, 1, 2] * 20)
    accuracy, loss = plain_scores(
        fit_fast(np.ones((100, 4)), labels, np.ones((3, 4)), device), np.ones((100, 4)), labels
    )
    assert accuracy == 0.6 and np.isfinite(loss)


@pytest.mark.parametrize("name", ["identity", "xavier", "softmax"])
def test_an_experiment_is_adamw_on_the_cross_entropy(device, name):
    """One batch an epoch, so that the order of rows does not matter. The gradients and AdamW are written out."""
    rng = np.random.default_rng(2)
    vectors, labels, output = rng.normal(size=(300, 6)), rng.integers(0, 9, 300), rng.normal(size=(9, 6))
    generator = torch.Generator().manual_seed(5)
    if name == "identity":
        start = np.eye(6) + 0.01 * torch.randn(6, 6, generator=generator).numpy()
    else:
        bound = np.sqrt(6 / (9 + 6))
        start = output if name == "softmax" else torch.empty(9, 6).uniform_(-bound, bound, generator=generator).numpy()
    last = output if name == "identity" else np.eye(9)
    inputs, trained = np.c_[vectors, np.ones(300)], np.c_[start, np.zeros(len(start))]
    first = second = 0
    for step in range(1, 21):
        chances = np.exp(inputs @ trained.T @ last.T)
        gradient = ((chances / chances.sum(axis=1, keepdims=True) - np.eye(9)[labels]) @ last).T @ inputs / 300
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        move = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
        trained = trained * (1 - 0.001 * 0.01) - 0.001 * move

    *_, found = experiment(name, features_of(vectors, device), labels, 9, torch.as_tensor(output).float(), 20, seed=5)
    assert np.c_[found.weights.cpu(), found.bias.cpu()] == approx(last @ trained, abs=1e-4)


def test_fewer_rows_than_dimensions_are_not_whitened_to_equal_distances(device):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(1100, 200)) / np.sqrt(np.arange(1, 201))
    labels = (vectors[:, 0] > 0).astype(int)
    classifier = fit_fast(vectors[:100], labels[:100], None, device)
    accuracy, loss = plain_scores(classifier, vectors[100:], labels[100:])
    assert accuracy > 0.8 and loss < np.log(2)


@pytest.mark.parametrize("seed", range(4))
def test_twins_with_opposite_labels_are_not_exploited(device, seed):
    """Each vector occurs once with each label, so all that training shows about a test row is wrong."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(120)
    vectors, labels = np.repeat(rng.normal(size=(60, 200)), 2, axis=0)[order], order % 2
    labels = labels if labels[:90].mean() <= 0.5 else 1 - labels  # the commonest is class 0
    classifier = fit_fast(vectors[:90], labels[:90], None, device)
    assert plain_scores(classifier, vectors[:90], labels[:90])[0] >= np.mean(labels[:90] == 0)
    assert plain_scores(classifier, vectors[90:], labels[90:])[0] <= 0.5


def test_validation_rows_of_the_rarer_class_do_not_make_it_the_answer(device):
    rows = np.arange(200)
    labels = np.where(rows % 10 == 0, rows > 0, rows % 5 > 2).astype(int)
    for seed in range(6):
        vectors = np.random.default_rng(seed).normal(size=(200, 4))
        fitted = rows % 10 > 0
        accuracy, _ = plain_scores(fit_fast(vectors, labels, None, device), vectors[fitted], labels[fitted])
        assert accuracy > np.mean(labels[fitted] == 0) - 0.03


@pytest.mark.parametrize("described", [False, True])
def test_the_span_of_few_rows_gives_the_classifier_of_the_whole_space(device, monkeypatch, described):
    vectors, labels, descriptions, _ = zipf_mixture(60, 4, 0.5, width=90)
    given = vectors - 300, labels, descriptions if described else None, device
    in_span = fit_fast(*given)
    monkeypatch.setattr(discriminant, "_axes_of_span", discriminant._principal_axes)
    assert in_span.weights.cpu().numpy() == approx(fit_fast(*given).weights.cpu().numpy(), abs=1e-3)
