"""Operands as written to sets of vectors. Everything is checked here, before any model loads."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError, Span, pointing_at
from bertql.common.marks import Extent, MarkedText, read_marks, read_masks
from bertql.common.text import listed
from bertql.engine.bound_sql import BoundSql
from bertql.engine.encoded import EncodedContext, EncodedSpans
from bertql.engine.kinds import CONTEXTS, KINDS, TOKENS, WORDS, RowKind
from bertql.engine.python_data import as_matrix
from bertql.engine.scope import Scope
from bertql.engine.sets import GivenSet, MeanOf, SumOf, VectorSet
from bertql.engine.stored import StoredSet
from bertql.kernels.sampling import lowest, lowest_per_group
from bertql.language import syntax
from bertql.language.syntax import Operand, Reference, at_least_one
from bertql.readers.words import alone
from bertql.store.catalog import Collection
from bertql.store.restatement import rebuilding_hint


def bind(operand: Operand, scope: Scope) -> VectorSet:
    match operand:
        case Reference():
            return _bind_reference(operand, scope, f' A word goes in quotes: collection:"{operand.name}"')
        case syntax.Text():
            return _bind_text(operand, scope)
        case syntax.Array():
            return _bind_array(operand, scope)
        case syntax.Selection():
            return _bind_selection(operand, scope)
        case syntax.Labelled():
            return replace(bind(operand.operand, scope), label=operand.label)
        case syntax.Mean():
            return MeanOf.of(bind(operand.operand, scope), operand.span)
        case syntax.Sum():
            return _bind_sum(operand, scope)


def bind_all(operands: Sequence[Operand], scope: Scope) -> list[VectorSet]:
    """Sets that stand side by side in a result, so their labels must differ."""
    sets = [bind(operand, scope) for operand in operands]
    for index, operand in enumerate(operands):
        if (own := _collection_label(operand)) and len(set(map(_collection_label, operands))) > 1:
            sets[index] = replace(sets[index], label=f"{own}:{sets[index].label}")
        if any(other.label == sets[index].label for other in sets[:index]):
            hint = "Tell them apart with AS, such as (en WHERE count > 5) AS frequent."
            raise BertqlError(f"two sets are labelled {sets[index].label}", hint, sets[index].span)
    return sets


def bind_beside(operand: Operand, other: VectorSet, scope: Scope) -> VectorSet:
    """Beside contexts, a text that has no collection and marks nothing is a whole context too."""
    if isinstance(operand, syntax.Labelled):
        return replace(bind_beside(operand.operand, other, scope), label=operand.label)
    if not (isinstance(operand, syntax.Text) and isinstance(other, StoredSet) and other.kind is CONTEXTS):
        return bind(operand, scope)
    if operand.collection or read_marks(operand.text, operand.span).marked:
        return bind(operand, scope)
    return _bind_context(operand, other.collection, other.names_model, scope)


def bind_stored(operand: Operand, scope: Scope, *kinds: RowKind) -> StoredSet:
    """Of one of these kinds, if any is named."""
    stored = bind(operand, scope)
    if not isinstance(stored, StoredSet):
        raise BertqlError("a stored set is needed here", "Name one, such as en or en.tokens.", operand.span)
    if kinds and stored.kind not in kinds:
        name, present = stored.collection.name, [kind for kind in kinds if stored.collection.counts.get(kind.table)]
        hint = f"Write {name}.{present[0].name}." if present else f"{name} has none. INGEST stores them."
        wanted = listed((kind.name for kind in kinds), "or")
        raise BertqlError(f"a set of {wanted} is needed here, not of {stored.kind.name}", hint, operand.span)
    return stored


def bind_tokens(operand: Operand, scope: Scope, *other_kinds: RowKind) -> StoredSet:
    """Where words make no sense, a collection's bare name stands for its tokens."""
    return bind_stored(_naming_tokens(operand, scope), scope, TOKENS, *other_kinds)


