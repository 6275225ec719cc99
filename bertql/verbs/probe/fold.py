"""What one classifier learns from and is tested on: the two parts, and a label for each of their tokens."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from bertql.engine.adjacent import NONE, AdjacentTokens
from bertql.engine.holdout import documents_of, held_groups
from bertql.engine.sets import BLOCK_ROWS
from bertql.engine.stored import StoredSet
from bertql.kernels.sampling import seeded_hash, word_keys

VALIDATION_SHARE = 0.1
VALIDATION_TOKENS = 8000
_DESCRIBING_TOKENS = 8


@dataclass(frozen=True)
class Labels:
    """Classes are numbered from the commonest in training. A token has NONE if it has no label, or an unseen one."""

    train: np.ndarray
    test: np.ndarray
    values: np.ndarray  # each class's place in Fold.values
    asked: np.ndarray  # each test token's place in Fold.values, seen in training or not

    @classmethod
    def of(cls, train: np.ndarray, test: np.ndarray) -> Labels:
        counts = np.bincount(train[train != NONE], minlength=max(train.max(initial=0), test.max()) + 1)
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


@dataclass(frozen=True, eq=False)
class Fold:
    """`codes` are places in `values`: with FOR for each row of each part, and with OFFSET for each row of its table."""

    train: StoredSet
    test: StoredSet
    values: pa.Array
    codes: Sequence[np.ndarray]
    adjacent: Sequence[AdjacentTokens]  # for each part, with OFFSET
    groups: np.ndarray | None  # of the training rows, with BY
    seed: int

    def labels(self, offset: int) -> Labels:
        if not self.adjacent:
            return Labels.of(*self.codes)
        sides = zip(self.adjacent, (self.train, self.test), self.codes, strict=True)
        return Labels.of(
            *(np.append(codes, np.int32(NONE))[adjacent.at(offset, part)] for adjacent, part, codes in sides)
        )

    @cached_property
    def label_digest(self) -> str:
        """SQL may give other labels the next time, so saved scores go by the labels themselves."""
        if self.adjacent:
            return ""
        values = repr((self.values.type, self.values.to_pylist())).encode()
        return hashlib.sha256(values + np.concatenate(self.codes).tobytes()).hexdigest()

    def control_labels(self) -> Labels:
        """Hewitt and Liang's control task: each word type has one label, drawn by the training labels' frequency."""
        real = self.labels(0)
        pool = np.sort(real.train[real.train != NONE])

        def drawn(part: StoredSet, codes: np.ndarray) -> np.ndarray:
            words = part.rows["word"].combine_chunks().dictionary_encode()
            keys = seeded_hash(word_keys(words.dictionary.to_pylist()), self.seed, "control")
            return np.where(codes != NONE, pool[keys % np.uint64(len(pool))][words.indices.to_numpy()], NONE)

        return Labels.of(drawn(self.train, self.codes[0]), drawn(self.test, self.codes[1]))

    @cached_property
    def validation(self) -> np.ndarray:
        """Which training tokens the default solver stops on. They are held out the way the test tokens are."""
        share = min(VALIDATION_SHARE, VALIDATION_TOKENS / len(self.train))
        groups = documents_of(self.train) if self.groups is None else self.groups
        held = held_groups(groups, share, self.seed, "validation")
        most = 1.25 * share * len(held)  # one long document must not take the data
        if self.groups is not None and held.sum() <= min(len(held) / 4, VALIDATION_TOKENS):
            most = len(held)  # but part of a group would have its matched rows in training
        held &= np.cumsum(held) <= most
        contexts = self.train.rows["context_id"].to_numpy()
        kinds = self.train.contexts.first_with_equal_text(contexts) if self.adjacent else self.codes[0]
        if len(np.unique(kinds[held & (kinds != NONE)])) > 1:
            return held
        # One text, or documents of one label, would teach the solver to give one answer. So take some of every kind.
        strata = self.train.first_copies() if self.adjacent else kinds
        order = np.lexsort((self.train.shuffle_keys(self.seed, "validation"), strata))
        return np.isin(np.arange(len(held)), order[:: round(1 / share)])

    @cached_property
    def descriptions(self) -> np.ndarray | None:
        """For each word, the mean of a few of its vectors in the training contexts, at the lowest stored layer."""
        if not self.adjacent:
            return None
        table, codes = self.adjacent[0].table, self.codes[0]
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
