from functools import cache

import numpy as np

from benchmarks.timing import answered, timed


def load(path):
    """The time to read a word2vec text file, and its words and vectors."""
    from gensim.models import KeyedVectors

    seconds, keyed = timed(lambda: KeyedVectors.load_word2vec_format(path))
    return seconds, (keyed.index_to_key, keyed.vectors)


@cache
def keyed_vectors(words, npy_path):
    from gensim.models import KeyedVectors

    vectors = np.load(npy_path)
    keyed = KeyedVectors(vectors.shape[1])
    keyed.add_vectors(words, vectors)
    return keyed


def nearest(words, npy_path, asked):
    keyed = keyed_vectors(tuple(words), npy_path)
    return answered(lambda word: [neighbour for neighbour, _ in keyed.most_similar(word)], asked)


@cache
def _loaded(path):
    from gensim.models import KeyedVectors

    return KeyedVectors.load_word2vec_format(path)


def correlate(vectors_path, pairs_path):
    """The scores, under CORRELATE's names for them."""
    keyed = _loaded(vectors_path)
    pearson, spearman, unknown = keyed.evaluate_word_pairs(pairs_path, restrict_vocab=len(keyed))
    return {"coverage": 1 - unknown / 100, "spearman": float(spearman[0]), "pearson": float(pearson[0])}
