"""The check that two collections were cut alike, so that equal context_ids come from one line or row."""

import numpy as np

from bertql.common.errors import BertqlError
from bertql.engine.stored import StoredSet

_HINT = "Build both collections from line-parallel files with CONTEXT LINES."


def require_parallel(source: StoredSet, target: StoredSet) -> None:
    if source.table_name == target.table_name:
        raise BertqlError(
            f"both sets are the same {source.kind.name}", "Name two line-parallel collections.", source.span
        )
    for members in (source, target):
        unit, size = members.collection.options["context_unit"], members.collection.options["context_size"]
        if unit != "lines" and size > 1:
            message = f"a context of {members.collection.name} is {size} {unit}, so they need not be parallel"
            raise BertqlError(message, _HINT, members.span)
    sizes = [members.collection.options["context_size"] for members in (source, target)]
    if sizes[0] != sizes[1]:
        raise BertqlError(f"contexts of {sizes[0]} and {sizes[1]} lines are not parallel", _HINT, source.span)
    lengths = [_length(members) for members in (source, target)]
    if all(lengths) and lengths[0] != lengths[1]:
        names = f"{source.collection.name} and {target.collection.name}"
        hint = "Find where a line is missing or added, mend that file, and build it again with REPLACE."
        raise BertqlError(f"{names} are not parallel: they have {lengths[0]} and {lengths[1]} lines", hint, source.span)


def _length(members: StoredSet) -> int | None:
    """How many contexts the source had, unless the build left some out."""
    collection = members.collection
    if collection.options["limit"] or "where" in collection.origin or collection.verb != "ingest":
        return None
    return int(members.contexts.ids[-1]) + 1


def shared_contexts(source: StoredSet, target: StoredSet) -> tuple[np.ndarray, np.ndarray]:
    """For two sets with a row to a context: where each context_id that both have stands in each."""
    require_parallel(source, target)
    left, right = (members.rows["context_id"].to_numpy() for members in (source, target))
    _, in_source, in_target = np.intersect1d(left, right, assume_unique=True, return_indices=True)
    if not len(in_source):
        hint = "Loosen the filters, or build both with the same KEEP, which then keeps the same lines."
        raise BertqlError(f"{source.label} and {target.label} share no context_id", hint, target.span)
    return in_source, in_target
