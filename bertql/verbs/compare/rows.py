"""Which rows of two sets COMPARE sets beside each other: the groups of BY, and the rows that are the same in both."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.common.text import counted
from bertql.engine.kinds import CONTEXTS, WORDS
from bertql.engine.labels import labels_of
from bertql.engine.parallel import shared_contexts
from bertql.engine.scope import Scope
from bertql.engine.sets import BLOCK_ROWS, GivenSet, VectorSet
from bertql.engine.stored import StoredSet
from bertql.language.syntax import Clause, SqlText

_UNPAIRED = "apd and prt compare sets of different rows."
# The pieces of one character have the same offsets.
_PLACED = """(SELECT *, row_number() OVER (PARTITION BY context_id, char_start, char_end ORDER BY place) AS nth
              FROM {0}) AS {0}"""
_SAME_PLACES = f"""SELECT a.place, b.place FROM {_PLACED.format("a")} JOIN {_PLACED.format("b")}
                   USING (context_id, char_start, char_end, nth) ORDER BY 1"""


@dataclass(frozen=True)
class Groups:
    """The values that both sets have, ascending, and each row's place among them, or -1. Without BY, one group."""

    values: pa.Array | None
    of_a: np.ndarray
    of_b: np.ndarray
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, a: VectorSet, b: VectorSet, by: Clause[str] | None, scope: Scope) -> Self:
        if by is None:
            return cls(None, np.zeros(len(a), np.int64), np.zeros(len(b), np.int64))
        left, right = _labels(a, b, by, scope)
        in_a, in_b = (labels.drop_null().unique() for labels in (left, right))
        values = in_a.filter(pc.is_in(in_a, in_b)).sort()
        if not len(values):
            hint = "BY names what both sets have, such as word. Tell the two apart with WHERE."
            raise BertqlError(f"the two sets have no value of {by.value} in common", hint, by.span)
        notes = []
        if others := len(in_a) + len(in_b) - 2 * len(values):
            alone = f"{len(in_a) - len(values):,} in the first and {len(in_b) - len(values):,} in the second"
            notes.append(f"BY {by.value} leaves out {counted(others, 'group')} that only one set has: {alone}")
        if unlabelled := left.null_count + right.null_count:
            notes.append(f"BY {by.value} leaves out {counted(unlabelled, 'row')} where it is NULL")
        of_a, of_b = (pc.index_in(labels, values).fill_null(-1).to_numpy() for labels in (left, right))
        return cls(values, of_a, of_b, tuple(notes))

    def __len__(self) -> int:
        return 1 if self.values is None else len(self.values)

    def only_self_pairs(self, twins: np.ndarray) -> np.ndarray:
        """Whether each group is one and the same row on both sides."""
        shared = np.flatnonzero(twins >= 0)
        in_a, in_b, in_both = (
            np.bincount(groups[groups >= 0], minlength=len(self))
            for groups in (self.of_a, self.of_b, self.of_a[shared])
        )
        return in_a * in_b == in_both

    def without(self, dropped: np.ndarray, note: str) -> Self:
        assert self.values is not None
        numbers = np.append(np.where(dropped, -1, np.cumsum(~dropped) - 1), -1)
        return type(self)(self.values.filter(~dropped), numbers[self.of_a], numbers[self.of_b], (*self.notes, note))

    def split(self, groups: np.ndarray) -> list[np.ndarray]:
        """For each group, the places in `groups` that name it, ascending."""
        order = np.argsort(groups, kind="stable")
        return np.split(order, np.searchsorted(groups[order], np.arange(len(self))))[1:]


@dataclass(frozen=True)
class Pairing:
    """Where each row that both sets have stands in each, in the order of the first."""

    in_a: np.ndarray
    in_b: np.ndarray
    by: str
    notes: tuple[str, ...] = ()


def twins_of(a: VectorSet, b: VectorSet) -> np.ndarray:
    """For each row of the first set, where that very row stands in the second, or -1."""
    if isinstance(a, StoredSet) and isinstance(b, StoredSet) and a.table_name == b.table_name:
        return b.positions_of(a.all_ids)
    is_one_array = isinstance(a, GivenSet) and isinstance(b, GivenSet) and np.array_equal(a.matrix, b.matrix)
    return np.arange(len(a)) if is_one_array and len(a) > 1 else np.full(len(a), -1)


