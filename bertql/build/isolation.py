"""Words as contexts of their own."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import pyarrow as pa

from bertql.readers.contexts import Context
from bertql.readers.documents import Document
from bertql.readers.words import alone
from bertql.store.catalog import Collection
from bertql.store.tables import Database, Table

_NO_SOURCE = Document({}, pa.schema([]))
_BEFORE_A_SENTENCE = re.compile(r"(?:^|[.!?…\n])\W*")


def isolated_contexts(spellings: Iterable[str]) -> Iterable[Context]:
    for number, spelling in enumerate(spellings):
        text, span = alone(spelling)
        yield Context(number, 0, text, _NO_SOURCE, [span])


def merge_spellings(
    spellings: Sequence[str], counts: Sequence[int] | None, cased: Callable[[str], str]
) -> tuple[dict[str, str], dict[str, int]]:
    """Each word's spelling and count. Of spellings that make one word, the commonest is read, or else the first."""
    best: dict[str, tuple[str, int]] = {}
    totals: dict[str, int] = {}
    for spelling, count in zip(spellings, counts or [1] * len(spellings), strict=True):
        word = cased(spelling)
        if word not in best or count > best[word][1]:
            best[word] = spelling, count
        totals[word] = totals.get(word, 0) + count if counts else 1
    return {word: spelling for word, (spelling, _) in best.items()}, totals


def corpus_spellings(database: Database, collection: Collection, rows: pa.Table) -> Mapping[str, str]:
    """How the corpus spells the words of some of its rows of words or tokens, where `word` does not show that."""
    if not collection.lowercases or collection.is_imported or collection.options["split"] == "pieces":
        return {}
    if "contexts" in collection.tables:
        return _commonest_spellings(database.table(collection.tables["contexts"]), rows, collection.cased)
    words = database.table(collection.tables["words"])
    if "_spelling" not in words.full_schema.names:
        return {}
    return dict(zip(*words.read(["word", "_spelling"]).to_pydict().values(), strict=True))


def _commonest_spellings(contexts: Table, rows: pa.Table, cased: Callable[[str], str]) -> dict[str, str]:
    """Any word has a capital at the start of a sentence, so those occurrences count only where there are no others.

    If the rows are tokens, they count before the rest of the corpus.
    """
    members: set[tuple[int, int]] = set()
    if "char_start" in rows.column_names:
        members = set(zip(rows["context_id"].to_pylist(), rows["char_start"].to_pylist(), strict=True))
    seen: Counter[tuple[str, bool, bool]] = Counter()
    for batch in contexts.scan(["context_id", "text", "_starts", "_ends"]):
        for context_id, text, starts, ends in zip(*batch.to_pydict().values(), strict=True):
            openings = {match.end() for match in _BEFORE_A_SENTENCE.finditer(text)}
            spans = zip(starts, ends, strict=True)
            seen.update((text[start:end], start in openings, (context_id, start) in members) for start, end in spans)

    def evidence(form: str) -> list[int]:
        return [seen[form, opens, is_member] for opens in (False, True) for is_member in (True, False)]

    forms = sorted({form for form, _, _ in seen}, key=lambda form: (evidence(form), form))
    return {cased(form): form for form in forms}
