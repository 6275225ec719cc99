"""The aligners of Jalili Sabet et al. (2020) and the error rate, with sets and loops, and nothing from bertql."""

from itertools import permutations, product

import numpy as np


def argmax(matrix):
    rows, columns = matrix.tolist(), matrix.T.tolist()
    forward = {(i, row.index(max(row))) for i, row in enumerate(rows)}
    return forward & {(column.index(max(column)), j) for j, column in enumerate(columns)}


def itermax(matrix):
    links = argmax(matrix)
    sources, targets = {i for i, _ in links}, {j for _, j in links}
    if min(matrix.shape) <= 2 or len(sources) == matrix.shape[0] or len(targets) == matrix.shape[1]:
        return links
    weighted = np.zeros(matrix.shape)
    for i, j in product(*map(range, matrix.shape)):
        weight = 0 if i in sources and j in targets else 0.9 if i in sources or j in targets else 1
        weighted[i, j] = weight * (matrix[i, j] + 1) / 2
    return links | {(i, j) for i, j in argmax(weighted) if i not in sources or j not in targets}


def match(matrix):
    """By trying every way, so for short lines only."""
    if matrix.shape[0] > matrix.shape[1]:
        return {(i, j) for j, i in match(matrix.T)}
    rows = matrix.tolist()
    ways = permutations(range(matrix.shape[1]), len(rows))
    return set(enumerate(max(ways, key=lambda way: sum(row[j] for row, j in zip(rows, way, strict=True)))))


def scores(links, sure, possible):
    """`possible` includes `sure`."""
    precision, recall = len(links & possible) / len(links), len(links & sure) / len(sure)
    aer = 1 - (len(links & sure) + len(links & possible)) / (len(links) + len(sure))
    return {"precision": precision, "recall": recall, "f1": 2 * precision * recall / (precision + recall), "aer": aer}
