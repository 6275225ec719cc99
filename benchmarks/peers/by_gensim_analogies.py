from benchmarks.peers.by_gensim import keyed_vectors
from benchmarks.timing import timed


def accuracies(words, npy_path, questions_path):
    """The time that scoring takes with the vectors in memory, and each section's accuracy, with the total last."""
    keyed = keyed_vectors(tuple(words), npy_path)
    seconds, (_, sections) = timed(lambda: keyed.evaluate_word_analogies(questions_path, restrict_vocab=len(keyed)))
    return seconds, [len(one["correct"]) / (len(one["correct"]) + len(one["incorrect"])) for one in sections]
