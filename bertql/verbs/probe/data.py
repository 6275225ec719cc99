"""What a probe learns from and is tested on: the two parts, and a label for each of their tokens."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.engine.adjacent import NONE, AdjacentTokens
from bertql.engine.holdout import held_documents, holdout_share
from bertql.engine.kinds import CONTEXTS, TOKENS
from bertql.engine.labels import label_name, labels_of
from bertql.engine.operands import bind_stored, bind_tokens
from bertql.engine.scope import Scope
from bertql.engine.sets import BLOCK_ROWS
from bertql.engine.stored import StoredSet
from bertql.kernels.sampling import seeded_hash, word_keys
from bertql.language.syntax import Clause, Operand

if TYPE_CHECKING:
    from bertql.verbs.probe import Probe

FEWEST_TRAINING_TOKENS = 20
VALIDATION_SHARE = 0.1
VALIDATION_TOKENS = 8000
MAX_CLASSES = 250_000
MOST_REPEATED = 0.5  # of a TEST set's contexts
_DESCRIBING_TOKENS = 8
_MORE = "Loosen the filter, or INGEST more text with a larger KEEP."

# What a probe gives beside its last scores and hits. Either extra costs time, so it is computed only when asked for.
type Wanted = Literal["summary", "epochs", "predictions"]


@dataclass(frozen=True)
class Labels:
    """Classes are numbered from the commonest in training. A token has NONE if it has no label, or an unseen one."""

    train: np.ndarray
    test: np.ndarray
    values: np.ndarray  # each class's place in ProbeData.values
    asked: np.ndarray  # each test token's place in ProbeData.values, seen in training or not

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray) -> Labels:
        counts = np.bincount(train[train != NONE], minlength=max(train.max(), test.max()) + 1)
        values = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        classes = np.full(len(counts) + 1, NONE, np.int32)  # the last entry is NONE's own
        classes[values] = np.arange(len(values))
        return cls(classes[train], classes[test], values, test)

    @property
    def tested(self) -> np.ndarray:
        """The positions of the test tokens that have a label."""
        return np.flatnonzero(self.asked != NONE)

    @property
    def n_test(self) -> int:
        return len(self.tested)

    @property
    def n_train(self) -> int:
        return int((self.train != NONE).sum())

    @property
    def seen(self) -> float:
        return int((self.test != NONE).sum()) / self.n_test

    @property
    def majority(self) -> float:
        return int((self.test == 0).sum()) / self.n_test


class ProbeData:
    """Every check that needs no vector is made here, before any training."""

    def __init__(self, query: Probe, scope: Scope) -> None:
        self.query, self.seed = query, scope.seed
        clause = query.offset or query.for_label
        if clause is None or (query.offset and query.for_label):
            hint = "Write OFFSET -2..2 for the neighbouring tokens, or FOR upos for a column."
            raise BertqlError("PROBE needs either OFFSET or FOR", hint, query.span)
        self.notes: tuple[str, ...] = ()
        members = _readable(bind_tokens(query.members, scope, *[CONTEXTS] * bool(query.for_label)))
        self.train, self.test = (
            self._with_test_set(members, query.test, scope) if query.test else self._hold_out(members)
        )
        self.offsets, self.name, self._span = (
            [0],
            label_name(query.for_label) if query.for_label else "word",
            clause.span,
        )
        self._adjacent: list[AdjacentTokens] = []
        if query.offset:
            self._adjacent = [AdjacentTokens(members), AdjacentTokens(self.test)]
            self.offsets = self._adjacent[0].offsets(query.offset)
            if any(self.offsets):
                self._adjacent[1].require_whole_contexts(query.offset)
        self.values, self._codes = self._encode(
            [labels_of(part, query.for_label, scope) for part in (self.train, self.test)]
            if query.for_label
            else [adjacent.table.rows["word"] for adjacent in self._adjacent]
        )
        for offset in self.offsets:
            self._require_learnable(offset)

    def labels(self, offset: int) -> Labels:
        if not self._adjacent:
            return Labels.of(*self._codes)
        sides = zip(self._adjacent, (self.train, self.test), self._codes, strict=True)
        return Labels.of(
            *(np.append(codes, np.int32(NONE))[adjacent.at(offset, part)] for adjacent, part, codes in sides)
        )

    @cached_property
    def label_digest(self) -> str:
        """SQL may give other labels the next time, so saved scores go by the labels themselves."""
        if self._adjacent:
            return ""
        values = repr((self.values.type, self.values.to_pylist())).encode()
        return hashlib.sha256(values + np.concatenate(self._codes).tobytes()).hexdigest()

    def control_labels(self) -> Labels:
        """Hewitt and Liang's control task: each word type has one label, drawn by the training labels' frequency."""
        real = self.labels(0)
        pool = np.sort(real.train[real.train != NONE])

        def drawn(part: StoredSet, codes: np.ndarray) -> np.ndarray:
            words = part.rows["word"].combine_chunks().dictionary_encode()
            keys = seeded_hash(word_keys(words.dictionary.to_pylist()), self.seed, "control")
            return np.where(codes != NONE, pool[keys % np.uint64(len(pool))][words.indices.to_numpy()], NONE)

        return Labels.of(drawn(self.train, self._codes[0]), drawn(self.test, self._codes[1]))

    @cached_property
    def validation(self) -> np.ndarray:
        """Which training tokens the default solver stops on. They are held out the way the test tokens are."""
        share = min(VALIDATION_SHARE, VALIDATION_TOKENS / len(self.train))
        held = held_documents(self.train, share, self.seed, "validation")
        held &= np.cumsum(held) <= 1.25 * share * len(held)  # one long document must not take the data
        contexts = self.train.rows["context_id"].to_numpy()
        kinds = self.train.contexts.first_with_equal_text(contexts) if self._adjacent else self._codes[0]
        if len(np.unique(kinds[held & (kinds != NONE)])) > 1:
            return held
        # One text, or documents of one label, would teach the solver to give one answer. So take some of every kind.
        strata = self.train.first_copies() if self._adjacent else kinds
        order = np.lexsort((self.train.shuffle_keys(self.seed, "validation"), strata))
        return np.isin(np.arange(len(held)), order[:: round(1 / share)])

    @cached_property
    def descriptions(self) -> np.ndarray | None:
        """For each word, the mean of a few of its vectors in the training contexts, at the lowest stored layer."""
        if not self._adjacent:
            return None
        table, codes = self._adjacent[0].table, self._codes[0]
        contexts, own = (part.rows["context_id"].to_numpy() for part in (table, self.train))
        ids, held = np.flatnonzero(np.isin(contexts, own)), np.isin(contexts, own[self.validation])
        ids = ids[np.lexsort((seeded_hash(ids), held[ids], codes[ids]))]
        words = codes[ids]
        firsts = np.searchsorted(words, words)
        ranks = np.arange(len(ids)) - firsts
        ids = np.sort(ids[ranks < np.where(held[ids], 1, _DESCRIBING_TOKENS)])  # validation only as a last resort
        sums = np.zeros((len(self.values), table.width), np.float32)
        for part in np.array_split(ids, len(ids) // BLOCK_ROWS + 1):
            np.add.at(sums, codes[part], table.read(min(table.layers), part))
        counts = np.bincount(codes[ids], minlength=len(sums))
        return np.divide(sums, np.maximum(counts, 1)[:, None], out=sums)

    def _hold_out(self, members: StoredSet) -> tuple[StoredSet, StoredSet]:
        held = held_documents(members, holdout_share(self.query.holdout, 0.25), self.seed, "holdout")
        if not held.any():
            message = f"too little data: {members.label} has one context, and a probe needs a different one to test on"
            raise BertqlError(message, _MORE, members.span)
        return members.subset(np.flatnonzero(~held)), members.subset(np.flatnonzero(held))

    def _with_test_set(self, train: StoredSet, clause: Clause[Operand], scope: Scope) -> tuple[StoredSet, StoredSet]:
        """Without the test contexts whose text is also in the training set."""
        if self.query.holdout:
            raise BertqlError("HOLDOUT and TEST both say what to test on", "Keep one.", clause.span)
        test = (
            _readable(bind_tokens(clause.value, scope))
            if train.kind is TOKENS
            else bind_stored(clause.value, scope, CONTEXTS)
        )
        one, other = train.collection, test.collection
        clauses = {"split": "SPLIT", "case": "CASE"} if train.kind is TOKENS else {"context_pool": "POOL CONTEXTS"}
        for option, written in clauses.items():
            if one.options.get(option) != other.options.get(option):
                message = f"{one.name} and {other.name} were built with different {written} options"
                raise BertqlError(message, "Build them alike, so that their vectors mean the same.", clause.span)
        taught, asked = (np.unique(part.rows["context_id"].to_numpy()) for part in (train, test))
        hint = "Use HOLDOUT, or filter the two sets apart by doc."
        if train.table_name == test.table_name and np.isin(asked, taught).any():
            raise BertqlError("the TEST set shares contexts with the training set", hint, clause.span)
        # Any two corpora share a few short sentences. Two builds of one corpus share most.
        known = train.contexts.column("text", taught).chunk(0).dictionary
        repeated = asked[pc.is_in(test.contexts.column("text", asked).cast(known.type), known).to_numpy()]
        overlap = f"the text of {len(repeated):,} of the TEST set's {len(asked):,} contexts is also in the training set"
        if len(repeated) > MOST_REPEATED * len(asked):
            raise BertqlError(overlap, hint, clause.span)
        if not len(repeated):
            return train, test
        self.notes = (f"{overlap}, so they are not tested on",)
        return train, test.subset(np.flatnonzero(~np.isin(test.rows["context_id"].to_numpy(), repeated)))

    def _encode(self, columns: list[pa.ChunkedArray]) -> tuple[pa.Array, list[np.ndarray]]:
        """The distinct labels, and each row's place among them."""
        if columns[0].type != columns[1].type:
            columns = [column.cast(pa.string()) for column in columns]
        values = pa.chunked_array([chunk for column in columns for chunk in column.chunks]).drop_null().unique()
        values = values.sort() if len(values) else values  # so that classes of equal count have a defined order
        return values, [pc.index_in(column, values).fill_null(NONE).to_numpy() for column in columns]

    def _require_learnable(self, offset: int) -> None:
        labels, kind = self.labels(offset), self.train.kind.name
        what = f"a neighbour at offset {offset}" if self._adjacent else f"a value in {self.name}"
        if labels.n_train < FEWEST_TRAINING_TOKENS or not labels.n_test:
            message = f"too little data: {labels.n_train} training and {labels.n_test} test {kind} have {what}"
            hint = f"A probe needs {FEWEST_TRAINING_TOKENS} to train on, and some to test on. {_MORE}"
            raise BertqlError(message, hint, self._span)
        if len(labels.values) == 1:
            message = f"{self.name} has one value, {self.values[labels.values[0]].as_py()!r}, in the training part"
            raise BertqlError(message, "A classifier needs two. Choose another column, or other tokens.", self._span)
        if len(labels.values) > MAX_CLASSES:
            message = f"{self.name} has {len(labels.values):,} values, and the limit is {MAX_CLASSES:,}"
            raise BertqlError(message, "Probe word pieces, or a SAMPLE of the tokens.", self._span)
        if not labels.seen:
            hint = "Choose a column whose values recur from one document to the next."
            raise BertqlError(f"no test {kind[:-1]}'s {self.name} occurs in the training part", hint, self._span)


def _readable(members: StoredSet) -> StoredSet:
    """Without the unknown piece."""
    return AdjacentTokens(members).centres if members.kind is TOKENS else members
