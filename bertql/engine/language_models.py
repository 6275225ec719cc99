"""What PREDICT and SURPRISAL share: they ask a model's head about text, and read no stored vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError, pointing_at
from bertql.common.text import counted
from bertql.engine.analysis import Analysis
from bertql.engine.comparable import model_label
from bertql.engine.kinds import CONTEXTS
from bertql.engine.layers import Layer, choose_layers, describe_layers
from bertql.engine.operands import bind_tokens
from bertql.engine.scope import Scope
from bertql.engine.sets import Leaf
from bertql.engine.sources import names_a_table
from bertql.engine.stored import StoredSet
from bertql.engine.sweep import SweepQuery
from bertql.language import syntax
from bertql.language.syntax import Clause, Layers, Names, Operand, Reference, Source, TableLayout
from bertql.store.catalog import Collection

if TYPE_CHECKING:
    from bertql.encoder.language_model import LanguageModel

MOST_PANELS = 6  # texts in a figure


@dataclass(frozen=True, kw_only=True)
class LanguageModelQuery(SweepQuery, TableLayout):
    """Each verb's node has an operand too, which is None with FROM."""

    from_source: Clause[Source] | None = None
    column: Clause[str] | None = None
    prefix: Clause[str] | None = None

    def require_no_layout(self, clauses: str) -> None:
        if layout := self.columns or self.separator:
            name = layout.name.upper()
            raise BertqlError(f"{name} describes a file after {clauses}", f"Leave {name} out.", layout.span)


