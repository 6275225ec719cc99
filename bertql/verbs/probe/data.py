"""A probe's labels and its folds, of which HOLDOUT and TEST make one."""

from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.engine.adjacent import NONE, AdjacentTokens
from bertql.engine.kinds import CONTEXTS
from bertql.engine.labels import label_name, labels_of
from bertql.engine.operands import bind_tokens
from bertql.engine.scope import Scope
from bertql.verbs.probe.fold import Fold
from bertql.verbs.probe.splits import MORE_DATA, groups_of, other_set, readable, require_one_split, splits

if TYPE_CHECKING:
    from bertql.verbs.probe import Probe

FEWEST_TRAINING_TOKENS = 20
MAX_CLASSES = 250_000
_BIN = "Bin it with SQL, as in FOR (rating > 4), or compare it with the cosines of pairs by CORRELATE."

# What a probe gives beside its last scores and hits. Either extra costs time, so it is computed only when asked for.
type Wanted = Literal["summary", "epochs", "predictions"]


class ProbeData:
    """Every check that needs no vector is made here, before any training. `test` has the test rows of all folds."""

    def __init__(self, query: Probe, scope: Scope) -> None:
        self.query, self.seed = query, scope.seed
        clause = query.offset or query.for_label
        if clause is None or (query.offset and query.for_label):
            hint = "Write OFFSET -2..2 for the neighbouring tokens, or FOR upos for a column."
            raise BertqlError("PROBE needs either OFFSET or FOR", hint, query.span)
        require_one_split(query)
        self.name, self._span = label_name(query.for_label) if query.for_label else "word", clause.span
        self.members = readable(bind_tokens(query.members, scope, *[CONTEXTS] * bool(query.for_label)))
        self.notes: tuple[str, ...]
        self.test, self.notes = other_set(self.members, query.test, scope) if query.test else (self.members, ())
        sets = [self.members, self.test][: 2 if query.test else 1]
        self._adjacent = [AdjacentTokens(part) for part in sets if query.offset]
        self.values, codes = _encoded(
            [labels_of(part, query.for_label, scope) for part in sets]
            if query.for_label
            else [adjacent.table.rows["word"] for adjacent in self._adjacent]
        )
        if query.test:
            self.folds = [Fold(self.members, self.test, self.values, codes, self._adjacent, None, self.seed)]
        else:
            self.folds = self._split(codes[0])
            self.test = self.members if query.folds else self.folds[0].test
        self.offsets = self._adjacent[0].offsets(query.offset) if query.offset else [0]
        if query.offset and any(self.offsets):
            self._adjacent[-1].require_whole_contexts(query.offset)
        for offset in self.offsets:
            self._require_learnable(offset)
        if _has_fractions(self.values):
            classes = f"each of its {len(self.values):,} values is a class, so a near miss is a miss"
            self.notes += (f"{self.name} holds decimals, and {classes}. {_BIN}",)

    def _split(self, codes: np.ndarray) -> list[Fold]:
        members, query = self.members, self.query
        if query.for_label and (query.folds or query.held_by) and (codes != NONE).any():
            # Or else a fold might get only rows without a label.
            members, codes = members.subset(np.flatnonzero(codes != NONE)), codes[codes != NONE]
        groups, folds = groups_of(members, query.held_by), []
        labels = codes if query.for_label else np.zeros(len(members), np.int8)
        for train, test in splits(members, groups, labels, query, self.seed):
            parts = members.subset(train), members.subset(test)
            own = (codes[train], codes[test]) if query.for_label else (codes, codes)
            named = groups[train] if query.held_by else None
            folds.append(Fold(*parts, self.values, own, self._adjacent * 2, named, self.seed))
        return folds

    def _require_learnable(self, offset: int) -> None:
        kind, is_any_seen = self.members.kind.name, False
        what = f"a neighbour at offset {offset}" if self._adjacent else f"a value in {self.name}"
        where = " of a fold" * (len(self.folds) > 1)
        for labels in (fold.labels(offset) for fold in self.folds):
            if labels.n_train < FEWEST_TRAINING_TOKENS or not labels.n_test:
                sizes = f"{labels.n_train} training and {labels.n_test} test {kind}{where}"
                hint = f"A probe needs {FEWEST_TRAINING_TOKENS} to train on, and some to test on. {MORE_DATA}"
                raise BertqlError(f"too little data: {sizes} have {what}", hint, self._span)
            if len(labels.values) == 1:
                only = self.values[labels.values[0]].as_py()
                message = f"{self.name} has one value, {only!r}, in the training part{where}"
                raise BertqlError(
                    message, "A classifier needs two. Choose another column, or other tokens.", self._span
                )
            if len(labels.values) > MAX_CLASSES:
                message = f"{self.name} has {len(labels.values):,} values, and the limit is {MAX_CLASSES:,}"
                raise BertqlError(message, "Probe word pieces, or a SAMPLE of the tokens.", self._span)
            is_any_seen |= bool(labels.seen)
        if not is_any_seen:
            group = f"value of {self.query.held_by.value}" if self.query.held_by else "document"
            hint = f"Choose a column whose values recur from one {group} to the next."
            message = f"no test {kind[:-1]}'s {self.name} occurs in the training part"
            raise BertqlError(message, _BIN if _has_fractions(self.values) else hint, self._span)


def _encoded(columns: list[pa.ChunkedArray]) -> tuple[pa.Array, list[np.ndarray]]:
    """The distinct labels, and each row's place among them."""
    if columns[0].type != columns[-1].type:
        columns = [column.cast(pa.string()) for column in columns]
    values = pa.chunked_array([chunk for column in columns for chunk in column.chunks]).drop_null().unique()
    values = values.sort() if len(values) else values  # so that classes of equal count have a defined order
    return values, [pc.index_in(column, values).fill_null(NONE).to_numpy() for column in columns]


def _has_fractions(values: pa.Array) -> bool:
    is_real = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    return is_real and bool((np.modf(values.cast(pa.float64()).to_numpy())[0] ** 2 > 0).any())
