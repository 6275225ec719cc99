"""HOLDOUT, FOLDS, BY and TEST: which rows a probe is trained on, and which it is tested on."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.engine.adjacent import AdjacentTokens
from bertql.engine.holdout import dealt_groups, documents_of, held_groups, holdout_share
from bertql.engine.kinds import CONTEXTS, TOKENS
from bertql.engine.operands import bind_stored, bind_tokens
from bertql.engine.scope import Scope
from bertql.engine.stored import StoredSet
from bertql.engine.units import numbered
from bertql.language.syntax import Clause, Operand

if TYPE_CHECKING:
    from bertql.verbs.probe import Probe

MAX_FOLDS = 100
MOST_REPEATED = 0.5  # of a TEST set's contexts
MORE_DATA = "Loosen the filter, or INGEST more text with a larger KEEP."


def require_one_split(query: Probe) -> None:
    clauses: list[Clause[Any] | None] = [query.holdout, query.folds, query.test]
    if len(given := [clause for clause in clauses if clause]) > 1:
        first, second = given[:2]
        message = f"{first.name.upper()} and {second.name.upper()} both say what to test on"
        raise BertqlError(message, "Keep one.", second.span)
    if query.held_by and not (query.holdout or query.folds):
        hint = "Write FOLDS 5 BY column or HOLDOUT 0.25 BY column. For a score of each value, group the PREDICTIONS."
        raise BertqlError("BY says what HOLDOUT or FOLDS keeps on one side", hint, query.held_by.span)
    if query.folds and not 2 <= query.folds.value <= MAX_FOLDS:
        raise BertqlError(f"FOLDS is a number from 2 to {MAX_FOLDS}", "Write, say, FOLDS 5.", query.folds.span)


def groups_of(members: StoredSet, by: Clause[str] | None) -> np.ndarray:
    """A number for each row. Rows of one number stay on one side."""
    if by is None:
        return documents_of(members)
    column = members.column(by.value, by.span)
    if pa.types.is_nested(column.type):
        raise BertqlError(f"{by.value} holds lists or records", "Name a column of plain values.", by.span)
    return np.zeros(len(members), np.int32) if pa.types.is_null(column.type) else numbered([column])[0]


def splits(
    members: StoredSet, groups: np.ndarray, labels: np.ndarray, query: Probe, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each classifier, the positions of its training rows and of its test rows."""
    _require_groups(members, len(np.unique(groups)), query)
    if query.folds:
        dealt = dealt_groups(groups, labels, query.folds.value, seed)
        parts = [dealt == fold for fold in range(query.folds.value)]
    else:
        parts = [held_groups(groups, holdout_share(query.holdout, 0.25), seed, "holdout")]
    copies = members.first_copies() if query.held_by else None  # a repeated text may have several of BY's values
    for held in parts:
        is_asked = held if copies is None else np.isin(copies, copies[held])
        yield np.flatnonzero(~is_asked), np.flatnonzero(held)


def _require_groups(members: StoredSet, count: int, query: Probe) -> None:
    by, folds = query.held_by, query.folds
    if count == 1 and by:
        message = f"{by.value} has one value, and a probe needs a different one to test on"
        raise BertqlError(message, "Name another column after BY.", by.span)
    if count == 1:
        message = f"too little data: {members.label} has one context, and a probe needs a different one to test on"
        raise BertqlError(message, MORE_DATA, members.span)
    if folds and count < folds.value:
        what = f"values of {by.value}" if by else "documents or contexts"
        message = f"there are only {count} {what} to share among {folds.value} folds"
        raise BertqlError(message, f"Write FOLDS {count} or fewer.", folds.span)


def other_set(train: StoredSet, clause: Clause[Operand], scope: Scope) -> tuple[StoredSet, tuple[str, ...]]:
    """TEST's set without the contexts whose text is also in the training set, and a note on those."""
    test = (
        readable(bind_tokens(clause.value, scope))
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
        return test, ()
    is_new = ~np.isin(test.rows["context_id"].to_numpy(), repeated)
    return test.subset(np.flatnonzero(is_new)), (f"{overlap}, so they are not tested on",)


def readable(members: StoredSet) -> StoredSet:
    """Without the unknown piece."""
    return AdjacentTokens(members).centres if members.kind is TOKENS else members