class HeadAnalysis(Analysis):
    """The subject is a quoted `text`, a `stored` set, or else the query's source."""

    sets = ()

    def __init__(self, query: LanguageModelQuery, operand: Operand | None, scope: Scope) -> None:
        self.scope, self.keyword = scope, query.keyword
        self.alias = operand.label if isinstance(operand, syntax.Labelled) else None
        operand = _unwrapped(operand)
        if operand and query.column:
            hint = f'Leave COLUMN out, or write {self.keyword} FROM "file".'
            raise BertqlError("COLUMN names a column of the source after FROM", hint, query.column.span)
        self.text = operand if isinstance(operand, syntax.Text) else None
        self.stored = self._bind_set(operand) if operand and not self.text else None
        self.collection = self.stored.collection if self.stored else self._collection_of_text()
        reference = self.text and self.text.collection
        self._names_model = self.stored.names_model if self.stored else bool(reference and reference.model)
        if self.collection is None:
            self.model = scope.models.weights(scope.model)
        elif self.collection.model:
            self.model = self.collection.model
        else:
            message = f"{self.collection.name} is imported, so it has no model to read text with"
            raise BertqlError(message, "Leave its name out, and choose a model with USE MODEL.")

    def bind_model(self, query: LanguageModelQuery) -> None:
        """Reads the model's configuration and tokenizer, which takes longer than any check of the text."""
        from bertql.encoder.cloze import ClozeMaker

        models, prefix = self.scope.session.models, query.prefix
        self.shape = models.head_shape(self.model)
        splitter = models.splitter(self.model)
        if not self.shape.is_causal and not splitter.has_mask:
            hint = "Use the tokenizer that the model was trained with."
            raise BertqlError(f"{self.model.name.short} is a masked model, but its tokenizer has no mask token", hint)
        if prefix:
            self.prefix = prefix.value
        else:
            self.prefix = self.collection.options["prefix"] if self.collection else models.default_prefix(self.model)
        with pointing_at((prefix or query).span):
            self.clozes = ClozeMaker(splitter.with_prefix(self.prefix), self.shape.is_causal)

    def model_label(self, clause: Clause[Names] | None, scope: Scope) -> str:
        if self.stored:
            return model_label([self.stored], clause, scope)
        if clause and self._names_model:
            raise BertqlError("the text names its own model", "Leave out MODEL, or the @.", clause.span)
        return scope.models.label(self.model.name)

    def layers(
        self, clause: Clause[Layers] | None, inputs: Sequence[Leaf], any_width: bool, scope: Scope
    ) -> list[Layer]:
        last = self.shape.last_layer
        if clause is None:
            return [Layer((last,))]
        layers = choose_layers(clause, range(last + 1), last, every_by_default=False)
        members = {member for layer in layers for member in layer.members}
        if self.shape.width != self.model.width and (others := sorted(members - {last})):
            message = f"the head reads vectors of {self.shape.width}, and layer {describe_layers(others)} is wider"
            raise BertqlError(message, f"Leave LAYER out, so that it reads layer {last}.", clause.span)
        return layers

    def load(self) -> None:
        self.scope.session.models.head(self.model)

    def language_model(self, layers: Sequence[Layer]) -> LanguageModel:
        from bertql.encoder.language_model import LanguageModel

        models = self.scope.session.models
        head, encoder = models.head(self.model), models.encoder(self.model).with_prefix(self.prefix)
        return LanguageModel(encoder, head, [layer.members for layer in layers], self.shape.last_layer)

    @property
    def reader(self) -> str:
        """For EXPLAIN."""
        kind = "causal" if self.shape.is_causal else "masked"
        after = f", after the prefix {self.prefix!r}" if self.prefix else ""
        return f"by the {kind} head of {self.model.name.short}, which is loaded for it{after}"

    def _bind_set(self, operand: Operand) -> StoredSet:
        written = f"{self.keyword} FROM"
        if isinstance(operand, syntax.Array):
            raise BertqlError(
                f"{operand.data.name} is not one text", f"Write {written} {operand.data.name}.", operand.span
            )
        if isinstance(operand, syntax.Mean | syntax.Sum):
            hint = "Give it a quoted text, or a set such as en.tokens."
            raise BertqlError(f"{self.keyword} reads text, not vectors", hint, operand.span)
        if isinstance(operand, Reference):
            collection = self.scope.find_collection(operand)
            if collection is None and names_a_table(operand, self.scope):
                raise BertqlError(
                    f"{operand.name} is a table, not a set", f"Write {written} {operand.name}.", operand.span
                )
            if collection and collection.model and operand.part == CONTEXTS.name:
                kept, total = collection.counts.get(CONTEXTS.table, 0), collection.counts[CONTEXTS.name]
                every = f"{written} {operand.name}.contexts reads all {total:,}"
                if not kept:
                    message = f"the set {operand.name}.contexts is empty, since none of them has a vector"
                    raise BertqlError(message, f"{every}.", operand.span)
                if kept < total:
                    self.notes += (f"the set {operand.name}.contexts has the {kept:,} that have a vector. {every}",)
        return bind_tokens(operand, self.scope, CONTEXTS)

    def _collection_of_text(self) -> Collection | None:
        if self.text and not self.text.text.strip():
            raise BertqlError("the text is empty", "Write a sentence.", self.text.span)
        return self.scope.part(self.text.collection)[0] if self.text and self.text.collection else None


def contexts_of(stored: StoredSet) -> tuple[np.ndarray, list[str], np.ndarray]:
    """The ids and the texts of a set's contexts, and for each of its rows the index of its own."""
    context_ids, context_of = np.unique(stored.rows["context_id"].to_numpy(), return_inverse=True)
    return context_ids, stored.contexts.column("text", context_ids).to_pylist(), context_of


def windows_note(count: int, window: int) -> tuple[str, ...]:
    return (f"{counted(count, 'text')} of more than {window:,} pieces read in windows of that length",) * bool(count)


def first_texts(table: pa.Table, keys: Sequence[str]) -> tuple[pa.Table, str | None]:
    """The rows of as many texts as a figure has room for, and a title that says so if there are more."""
    if not keys:
        return table, None
    places = np.column_stack([table[key].to_numpy() for key in keys])
    distinct, numbers = np.unique(places, axis=0, return_inverse=True)
    title = f"the first {MOST_PANELS} of {len(distinct):,}" if len(distinct) > MOST_PANELS else None
    return table.filter(numbers < MOST_PANELS), title


def _unwrapped(operand: Operand | None) -> Operand | None:
    """Without its label, and without parentheses that choose nothing."""
    match operand:
        case syntax.Labelled(inner) | syntax.Selection(inner, None, None, None):
            return _unwrapped(inner)
    return operand
