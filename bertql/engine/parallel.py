"""The check that two collections were cut alike, so that equal context_ids come from one line or row."""

import numpy as np
import pyarrow as pa

from bertql.common.errors import BertqlError
from bertql.engine.stored import StoredSet

_ORIGIN = ("_source_row", "_source_rows", "_is_whole")
_CUT_ALIKE = "Build both with CONTEXT LINES from line-parallel files, or with CONTEXT DOCUMENTS from a table's rows"
_MEND = "Find where a line is missing or added, mend that file, and build it again with REPLACE."


def require_parallel(source: StoredSet, target: StoredSet) -> None:
    if source.table_name == target.table_name:
        hint = "Name two line-parallel collections."
        raise BertqlError(f"both sets are the same {source.kind.name}", hint, source.span)
    origins = _origins(source), _origins(target)
    difference = _first_difference(source, target, origins[0], origins[1]) if origins[0] and origins[1] else None
    if difference or not all(origins):
        _require_parallel_options(source, target)
    lengths = [_source_length(members) for members in (source, target)]
    names = f"{source.collection.name} and {target.collection.name}"
    if difference:
        raise BertqlError(f"{names} are not parallel: {difference}", f"{_CUT_ALIKE}, and add REPLACE.", source.span)
    if all(lengths) and lengths[0] != lengths[1] and not _end_alike(source, target):
        message = f"{names} are not parallel: they have {lengths[0]:,} and {lengths[1]:,} {_unit(target)}s"
        raise BertqlError(message, _MEND, source.span)


def shared_contexts(source: StoredSet, target: StoredSet) -> tuple[np.ndarray, np.ndarray]:
    """For two sets with a row to a context: where each context_id that both have stands in each."""
    require_parallel(source, target)
    in_source, in_target = _common(source.rows, target.rows)
    if not len(in_source):
        hint = "Loosen the filters, or build both with KEEP ALL or KEEP CONTEXTS."
        raise BertqlError(f"{source.label} and {target.label} share no context_id", hint, target.span)
    return in_source, in_target


def _origins(members: StoredSet) -> pa.Table | None:
    """Where each context came from. Store format 1 did not keep that."""
    table = members.contexts.table
    if not set(_ORIGIN) <= set(table.full_schema.names):
        return None
    origins = members.session.cache.get((table.name, "origins"), lambda: table.read(["context_id", *_ORIGIN]))
    return None if origins[_ORIGIN[0]].null_count else origins


def _first_difference(source: StoredSet, target: StoredSet, left: pa.Table, right: pa.Table) -> str | None:
    """Equal counts prove nothing, since an empty cell and a long one cancel out."""
    in_left, in_right = _common(left, right)
    left, right = left.take(in_left), right.take(in_right)
    differs = np.any([left[name].to_numpy() != right[name].to_numpy() for name in _ORIGIN], axis=0)
    if not differs.any():
        return None
    one, other = (origins.slice(differs.argmax(), 1).to_pylist()[0] for origins in (left, right))
    return f"context_id {one['context_id']} is {_described(one, source)}, and {_described(other, target)}"


def _described(origin: dict[str, int], members: StoredSet) -> str:
    first, count, unit = origin["_source_row"] + 1, origin["_source_rows"], _unit(members)
    place = f"{unit} {first:,}" if count == 1 else f"{unit}s {first:,} to {first + count - 1:,}"
    return f"{'' if origin['_is_whole'] else 'a part of '}{place} of {members.collection.name}"


def _require_parallel_options(source: StoredSet, target: StoredSet) -> None:
    hint = f"{_CUT_ALIKE}."
    for members in (source, target):
        unit, size = members.collection.options["context_unit"], members.collection.options["context_size"]
        if unit != "lines" and size > 1:
            message = f"a context of {members.collection.name} is {size} {unit}, so they need not be parallel"
            raise BertqlError(message, hint, members.span)
    sizes = [members.collection.options["context_size"] for members in (source, target)]
    if sizes[0] != sizes[1]:
        raise BertqlError(f"contexts of {sizes[0]} and {sizes[1]} lines are not parallel", hint, source.span)


def _source_length(members: StoredSet) -> int | None:
    """Format 1 knows it only where the build left no context out."""
    collection = members.collection
    if collection.format > 1:
        return collection.counts.get("source_rows")
    return None if (last := _last_context(members)) is None else last + 1


def _end_alike(source: StoredSet, target: StoredSet) -> bool:
    """Whether both were read whole and end on the same line, so that only blank lines follow."""
    return _last_context(source) is not None and _last_context(source) == _last_context(target)


def _last_context(members: StoredSet) -> int | None:
    collection = members.collection
    if collection.options["limit"] or "where" in collection.origin or collection.verb != "ingest":
        return None
    return int(members.contexts.ids[-1])


def _unit(members: StoredSet) -> str:
    return members.collection.origin.get("source_unit", "line")


def _common(left: pa.Table, right: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    left_ids, right_ids = left["context_id"].to_numpy(), right["context_id"].to_numpy()
    return np.intersect1d(left_ids, right_ids, assume_unique=True, return_indices=True)[1:]
