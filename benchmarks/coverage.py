"""How often a 95% interval covers a known truth, and how often two equal systems are told apart at 0.05.

    python -m benchmarks.coverage [trials]

A world gives a sample of so many units: their numbers, and the statistics of two systems that are equally good.
"""

import sys
from functools import partial

import numpy as np
from scipy.special import ndtri

from bertql.kernels.intervals import FEWEST_UNITS
from bertql.kernels.resampling import FEWEST_RESAMPLES, RESAMPLES, Units, resample
from bertql.kernels.statistics import OfSums, difference_of, mean_of, ratio, spearman_of

ACCURACY, CORRELATION, RECALL, SURE, WRONG = 0.7, 0.6, 0.8, 0.7, 0.15
SPEARMAN = 6 / np.pi * np.arcsin(CORRELATION / 2)
AER = 1 - RECALL * (1 + SURE) / (RECALL + WRONG + SURE)


def single(_rng, count):
    return np.arange(count)


def documents(rng, count, tokens=12):
    """Their lengths are log-normal."""
    return np.repeat(np.arange(count), np.ceil(tokens * rng.lognormal(0, 0.6, count)).astype(int))


def normal(rng, unit):
    """Standard normal. Two items of one unit have a correlation of 0.3."""
    return np.sqrt(0.3) * rng.normal(size=unit[-1] + 1)[unit] + np.sqrt(0.7) * rng.normal(size=len(unit))


def two_systems(rng, unit):
    """Standard normal for each, and an item that is hard for one tends to be hard for the other."""
    shared = normal(rng, unit)
    return [(shared + normal(rng, unit)) / np.sqrt(2) for _ in range(2)]


def mean(cut, rng, count):
    unit = cut(rng, count)
    return [unit], [mean_of(values) for values in two_systems(rng, unit)]


def accuracy(cut, rng, count):
    unit = cut(rng, count)
    return [unit], [mean_of(values < ndtri(ACCURACY)) for values in two_systems(rng, unit)]


def spearman(cut, rng, count):
    unit = cut(rng, count)
    gold = normal(rng, unit)
    cosines = (CORRELATION * gold + np.sqrt(1 - CORRELATION**2) * noise for noise in two_systems(rng, unit))
    return [unit], [spearman_of(gold, own) for own in cosines]


def aer(rng, count):
    """An item is a gold link, which a system may find, and beside which it may propose a wrong one."""
    unit = documents(rng, count)
    sure = rng.random(len(unit)) < SURE
    statistics = []
    for skill in two_systems(rng, unit):
        found, wrong = 1.0 * (skill < ndtri(RECALL)), skill > ndtri(1 - WRONG)
        statistics.append(OfSums((found * (1 + sure), found + wrong + sure), lambda a, b: 1 - ratio(a, b)))
    return [unit], statistics


def pairs(rng, count):
    """The mean cosine of 400 random pairs of so many words, some of which are close to all others."""
    left = rng.integers(count, size=400)
    right = (left + rng.integers(1, count, size=400)) % count
    _, pair = np.unique(np.minimum(left, right) * count + np.maximum(left, right), return_inverse=True)
    _, members = np.unique([left, right], return_inverse=True)
    effects = rng.normal(size=(2, count))
    return list(members), [mean_of(own[left] + own[right] + rng.normal(size=400)[pair]) for own in effects]


WORLDS = {
    "mean, words": (partial(mean, single), 0),
    "mean, tokens in documents": (partial(mean, documents), 0),
    "accuracy, words": (partial(accuracy, single), ACCURACY),
    "accuracy, tokens in documents": (partial(accuracy, documents), ACCURACY),
    "Spearman, words": (partial(spearman, single), SPEARMAN),
    "Spearman, tokens in documents": (partial(spearman, partial(documents, tokens=3)), SPEARMAN),
    "AER, links in documents": (aer, AER),
    "mean, pairs of words": (pairs, 0),
}


def rates(name, count, trials, resamples=RESAMPLES, ignoring_units=False):
    """The shares of intervals that cover the truth, and of tests that reject."""
    (world, truth), rng, covered, rejected = WORLDS[name], np.random.default_rng(count), 0, 0
    for trial in range(trials):
        members, (one, other) = world(rng, count)
        units = Units.of([[np.arange(len(members[0]))] if ignoring_units else members])
        low, high = resample(one, units, trial // 100, resamples).interval(0.95)
        covered += low <= truth <= high
        difference = resample(difference_of(one, other), units, trial // 100, resamples, for_test=True)
        rejected += difference.test(0.95)[2] < 0.05
    return covered / trials, rejected / trials


def main(trials=2000):
    counts = (FEWEST_UNITS, 30, 100)
    print(f"{trials:,} trials each: coverage / false rejections\n")
    print("| units |", " | ".join(map(str, counts)), "|\n|---|", "---|" * len(counts), sep=" ")
    for name in WORLDS:
        resamples = FEWEST_RESAMPLES if "Spearman" in name or "pairs" in name else RESAMPLES  # to save time
        cells = ("{:.1%} / {:.1%}".format(*rates(name, count, trials, resamples)) for count in counts)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    naive = rates("accuracy, tokens in documents", 30, trials, FEWEST_RESAMPLES, ignoring_units=True)
    print("\nIf the tokens of 30 documents were drawn one by one: {:.1%} / {:.1%}".format(*naive))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
