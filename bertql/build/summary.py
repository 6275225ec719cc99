"""What a build tells its user at the end."""

from bertql.build.counting import count_words
from bertql.build.request import Build
from bertql.build.survey import Survey
from bertql.common.text import counted, listed
from bertql.store.catalog import Collection
from bertql.store.tables import Database

_MOST_NAMED = 100


def summarize(collection: Collection) -> str:
    counts = collection.counts
    contexts, pooled = counts["contexts"], counts["context_vectors"]
    parts = {
        "words": counted(counts["words"], "word"),
        "tokens": f"{counts['tokens']:,} of {counted(counts['corpus_tokens'], 'token')} kept",
        "contexts": counted(contexts, "context") + f" ({pooled:,} with a vector)" * (0 < pooled < contexts),
    }
    notes = [parts[kind] for kind in parts if kind in collection.tables]
    if counts["unknown"]:
        notes.append(f"{counted(counts['unknown'], 'token')} unknown to the model (not averaged)")
    if counts["without_pieces"]:
        notes.append(f"{counted(counts['without_pieces'], 'token')} without a piece (skipped)")
    model = [f"with {collection.model.name.short}"] if collection.model else []
    return ", ".join([*notes, *model])


def missing_words(build: Build, survey: Survey, database: Database, collection: Collection) -> list[str]:
    """A line for each cause that left listed words without a vector."""
    if build.listed_words is None or collection.counts["words"] == len(words := dict.fromkeys(build.listed_words)):
        return []
    stored = set(database.open(collection.tables["words"]).read(["word"])[0].to_pylist())
    missing = [word for word in words if word not in stored]
    chosen = set(survey.vocabulary["word"].to_pylist())
    counts = {row["word"]: row["count"] for row in count_words(survey.shards, missing).to_pylist()}

    def cause(word: str) -> str:
        if word in chosen:
            return "unknown to the model"
        if word not in counts:
            return "not among the tokens of the text"
        return "rarer than OCCURRENCES asks" if counts[word] < build.options["min_occurrences"] else "past VOCAB"

    by_cause: dict[str, list[str]] = {}
    for word in missing:
        by_cause.setdefault(cause(word), []).append(word)
    return [
        f"{build.name}: no vector for {counted(len(own), 'listed word')}, {reason}: {_named(own)}"
        for reason, own in by_cause.items()
    ]


def _named(words: list[str]) -> str:
    rest = len(words) - _MOST_NAMED
    return listed([*(f'"{word}"' for word in words[:_MOST_NAMED]), *[f"{rest:,} more"] * (rest > 0)])