def pair_rows(a: VectorSet, b: VectorSet, scope: Scope) -> Pairing:
    if isinstance(a, GivenSet) or isinstance(b, GivenSet):
        if len(a) != len(b):
            message = f"an array pairs row by row, and {a.label} has {len(a):,} while {b.label} has {len(b):,}"
            raise BertqlError(message, f"Pass a row for each, in the order of VECTORS. {_UNPAIRED}", b.span)
        return Pairing(np.arange(len(a)), np.arange(len(b)), "row number")
    if not (isinstance(a, StoredSet) and isinstance(b, StoredSet)):
        single = b if isinstance(a, StoredSet) else a
        hint = "Name two sets, such as en@base and en@tuned, or use apd or prt."
        raise BertqlError(f"{single.label} is one vector, and so has no rows to pair", hint, single.span)
    if a.kind is not b.kind:
        hint = f"Name two sets of {a.kind.name}, or two of {b.kind.name}. {_UNPAIRED}"
        raise BertqlError(f"{a.kind.name} cannot be paired with {b.kind.name}", hint, b.span)
    pairing = _by_word(a, b) if a.kind is WORDS else _by_context(a, b) if a.kind is CONTEXTS else _by_place(a, b, scope)
    if not len(pairing.in_a):
        hint = f"Build both from the same text, with the same SPLIT and KEEP, and filter them alike. {_UNPAIRED}"
        raise BertqlError(f"no row of {a.label} pairs with one of {b.label} by {pairing.by}", hint, b.span)
    return pairing


def _labels(a: VectorSet, b: VectorSet, by: Clause[str], scope: Scope) -> list[pa.ChunkedArray]:
    """Of one type."""
    columns = []
    for members in (a, b):
        if not isinstance(members, StoredSet):
            hint = "Name a stored set, such as en or en.tokens, or leave BY out."
            raise BertqlError(f"{members.label} has no columns to group by", hint, members.span)
        columns.append(labels_of(members, Clause[str | SqlText](by.name, by.value, span=by.span), scope))
    try:
        tables = [pa.table({"label": column}) for column in columns]
        both = pa.concat_tables(tables, promote_options="permissive")["label"]
    except pa.ArrowException:
        both = pa.chunked_array(
            [chunk for column in columns for chunk in column.cast(pa.large_string()).chunks], pa.large_string()
        )
    return [both[: len(a)], both[len(a) :]]


def _by_word(a: StoredSet, b: StoredSet) -> Pairing:
    in_b = b.find(a.rows["word"])
    return Pairing(np.flatnonzero(in_b >= 0), in_b[in_b >= 0], "word")


def _by_context(a: StoredSet, b: StoredSet) -> Pairing:
    left, right = (members.rows["context_id"].to_numpy() for members in (a, b))
    shared, in_a, in_b = np.intersect1d(left, right, assume_unique=True, return_indices=True)
    if _first_difference(a, b, shared) is None:
        return Pairing(in_a, in_b, "context_id")
    note = f"{a.label} and {b.label} are different texts, so their contexts pair as translations, by context_id"
    return Pairing(*shared_contexts(a, b), "context_id", (note,))


def _by_place(a: StoredSet, b: StoredSet, scope: Scope) -> Pairing:
    """By offsets and not by position, which two ways of splitting count differently."""
    shared = np.intersect1d(a.rows["context_id"].to_numpy(), b.rows["context_id"].to_numpy())
    if difference := _first_difference(a, b, shared):
        hint = f"Build both from the same source, with the same CONTEXT. {_UNPAIRED}"
        raise BertqlError(f"tokens pair by their place in one text, but {difference}", hint, b.span)
    left, right = (
        members.rows.select(["context_id", "char_start", "char_end"]).append_column("place", [np.arange(len(members))])
        for members in (a, b)
    )
    in_a, in_b = (column.to_numpy() for column in scope.session.sql.table(_SAME_PLACES, a=left, b=right).columns)
    return Pairing(in_a, in_b, "place in the text")


def _first_difference(a: StoredSet, b: StoredSet, context_ids: np.ndarray) -> str | None:
    if a.collection.tables["contexts"] == b.collection.tables["contexts"]:
        return None
    for start in range(0, len(context_ids), BLOCK_ROWS):
        ids = context_ids[start : start + BLOCK_ROWS]
        left, right = (
            contexts.table.take(["text"], np.searchsorted(contexts.ids, ids))["text"]
            for contexts in (a.contexts, b.contexts)
        )
        if (row := pc.index(pc.equal(left, right), False).as_py()) >= 0:
            one, other = (f'"{text[:40]}{"…" * (len(text) > 40)}"' for text in (left[row].as_py(), right[row].as_py()))
            return f"context {ids[row]} is {one} in {a.label} and {other} in {b.label}"
    return None
