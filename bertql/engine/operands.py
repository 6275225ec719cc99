"""Operands as written to sets of vectors. Everything is checked here, before any model loads."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bertql.common.errors import BertqlError, Span, suggest
from bertql.common.text import listed
from bertql.engine.scope import Scope
from bertql.engine.sets import EncodedSet, MeanOf, StoredSet, SumOf, VectorSet
from bertql.engine.sql.bound import BoundSql
from bertql.kernels.sampling import lowest, lowest_per_group
from bertql.language import syntax
from bertql.readers.words import alone

# In an odd run of brackets the mark is the innermost, so [[[word]]] marks a word that stands in literal brackets.
_BRACKETS = re.compile(r"\[\[|\[|\](?=(?:\]\])*+(?!\]))|\]\]")


def bind(operand: syntax.Operand, scope: Scope) -> VectorSet:
    match operand:
        case syntax.Reference():
            return _bind_reference(operand, scope, f' A word goes in quotes: collection:"{operand.name}"')
        case syntax.Text():
            return _bind_text(operand, scope)
        case syntax.Selection():
            return _bind_selection(operand, scope)
        case syntax.Labelled():
            return replace(bind(operand.operand, scope), label=operand.label)
        case syntax.Mean():
            members = bind(operand.operand, scope)
            return MeanOf(f"mean({members.label})", operand.span, members)
        case syntax.Sum():
            return _bind_sum(operand, scope)


def bind_all(operands: Sequence[syntax.Operand], scope: Scope) -> list[VectorSet]:
    """Sets that stand side by side in a result, so their labels must differ."""
    sets = [bind(operand, scope) for operand in operands]
    for index, (operand, found) in enumerate(zip(operands, sets, strict=True)):
        if isinstance(operand, syntax.Text) and operand.home and len({_home_name(other) for other in operands}) > 1:
            sets[index] = replace(found, label=f"{_label(operand.home)}:{found.label}")
        if any(other.label == sets[index].label for other in sets[:index]):
            hint = "Tell them apart with AS, such as (en WHERE count > 5) AS frequent."
            raise BertqlError(f"two sets are labelled {sets[index].label}", hint, found.span)
    return sets


def bind_stored(operand: syntax.Operand, scope: Scope, part: str | None = None) -> StoredSet:
    found = bind(operand, scope)
    if not isinstance(found, StoredSet):
        raise BertqlError("a stored set is needed here", "Name one, such as en or en.tokens.", operand.span)
    if part not in (None, found.part):
        name = found.home.name
        hint = f"Write {name}.{part}." if part in found.home.parts else f"{name} has none. INGEST stores both."
        raise BertqlError(f"a set of {part} is needed here, not of {found.part}", hint, operand.span)
    return found


def bind_encoded(operand: syntax.Text, text: str, spans: Sequence[tuple[int, int]], scope: Scope) -> EncodedSet:
    home = scope.collection(operand.home) if operand.home else None
    model = home.model if home else scope.model_info()
    names_model = bool(operand.home and operand.home.model)
    return EncodedSet(operand.text, operand.span, scope.session, model, home, names_model, text, spans)


def marked_span(text: str, span: Span) -> tuple[str, tuple[int, int] | None]:
    """The text without its marking brackets, and where they stood."""
    plain, position, marks = "", 0, []
    for bracket in _BRACKETS.finditer(text):
        plain, position = plain + text[position : bracket.start()], bracket.end()
        if len(bracket[0]) == 2:
            plain += bracket[0][0]
        else:
            marks.append((bracket[0], len(plain)))
    plain += text[position:]
    if not marks:
        return plain, None
    if [mark for mark, _ in marks] != ["[", "]"] or not plain[marks[0][1] : marks[1][1]].strip():
        hint = 'Put one pair of brackets around the word, as in "Do you [love] me?". Write [[ and ]] for literal ones.'
        raise BertqlError("the text must mark exactly one span", hint, span)
    marked = plain[marks[0][1] : marks[1][1]]
    start = marks[0][1] + len(marked) - len(marked.lstrip())
    return plain, (start, start + len(marked.strip()))


def _bind_reference(reference: syntax.Reference, scope: Scope, aside: str = "") -> StoredSet:
    collection, part = scope.part(reference, aside=aside)
    if part == "contexts":
        raise BertqlError("contexts have no vectors", f"Write {collection.name}.tokens.", reference.span)
    if not collection.counts[part]:
        hint = "Build it again with " + ("a larger KEEP." if part == "tokens" else "a larger VOCAB.")
        raise BertqlError(f"{collection.name} has no stored {part}", hint, reference.span)
    names_model = reference.model is not None
    return StoredSet(_label(reference), reference.span, scope.session, collection.model, collection, names_model, part)


def _bind_text(operand: syntax.Text, scope: Scope) -> VectorSet:
    text, marked = marked_span(operand.text, operand.span)
    if not text.strip():
        raise BertqlError("the text is empty", 'Write a word, such as "cake".', operand.span)
    if operand.home and operand.home.part not in (None, "words"):
        hint = f"For a word's occurrences, write ({operand.home.name}.tokens WHERE word = 'bank')."
        raise BertqlError("a quoted word goes with a collection, not with one of its tables", hint, operand.home.span)
    if operand.home and marked is None:
        return _bind_word(operand, _bind_reference(operand.home, scope), text.strip())
    if marked is None or text[slice(*marked)] == text.strip():
        text, marked = alone(text.strip())
    return bind_encoded(operand, text, [marked], scope)


def _bind_word(operand: syntax.Text, vocabulary: StoredSet, word: str) -> StoredSet:
    word = word.lower() if vocabulary.home.lowercases else word
    position = vocabulary.find_one(word)
    if position < 0:
        from bertql.engine.unknown_words import unknown_word

        raise unknown_word(word, vocabulary, operand.span)
    return replace(vocabulary, ids=np.array([position]), label=word, span=operand.span)


def _bind_selection(selection: syntax.Selection, scope: Scope) -> VectorSet:
    if not selection.clauses:
        return bind(selection.operand, scope)
    found = bind_stored(selection.operand, scope)
    if where := selection.clauses.get("where"):
        passing = BoundSql(where.arguments[0], scope).passing(found.rows, found.part, "id")
        if not len(passing):
            hint = "Loosen the condition." + " Words are stored in lower case." * found.home.lowercases
            raise BertqlError(f"no row of {found.home.name}.{found.part} meets this condition", hint, where.span)
        found = found.subset(found.positions_of(np.sort(passing.to_numpy())))
    if one_per := selection.clauses.get("one_per"):
        column, columns = one_per.arguments[0], found.rows.column_names
        if column.value not in columns:
            hint = suggest(column.value, columns) or f"Its columns are {listed(columns)}."
            raise BertqlError(f"{found.label} has no column {column.value}", hint, column.span)
        found = one_row_per(found, column.value, scope.seed)
    if sample := selection.clauses.get("sample"):
        found = found.subset(lowest(found.shuffle_keys(scope.seed, "sample"), at_least_one(sample)))
    return replace(found, span=selection.span)


def one_row_per(found: StoredSet, column: str, seed: int) -> StoredSet:
    groups = found.rows[column].combine_chunks().dictionary_encode(null_encoding="encode").indices.to_numpy()
    return found.subset(lowest_per_group(found.shuffle_keys(seed, "one per"), groups))


def at_least_one(clause: syntax.Clause | None, default: int = 1) -> int:
    if clause is not None and clause.arguments[0].value < 1:
        raise BertqlError(f"{clause.name.upper()} must be at least 1", "Give a larger number.", clause.span)
    return default if clause is None else clause.arguments[0].value


def _bind_sum(operand: syntax.Sum, scope: Scope) -> SumOf:
    terms = [(sign, bind(term, scope)) for sign, term in operand.terms]
    for _, term in terms:
        if len(term) != 1:
            raise BertqlError(
                "only single vectors can be added", f"For the set's mean, write MEAN({term.label}).", term.span
            )
    label = " ".join(f"{'+' if sign > 0 else '-'} {term.label}" for sign, term in terms).removeprefix("+ ")
    return SumOf(label, operand.span, terms)


def _label(reference: syntax.Reference) -> str:
    part = "" if reference.part in (None, "words") else f".{reference.part}"
    return reference.name + part + (f"@{reference.model.value}" if reference.model else "")


def _home_name(operand: syntax.Operand) -> str | None:
    return _label(operand.home) if isinstance(operand, syntax.Text) and operand.home else None
