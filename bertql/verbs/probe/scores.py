"""A probe's rows of scores, from those of its folds and of its control."""

from collections.abc import Sequence
from typing import Any

import numpy as np

type Row = dict[str, Any]


def stretched(rows: Sequence[Row], length: int) -> list[Row]:
    """The default solver stops each task at an epoch of its own. The last row has the end of every one."""
    return [*(rows[min(place, len(rows) - 1)] for place in range(length - 1)), rows[-1]]


def pooled(folds: Sequence[list[Row]]) -> list[Row]:
    """Each epoch's scores over the rows of all folds."""
    if len(folds) == 1:
        return folds[0]
    length = max(map(len, folds))
    return [_pooled_row(rows) for rows in zip(*(stretched(own, length) for own in folds), strict=True)]


def _pooled_row(rows: Sequence[Row]) -> Row:
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    taught, tested = columns["n_train"], columns["n_test"]
    weights = {"train_accuracy": taught, "train_loss": taught, "loss": tested * (1 - columns["unseen"])}
    means = {}
    for name, values in columns.items():
        own = weights.get(name, tested)
        means[name] = float(np.average(values[own > 0], weights=own[own > 0]))  # no seen label, no loss
    return means | {"n_train": round(taught.mean()), "n_test": int(tested.sum()), "epoch": int(columns["epoch"].max())}
