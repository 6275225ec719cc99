from functools import cache, partial

import numpy as np

from benchmarks.contexts import piece_counts, token_keys
from benchmarks.peers.by_gensim import keyed_vectors
from benchmarks.timing import answered, timed

BATCH = 32
SAMPLED_BATCHES = 3


@cache
def _loaded(model_name):
    from minicons import cwe

    return cwe.CWE(model_name, "cpu")


def nearest(model_name, layer, words, npy_path, marked):
    """Encodes each (sentence, span), and has gensim search for it."""
    import torch

    keyed, model = keyed_vectors(tuple(words), npy_path), _loaded(model_name)

    @torch.inference_mode()
    def ask(pair):
        vector = model.extract_representation([(pair[0], torch.tensor(pair[1]))], layer=layer)[0]
        return [neighbour for neighbour, _ in keyed.most_similar(vector.numpy())]

    return answered(ask, marked)


def encode(model_name, checked_layer, corpora):
    """For each corpus: pieces a second, and a sample of the tokens' vectors.

    The interface takes (sentence, span) pairs, so it reads a sentence once for each word.
    """
    import torch

    model, results = _loaded(model_name), []
    extract = torch.inference_mode()(model.extract_representation)
    extract([("a cake", "cake")])
    for contexts in corpora:
        keys = token_keys(contexts)
        lengths = piece_counts(model.tokenizer, contexts)
        seconds, pieces_read, tokens = 0, 0, {}
        for start in np.linspace(0, max(0, len(keys) - BATCH), SAMPLED_BATCHES, dtype=int):
            batch = keys[start : start + BATCH]
            pairs = [(contexts[number][0], torch.tensor(contexts[number][1][place])) for number, place in batch]
            taken, layers = timed(partial(extract, pairs, layer="all"))
            seconds, pieces_read = seconds + taken, pieces_read + sum(lengths[number] for number, _ in batch)
            tokens |= dict(zip(batch, layers[checked_layer].numpy(), strict=True))
        whole_seconds = seconds / pieces_read * sum(lengths[number] for number, _ in keys)
        results.append((sum(lengths) / whole_seconds, tokens))
    return results