def bind_spans(operand: syntax.Text, marks: MarkedText, spans: Sequence[Extent], scope: Scope) -> EncodedSpans:
    collection = scope.collection(operand.collection) if operand.collection else None
    names_model = bool(operand.collection and operand.collection.model)
    return EncodedSpans(spans=spans, **_encoding(operand, marks, collection, names_model, scope))


def one_row_per(stored: StoredSet, column: str, seed: int, span: Span | None = None) -> StoredSet:
    return stored.subset(
        lowest_per_group(stored.shuffle_keys(seed, "one per"), codes_of(stored.column(column, span), span))
    )


def codes_of(values: pa.ChunkedArray, span: Span | None = None) -> np.ndarray:
    """Equal numbers for equal values, NULL among them."""
    if pa.types.is_nested(values.type):
        raise BertqlError("this column holds lists or records", "Choose a column of plain values.", span)
    combined = values.combine_chunks()
    plain = combined.indices if pa.types.is_dictionary(values.type) else combined
    return plain.dictionary_encode(null_encoding="encode").indices.fill_null(0).to_numpy()


def rows_for_sql(stored: StoredSet, sql: syntax.SqlText) -> pa.Table:
    """With those of its contexts' columns that the SQL names."""
    named = {token.unquoted.lower() for token in sql.tokens}
    return stored.rows_with([name for name in stored.column_names if name.lower() in named])


def _bind_reference(reference: Reference, scope: Scope, aside: str = "") -> StoredSet:
    collection, part = scope.part(reference, aside=aside)
    _require_vectors(collection, KINDS[part], reference.span)
    stored = StoredSet.of(collection, KINDS[part], scope.session, reference.span)
    return replace(stored, label=_label(reference), names_model=True) if reference.model else stored


def _require_vectors(collection: Collection, kind: RowKind, span: Span) -> None:
    if collection.counts.get(kind.table):
        return
    message = f"{collection.name} has no stored {'context vectors' if kind is CONTEXTS else kind.name}"
    if collection.verb != "ingest":
        raise BertqlError(message, f"{collection.verb.upper()} stores none. INGEST does.", span)
    keeps_contexts_whole = collection.counts["tokens"] and not collection.options["keep_per_word"]
    clauses = ["VOCAB 50000"] if kind is WORDS else [] if keeps_contexts_whole else ["KEEP 100000"]
    raise BertqlError(message, rebuilding_hint(collection, *clauses), span)


def _naming_tokens(operand: Operand, scope: Scope) -> Operand:
    if isinstance(operand, Reference) and operand.part is None and "tokens" in scope.collection(operand).tables:
        return replace(operand, part="tokens")
    if isinstance(operand, syntax.Selection | syntax.Labelled):
        return replace(operand, operand=_naming_tokens(operand.operand, scope))
    return operand


def _bind_text(operand: syntax.Text, scope: Scope) -> VectorSet:
    reference = operand.collection
    if reference and reference.part == CONTEXTS.name:
        contexts = _bind_reference(reference, scope)
        return _bind_context(operand, contexts.collection, contexts.names_model, scope)
    marks = read_marks(operand.text, operand.span)
    if not (whole := marks.text.strip()):
        raise BertqlError("the text is empty", 'Write a word, such as "cake".', operand.span)
    if reference and reference.part not in (None, WORDS.name):
        hint = f"For a word's occurrences, write ({reference.name}.tokens WHERE word = 'bank')."
        raise BertqlError("a quoted word goes with a collection, not with one of its tables", hint, reference.span)
    if reference and marks.marked is None:
        return _bind_word(_bind_reference(reference, scope), whole, operand.span)
    if marks.marked and (marks.masks or marks.text[slice(*marks.marked)] != whole):
        return bind_spans(operand, marks, [marks.marked], scope)
    text, extent = alone(whole)
    return bind_spans(operand, MarkedText(text, extent), [extent], scope)


