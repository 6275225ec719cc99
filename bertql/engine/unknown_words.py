"""Why a word has no static vector, and what to write instead."""

import re

import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA

from bertql.common.errors import BertqlError, Span
from bertql.common.text import listed
from bertql.engine.stored import StoredSet


def unknown_word(word: str, vocabulary: StoredSet, span: Span) -> BertqlError:
    name = vocabulary.collection.name
    words = vocabulary.rows["word"].to_pylist()
    near = process.extract(word, words, scorer=OSA.distance, score_cutoff=1 + (len(word) > 3), limit=3)
    spellings = [f'"{spelling}"' for spelling, distance, _ in near if distance == near[0][1]]
    literal = word.replace('"', '""').replace("[", "[[").replace("]", "]]")
    remedy = f'To encode it alone, write {name}:"[{literal}]".'
    if vocabulary.collection.is_imported:
        remedy = f"Its words are in {name}.words" + (
            "." if vocabulary.collection.lowercases else ", and their case counts."
        )
    elif " " in word:
        remedy = f'To read a word in its context, mark it, as in {name}:"Do you [love] me?".'
        remedy += f' A whole sentence is {name}.contexts:"…".' * ("contexts" in vocabulary.collection.tables)
    hints = [_reason(word, vocabulary), *([f"Did you mean {listed(spellings, 'or')}?"] if spellings else []), remedy]
    return BertqlError(f'"{word}" is not in the vocabulary of {name} ({len(words):,} words)', " ".join(hints), span)


def _reason(word: str, vocabulary: StoredSet) -> str:
    options = vocabulary.collection.options
    if vocabulary.collection.is_imported:
        return "It was not imported" + (f" within LIMIT {options['limit']}." if options["limit"] else ".")
    if " " in word:
        return "A vocabulary holds single words."
    if not any(map(str.isalnum, word)):
        return "Punctuation has no static vector."
    if "contexts" not in vocabulary.collection.tables or options["split"] == "pieces":
        return "It was not among the words to build from."
    count = _occurrences(word, vocabulary)
    if not count:
        return "It does not occur in the corpus."
    occurs = f"It occurs {'once' if count == 1 else f'{count:,} times'}"
    if count < options["min_occurrences"]:
        return f"{occurs}, and OCCURRENCES asked for {options['min_occurrences']}."
    if options["vocab"] == len(vocabulary) and count <= pc.min(vocabulary.rows["count"]).as_py():
        return f"{occurs}, too seldom for VOCAB {options['vocab']}."
    return f"{occurs}, but VOCAB or WORDLIST left it out, or the model has no pieces for it."


def _occurrences(word: str, vocabulary: StoredSet) -> int:
    count, pattern = 0, re.sub("[iı]", "[iıİI]", re.escape(word))  # folding case knows no Turkish
    for batch in vocabulary.contexts.table.scan(["text", "_starts", "_ends"]):
        for row in batch.filter(pc.match_substring_regex(batch["text"], pattern, ignore_case=True)).to_pylist():
            forms = [row["text"][start:end] for start, end in zip(row["_starts"], row["_ends"], strict=True)]
            count += sum(vocabulary.collection.cased(form) == word for form in forms)
    return count
