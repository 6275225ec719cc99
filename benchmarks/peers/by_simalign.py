from functools import cache

from benchmarks.timing import timed

METHODS = {"argmax": "inter", "itermax": "itermax", "match": "mwmf"}  # as SimAlign calls them


@cache
def aligner(model_name, layer):
    from simalign import SentenceAligner

    loaded = SentenceAligner(model_name, token_type="word", layer=layer)
    loaded.get_word_aligns("a cake", "en kake")
    return loaded


def align(model_name, layer, methods, path):
    """The time from a file of `source ||| target` lines to links, and for each method a set of (line, i, j)."""
    loaded = aligner(model_name, layer)
    loaded.matching_methods = [METHODS[method] for method in methods]

    def work():
        with open(path, encoding="utf-8") as lines:
            return [loaded.get_word_aligns(*line.split("|||")) for line in lines]

    seconds, by_line = timed(work)
    return seconds, {
        method: {(line, *link) for line, links in enumerate(by_line) for link in links[METHODS[method]]}
        for method in methods
    }