def _bind_context(operand: syntax.Text, collection: Collection, names_model: bool, scope: Scope) -> EncodedContext:
    if not (marks := read_masks(operand.text.strip())).text:
        raise BertqlError("the text is empty", "Write a sentence.", operand.span)
    return EncodedContext(**_encoding(operand, marks, collection, names_model, scope))


def _encoding(
    operand: syntax.Text, marks: MarkedText, collection: Collection | None, names_model: bool, scope: Scope
) -> dict[str, Any]:
    """The fields that every encoded set has."""
    model = collection.model if collection else scope.models.weights(scope.model)
    if not model:
        name = collection and collection.name
        hint = f'Write one stored word, as in {name}:"word", with [[ and ]] for literal brackets.'
        raise BertqlError(f"{name} is imported, so it has no model to encode text with", hint, operand.span)
    if marks.masks:
        with pointing_at(operand.span):
            scope.session.models.splitter(model).require_mask()
    origin = {"session": scope.session, "model": model, "collection": collection, "names_model": names_model}
    return origin | {
        "label": operand.text,
        "span": operand.span,
        "width": model.width,
        "text": marks.text,
        "masks": marks.masks,
    }


def _bind_word(vocabulary: StoredSet, word: str, span: Span) -> StoredSet:
    word = vocabulary.collection.cased(word)
    if (position := vocabulary.find_one(word)) < 0:
        from bertql.engine.unknown_words import unknown_word

        raise unknown_word(word, vocabulary, span)
    return replace(vocabulary, ids=np.array([position]), label=word, span=span)


def _bind_array(operand: syntax.Array, scope: Scope) -> GivenSet:
    matrix = as_matrix(operand.data.value, operand.data.name, operand.data.span)
    given = GivenSet(
        label=operand.data.name,
        span=operand.span,
        session=scope.session,
        model=None,
        width=matrix.shape[1],
        collection=None,
        matrix=matrix,
    )
    if operand.collection is None:
        return given
    stored = _bind_reference(operand.collection, scope)
    kind = CONTEXTS if stored.kind is CONTEXTS else WORDS
    return replace(given, collection=stored.collection, kind=kind, names_model=stored.names_model)


def _bind_selection(selection: syntax.Selection, scope: Scope) -> VectorSet:
    where, one_per, sample = selection.where, selection.one_per, selection.sample
    if not (where or one_per or sample):
        return bind(selection.operand, scope)
    stored = bind_stored(selection.operand, scope)
    if where:
        passing = BoundSql(where.value, scope).passing(rows_for_sql(stored, where.value), stored.kind.name, "id")
        if not len(passing):
            is_lower = stored.collection.lowercases and stored.kind is not CONTEXTS
            message = f"no row of {stored.collection.name}.{stored.kind.name} meets this condition"
            raise BertqlError(
                message, "Loosen the condition." + " Words are stored in lower case." * is_lower, where.span
            )
        stored = stored.subset(stored.positions_of(np.sort(passing.to_numpy())))
    if one_per:
        stored = one_row_per(stored, one_per.value, scope.seed, one_per.span)
    if sample:
        stored = stored.subset(lowest(stored.shuffle_keys(scope.seed, "sample"), at_least_one(sample, 1)))
    return replace(stored, span=selection.span)


def _bind_sum(operand: syntax.Sum, scope: Scope) -> SumOf:
    terms = [(sign, bind(term, scope)) for sign, term in operand.terms]
    for _, term in terms:
        if len(term) != 1:
            hint = "For the set's mean, put MEAN(…) around it."
            raise BertqlError("only single vectors can be added", hint, term.span)
    label = " ".join(f"{'+' if sign > 0 else '-'} {term.label}" for sign, term in terms).removeprefix("+ ")
    return SumOf(label=label, span=operand.span, terms=terms)


def _label(reference: Reference) -> str:
    part = "" if reference.part in (None, WORDS.name) else f".{reference.part}"
    return reference.name + part + (f"@{reference.model.value}" if reference.model else "")


def _collection_label(operand: Operand) -> str | None:
    return _label(operand.collection) if isinstance(operand, syntax.Text) and operand.collection else None
