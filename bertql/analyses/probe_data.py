"""What a probe learns from and is tested on: the two parts, and a label for each of their tokens."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.analyses.holdout import held_out, holdout_share
from bertql.common.errors import BertqlError, suggest
from bertql.common.text import listed
from bertql.engine.neighbours import NONE, Neighbours, bind_tokens
from bertql.engine.scope import Scope
from bertql.engine.sets import BLOCK_ROWS, StoredSet
from bertql.kernels.sampling import scramble, word_keys
from bertql.language.syntax import Command

FEWEST_DOCUMENTS = 10  # with fewer, contexts are held out instead
FEWEST_TRAINING_TOKENS = 20
VALIDATION_SHARE = 0.1
VALIDATION_TOKENS = 8000
MAX_CLASSES = 250_000
MOST_REPEATED = 0.5  # of a TEST set's contexts
_DESCRIBING_TOKENS = 8
_MORE = "Loosen the filter, or INGEST more text with a larger KEEP."


@dataclass(frozen=True)
class Labels:
    """Classes are numbered from the commonest in training. A token has NONE if it has no label, or an unseen one."""

    train: np.ndarray
    test: np.ndarray
    values: np.ndarray  # each class's place in ProbeData.values
    n_test: int  # with the unseen labels

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray) -> Labels:
        counts = np.bincount(train[train != NONE], minlength=max(train.max(), test.max()) + 1)
        values = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        classes = np.full(len(counts) + 1, NONE, np.int32)  # the last entry is NONE's own
        classes[values] = np.arange(len(values))
        return cls(classes[train], classes[test], values, int((test != NONE).sum()))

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

    def __init__(self, command: Command, scope: Scope) -> None:
        self.command, self.seed, clauses = command, scope.seed, command.clauses
        if ("offset" in clauses) == ("for_label" in clauses):
            hint = "Write OFFSET -2..2 for the neighbouring tokens, or FOR upos for a column."
            raise BertqlError("PROBE needs either OFFSET or FOR", hint, command.span)
        self.notes: tuple[str, ...] = ()
        self._training = Neighbours(bind_tokens(command.operands[0], scope))
        if "test" in clauses:
            self._testing = Neighbours(bind_tokens(clauses["test"].arguments[0], scope))
            self.train, self.test = self._training.centres, self._testing.centres
            self._require_separate()
        else:
            self._testing = self._training
            self.train, self.test = self._hold_out(self._training.centres)
        self.column = command.value("for_label", "word").lower()
        self.values, self._codes = self._encode_column()
        self.offsets = self._training.offsets(clauses["offset"]) if "offset" in clauses else [0]
        if any(self.offsets):
            self._testing.require_whole_contexts(clauses["offset"])
        for offset in self.offsets:
            self._require_learnable(offset)

    def labels(self, offset: int) -> Labels:
        sides = zip((self._training, self._testing), (self.train, self.test), self._codes, strict=True)
        return Labels.of(*(np.append(codes, NONE)[table.at(offset, part)] for table, part, codes in sides))

    def control_labels(self) -> Labels:
        """Hewitt and Liang's control task: each word type has one label, drawn by the training labels' frequency."""
        real = self.labels(0)
        pool = np.sort(real.train[real.train != NONE])

        def drawn(part: StoredSet) -> np.ndarray:
            words = part.rows["word"].combine_chunks().dictionary_encode()
            keys = scramble(word_keys(words.dictionary.to_pylist()), self.seed, "control")
            labelled = part.rows[self.column].is_valid().to_numpy()
            return np.where(labelled, pool[keys % np.uint64(len(pool))][words.indices.to_numpy()], NONE)

        return Labels.of(drawn(self.train), drawn(self.test))

    @cached_property
    def validation(self) -> np.ndarray:
        """Which training tokens the default solver stops on. They are held out the way the test tokens are."""
        share = min(VALIDATION_SHARE, VALIDATION_TOKENS / len(self.train))
        held = _held_groups(self.train, share, self.seed, "validation")
        return held & (np.cumsum(held) <= 1.25 * share * len(held))  # one long document must not take the data

    @cached_property
    def descriptions(self) -> np.ndarray | None:
        """For each word, the mean of a few of its vectors in the training contexts, at the lowest stored layer."""
        if "for_label" in self.command.clauses:
            return None
        table, codes = self._training.table, self._codes[0]
        contexts, own = (part.rows["context_id"].to_numpy() for part in (table, self.train))
        ids, held = np.flatnonzero(np.isin(contexts, own)), np.isin(contexts, own[self.validation])
        ids = ids[np.lexsort((scramble(ids), held[ids], codes[ids]))]
        ranks = np.arange(len(ids)) - np.searchsorted(codes[ids], codes[ids])
        ids = np.sort(ids[ranks < np.where(held[ids], 1, _DESCRIBING_TOKENS)])  # validation only as a last resort
        sums = np.zeros((len(self.values), table.model.width), np.float32)
        for part in np.array_split(ids, len(ids) // BLOCK_ROWS + 1):
            np.add.at(sums, codes[part], table.read(min(table.layers), part))
        counts = np.bincount(codes[ids], minlength=len(sums))
        return np.divide(sums, np.maximum(counts, 1)[:, None], out=sums)

    def _hold_out(self, tokens: StoredSet) -> tuple[StoredSet, StoredSet]:
        held = _held_groups(tokens, holdout_share(self.command, 0.25), self.seed, "holdout")
        if not held.any():
            message = f"too little data: {tokens.label} has one context, and a probe needs another to test on"
            raise BertqlError(message, _MORE, tokens.span)
        return tokens.subset(np.flatnonzero(~held)), tokens.subset(np.flatnonzero(held))

    def _require_separate(self) -> None:
        train, test, span = self.train, self.test, self.command.clauses["test"].span
        if "holdout" in self.command.clauses:
            raise BertqlError("HOLDOUT and TEST both say what to test on", "Keep one.", span)
        for option in ("split", "case"):
            if train.home.options[option] != test.home.options[option]:
                message = f"{train.home.name} and {test.home.name} were built with different {option.upper()} options"
                raise BertqlError(message, "Build them alike, so that their tokens mean the same.", span)
        taught, asked = (np.unique(part.rows["context_id"].to_numpy()) for part in (train, test))
        hint = "Use HOLDOUT, or filter the two sets apart by doc."
        if train.table_name == test.table_name and np.isin(asked, taught).any():
            raise BertqlError("the TEST set shares contexts with the training set", hint, span)
        # Any two corpora share a few short sentences. Two builds of one corpus share most.
        known = train.context_texts(pa.chunked_array([taught]))
        repeated = pc.sum(pc.is_in(test.context_texts(pa.chunked_array([asked])), known)).as_py()
        overlap = f"the text of {repeated:,} of the TEST set's {len(asked):,} contexts is also in the training set"
        if repeated > MOST_REPEATED * len(asked):
            raise BertqlError(overlap, hint, span)
        self.notes = (overlap,) if repeated else ()

    def _encode_column(self) -> tuple[pa.Array, list[np.ndarray]]:
        """The column's values, and each stored token's place among them, for the two collections."""
        columns = []
        for table in (self._training.table, self._testing.table):
            if self.column not in (names := table.rows.column_names):
                hint = suggest(self.column, names, f"Its columns are {listed(names)}. CoNLL-U files bring more.")
                span = self.command.clauses["for_label"].span
                raise BertqlError(f"{table.home.name}.tokens has no column {self.column}", hint, span)
            columns.append(table.rows[self.column])
        values = pa.chunked_array([chunk for column in columns for chunk in column.chunks]).drop_null().unique()
        values = values.sort()  # so that classes of equal count have a defined order
        return values, [pc.index_in(column, values).fill_null(NONE).to_numpy() for column in columns]

    def _require_learnable(self, offset: int) -> None:
        labels = self.labels(offset)
        clause = self.command.clauses.get("offset") or self.command.clauses["for_label"]
        what = f"a neighbour at offset {offset}" if clause.name == "offset" else f"a value in {self.column}"
        if labels.n_train < FEWEST_TRAINING_TOKENS or not labels.n_test:
            message = f"too little data: {labels.n_train} training and {labels.n_test} test tokens have {what}"
            hint = f"A probe needs {FEWEST_TRAINING_TOKENS} to train on, and some to test on. {_MORE}"
            raise BertqlError(message, hint, clause.span)
        if len(labels.values) == 1:
            message = f"{self.column} has one value, {self.values[labels.values[0]].as_py()!r}, in the training part"
            raise BertqlError(message, "A classifier needs two. Choose another column, or other tokens.", clause.span)
        if len(labels.values) > MAX_CLASSES:
            message = f"{self.column} has {len(labels.values):,} values, and the limit is {MAX_CLASSES:,}"
            raise BertqlError(message, "Probe word pieces, or a SAMPLE of the tokens.", clause.span)
        if not labels.seen:
            hint = "Choose a column whose values recur from one document to the next."
            raise BertqlError(f"no test token's {self.column} occurs in the training part", hint, clause.span)


def _held_groups(tokens: StoredSet, share: float, seed: int, purpose: str) -> np.ndarray:
    """Which tokens are held out, as whole documents or else whole contexts."""
    groups = tokens.rows["doc"].to_numpy()
    if len(distinct := np.unique(groups)) < FEWEST_DOCUMENTS:
        distinct = np.unique(groups := tokens.rows["context_id"].to_numpy())
    return np.isin(groups, distinct[held_out(scramble(distinct, seed, purpose), share)])
