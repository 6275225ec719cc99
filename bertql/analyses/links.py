"""What a dictionary says should be retrieved: between two vocabularies, or between parallel tokens."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.common.errors import BertqlError
from bertql.engine.sets import StoredSet

_TOKEN_LINKS = """
    WITH candidates AS (
        SELECT s.place AS source, t.place AS target, s.word AS source_word, t.word AS target_word
        FROM sources s JOIN (SELECT DISTINCT * FROM pairs) p ON p.source = s.word
        JOIN targets t ON t.context_id = s.context_id AND t.word = p.target
    ), links AS (
        FROM candidates QUALIFY count(*) OVER (PARTITION BY source) = 1 AND count(*) OVER (PARTITION BY target) = 1
    ), kept AS (
        FROM links QUALIFY NOT $unique OR row_number() OVER (PARTITION BY source_word, target_word ORDER BY source) = 1
    )
    SELECT source, target, source_word = target_word AND target = min(target) OVER (PARTITION BY target_word) AS copied
    FROM kept ORDER BY source"""


@dataclass(frozen=True)
class Links:
    """Link i joins source[sources[i]], in ascending order, to target[targets[i]].

    `copied` says whether answering with the same spelling finds the link. `listed` are the source rows that the
    dictionary has any entry for.
    """

    source: StoredSet
    target: StoredSet
    sources: np.ndarray
    targets: np.ndarray
    copied: np.ndarray
    listed: np.ndarray


def link_words(source: StoredSet, target: StoredSet, words: pa.Table) -> Links:
    sources, targets = source.find(words["source"]), target.find(words["target"])
    copied = pc.equal(words["source"], words["target"]).to_numpy()
    usable = (sources >= 0) & (targets >= 0) & ~(copied & (source.table_name == target.table_name))
    order = np.flatnonzero(usable)[np.argsort(sources[usable], kind="stable")]
    return Links(source, target, sources[order], targets[order], copied[order], np.unique(sources[sources >= 0]))


def link_tokens(source: StoredSet, target: StoredSet, words: pa.Table, unique: bool) -> Links:
    """A link is kept when it is the only one of both its tokens. Only linked tokens are searched."""
    _require_parallel(source, target)
    tables = {
        name: found.rows.select(["word", "context_id"]).append_column("place", pa.array(np.arange(len(found))))
        for name, found in (("sources", source), ("targets", target))
    }
    links = source.session.engine.table(_TOKEN_LINKS, {"unique": unique}, pairs=words, **tables)
    searched, targets = np.unique(links["target"].to_numpy(), return_inverse=True)
    listed = np.flatnonzero(pc.is_in(source.rows["word"], words["source"].combine_chunks()).to_numpy())
    return Links(
        source, target.subset(searched), links["source"].to_numpy(), targets, links["copied"].to_numpy(), listed
    )


def _require_parallel(source: StoredSet, target: StoredSet) -> None:
    if source.table_name == target.table_name:
        raise BertqlError("both sets are the same tokens", "Name two line-parallel collections.", source.span)
    hint = "Build both collections from line-parallel files with CONTEXT LINES."
    for found in (source, target):
        unit, size = found.home.options["context_unit"], found.home.options["context_size"]
        if unit != "lines" and size > 1:
            raise BertqlError(
                f"a context of {found.home.name} is {size} {unit}, so they need not be parallel", hint, found.span
            )
    sizes = [found.home.options["context_size"] for found in (source, target)]
    if sizes[0] != sizes[1]:
        raise BertqlError(f"contexts of {sizes[0]} and {sizes[1]} lines are not parallel", hint, source.span)
    lengths = [_length(found) for found in (source, target)]
    if all(lengths) and lengths[0] != lengths[1]:
        names = f"{source.home.name} and {target.home.name}"
        raise BertqlError(
            f"{names} are not parallel: they have {lengths[0]} and {lengths[1]} lines",
            "Mend the files. If they are parallel as far as the shorter one goes, build both with LIMIT.",
            source.span,
        )


def _length(found: StoredSet) -> int | None:
    """How many contexts the source had, unless the build left some out."""
    if found.home.options["limit"] or "where" in found.home.origin or found.home.verb != "ingest":
        return None
    return int(found.context_ids[-1]) + 1
