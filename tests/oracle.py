"""What the language's definitions give, computed plainly: float64, full matrices and loops, and nothing from bertql."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import lancedb
import numpy as np

LAYERS = range(5)
DEFAULT_LAYER = 3  # nearest two thirds up a model of 4 blocks
_tables = {}


@dataclass
class Stored:
    rows: list[dict]
    layers: dict[int, np.ndarray]

    def __len__(self):
        return len(self.rows)

    @property
    def words(self):
        return [row["word"] for row in self.rows]

    def at(self, *layers):
        return np.mean([self.layers[layer] for layer in layers or [DEFAULT_LAYER]], axis=0)

    def vector(self, word, *layers):
        return self.at(*layers)[self.words.index(word)]

    def where(self, keep):
        kept = [place for place, row in enumerate(self.rows) if keep(row)]
        return Stored([self.rows[place] for place in kept], {k: matrix[kept] for k, matrix in self.layers.items()})

    def place(self, row, suffix=""):
        """Where the word or token that a result row names stands in this set."""
        names = ["context_id", "position"] if "position" in self.rows[0] else ["word"]
        wanted = [row[name + suffix] for name in names]
        return next(place for place, own in enumerate(self.rows) if [own[name] for name in names] == wanted)


def stored(db, name, model=None, random=False):
    """A table such as "en" or "en.tokens", under the model in that folder or else the first one that has it."""
    name, _, part = name.partition(".")
    collections = json.loads(next(db.path.rglob("catalog.json")).read_text())["collections"]
    table = next(
        found["tables"][part or "words"]
        for found in collections
        if found["name"] == name
        and (not found["model"] or model in (None, found["model"]["name"]["location"]))
        and (not found["model"] or found["model"]["name"]["random"] == random)
    )
    if table not in _tables:
        data = lancedb.connect(next(db.path.rglob(f"{table}.lance")).parent).open_table(table).to_arrow()
        vectors = [column for column in data.column_names if column.startswith("_layer_")]
        layers = {int(column[7:]): np.array(data[column].to_pylist(), np.float64) for column in vectors}
        _tables[table] = Stored(data.drop_columns(vectors).to_pylist(), layers)
    return _tables[table]


def pairs_in(path):
    return [tuple(line.lower().split()) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def column(result, name):
    return [row[name] for row in result]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def cosines(left, right):
    return unit(left) @ unit(right).T


def scores(metric, queries, targets, sources=None):
    """Larger is nearer. CSLS is from Conneau et al. 2018, with `sources` as the whole source space."""
    if metric == "euclidean":
        return -np.array([np.linalg.norm(targets - query, axis=1) for query in queries])
    if metric == "cosine":
        return cosines(queries, targets)
    of_queries = np.sort(cosines(queries, targets), axis=1)[:, -10:].mean(axis=1)
    of_targets = np.sort(cosines(targets, sources), axis=1)[:, -10:].mean(axis=1)
    return 2 * cosines(queries, targets) - of_queries[:, None] - of_targets


def ranking(row):
    """Best first, and equal scores in stored order. Rounding hides what the matrix product does to equal rows."""
    return np.argsort(-row.round(11), kind="stable").tolist()


def maps(shift, source, target):
    """What a shift does to the source's vectors and to the target's, given both whole vocabularies."""

    def own(sample):
        mean = sample.mean(axis=0)
        if shift == "center":
            return lambda vectors: vectors - mean
        if shift == "zscore":
            return lambda vectors: (vectors - mean) / sample.std(axis=0)
        top = np.linalg.svd(sample - mean, full_matrices=False)[2][: int(shift.removeprefix("abtt(")[:-1])]
        return lambda vectors: vectors - mean - (vectors - mean) @ top.T @ top

    if shift == "none":
        return np.copy, np.copy
    if shift == "mean":
        return lambda vectors: vectors - source.mean(axis=0) + target.mean(axis=0), np.copy
    return own(source), own(target)


def rotation(source, target, pairs):
    """Orthogonal Procrustes on unit vectors at the default layer, and the source words it was fitted on."""
    from scipy.linalg import orthogonal_procrustes

    known = sorted({(a, b) for a, b in pairs if a in source.words and b in target.words})
    left = source.at()[[source.words.index(a) for a, _ in known]]
    right = target.at()[[target.words.index(b) for _, b in known]]
    return orthogonal_procrustes(unit(left), unit(right))[0], {a for a, _ in known}


def token_links(sources, targets, pairs, unique):
    pairs, lines = set(pairs), {}
    for j, target in enumerate(targets.rows):
        lines.setdefault(target["context_id"], []).append(j)
    candidates = [
        (i, j)
        for i, source in enumerate(sources.rows)
        for j in lines.get(source["context_id"], [])
        if (source["word"], targets.rows[j]["word"]) in pairs
    ]
    of_source, of_target = Counter(i for i, _ in candidates), Counter(j for _, j in candidates)
    links = {}
    for i, j in candidates:
        if of_source[i] == of_target[j] == 1:
            links.setdefault((sources.rows[i]["word"], targets.rows[j]["word"]) if unique else i, (i, j))
    return list(links.values())


def rank_summary(ranks, cutoffs=(1, 3, 10)):
    ranks = np.array(ranks)
    return {"n": len(ranks), "mrr": np.mean(1 / ranks), **{f"p_at_{k}": np.mean(ranks <= k) for k in cutoffs}}


def damerau_levenshtein(a, b):
    """Lowrance and Wagner 1975."""
    far = len(a) + len(b)
    table = [[far] * (len(b) + 2), [far, *range(len(b) + 1)]] + [[far, i] + [0] * len(b) for i in range(1, len(a) + 1)]
    last_row = {}
    for i in range(1, len(a) + 1):
        last_column = 0
        for j in range(1, len(b) + 1):
            k, m = last_row.get(b[j - 1], 0), last_column
            if a[i - 1] == b[j - 1]:
                last_column = j
            table[i + 1][j + 1] = min(
                table[i][j] + (a[i - 1] != b[j - 1]),
                table[i + 1][j] + 1,
                table[i][j + 1] + 1,
                table[k][m] + (i - k - 1) + 1 + (j - m - 1),
            )
        last_row[a[i - 1]] = i
    return table[-1][-1]


def confusion_set(word, vocabulary, lexicon):
    def distance(other):
        spoken = [damerau_levenshtein(a, b) + 0.5 for a in lexicon.get(word, ()) for b in lexicon.get(other, ())]
        return min([damerau_levenshtein(word, other), *spoken])

    near = [(other, distance(other)) for other in vocabulary if other != word]
    return sorted((pair for pair in near if pair[1] <= 3), key=lambda pair: pair[1])[:10]


def encoded(folder, text, start, end):
    """Layer x width: the mean over the pieces of text[start:end], from one plain forward pass."""
    import torch

    tokenizer, network = _loaded(folder)
    inputs = tokenizer(text, return_offsets_mapping=True, return_tensors="pt")
    pieces = [i for i, (a, b) in enumerate(inputs["offset_mapping"][0].tolist()) if max(a, start) < min(b, end)]
    with torch.no_grad():
        states = network(input_ids=inputs["input_ids"], output_hidden_states=True).hidden_states
    return np.array([state[0, pieces].double().mean(dim=0).numpy() for state in states])


@cache
def _loaded(folder):
    import transformers

    return transformers.AutoTokenizer.from_pretrained(folder), transformers.AutoModel.from_pretrained(folder).eval()
