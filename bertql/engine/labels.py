"""The FOR clause: a label for each row of a set, from a column or from SQL."""

from collections.abc import Container

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.engine.bound_sql import BoundSql
from bertql.engine.operands import rows_for_sql
from bertql.engine.scope import Scope
from bertql.engine.stored import StoredSet
from bertql.language.syntax import Clause, SqlText
from bertql.render.schema import SWEEP_AXES


def labels_of(members: StoredSet, clause: Clause[str | SqlText], scope: Scope) -> pa.ChunkedArray:
    if isinstance(sql := clause.value, str):
        labels = members.column(sql, clause.span)
    else:
        query = f"SELECT {members.kind.name}.id, ({{sql}}) FROM {{rows}} AS {members.kind.name} ORDER BY 1"
        ids, labels = BoundSql(sql, scope).over(rows_for_sql(members, sql), query).columns
        if not np.array_equal(ids.to_numpy(), members.all_ids):
            raise BertqlError("FOR needs one value for each row", "Leave unnest() out.", clause.span)
    if pa.types.is_nested(labels.type):
        raise BertqlError(
            f"{label_name(clause)} holds lists or records", "Pick one value with SQL, as in FOR (tags[1]).", clause.span
        )
    if pa.types.is_interval(labels.type):
        raise BertqlError(
            f"{label_name(clause)} holds lengths of time", "Make a number of it with epoch(…).", clause.span
        )
    return labels.cast(labels.type.value_type) if pa.types.is_dictionary(labels.type) else labels


def label_name(clause: Clause[str | SqlText]) -> str:
    return clause.value.lower() if isinstance(clause.value, str) else f"({' '.join(clause.value.text.split())})"


def result_name(name: str, taken: Container[str]) -> str:
    """What a result calls a user's column, beside its own."""
    return f"source_{name}" if name.lower() in taken or name.lower() in SWEEP_AXES else name
