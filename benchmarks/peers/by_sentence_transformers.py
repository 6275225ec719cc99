from functools import cache

from benchmarks.timing import timed


@cache
def loaded(model_name):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(model_name, device="cpu")
    model.encode(["a cake"])
    return model


def encode(model_name, sentences):
    """The time that `encode` takes with its defaults, and its unit vectors."""
    model = loaded(model_name)
    return timed(lambda: model.encode(sentences, normalize_embeddings=True))
