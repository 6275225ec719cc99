"""What should be retrieved: translations between vocabularies or parallel tokens, or the contexts of one line."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bertql.engine.parallel import require_parallel, shared_contexts
from bertql.engine.stored import StoredSet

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

    `copied` says whether answering with the same spelling finds the link. `listed` are the source rows that have an
    answer anywhere, and `absent` counts the listed words that the source lacks.
    """

    source: StoredSet
    target: StoredSet
    sources: np.ndarray
    targets: np.ndarray
    copied: np.ndarray
    listed: np.ndarray
    absent: int = 0


def link_words(source: StoredSet, target: StoredSet, words: pa.Table) -> Links:
    sources, targets = source.find(words["source"]), target.find(words["target"])
    copied = pc.equal(words["source"], words["target"]).to_numpy()
    usable = (sources >= 0) & (targets >= 0) & ~(copied & (source.table_name == target.table_name))
    order = np.flatnonzero(usable)[np.argsort(sources[usable], kind="stable")]
    listed, absent = np.unique(sources[sources >= 0]), len(words["source"].filter(sources < 0).unique())
    return Links(source, target, sources[order], targets[order], copied[order], listed, absent)


def link_tokens(source: StoredSet, target: StoredSet, words: pa.Table, unique: bool) -> Links:
    """A link is kept when it is the only one of both its tokens. Only linked tokens are searched."""
    require_parallel(source, target)
    tables = {
        name: tokens.rows.select(["word", "context_id"]).append_column("place", pa.array(np.arange(len(tokens))))
        for name, tokens in (("sources", source), ("targets", target))
    }
    links = source.session.sql.table(_TOKEN_LINKS, {"unique": unique}, pairs=words, **tables)
    searched, targets = np.unique(links["target"].to_numpy(), return_inverse=True)
    listed = np.flatnonzero(pc.is_in(source.rows["word"], words["source"].combine_chunks()).to_numpy())
    sources, copied = links["source"].to_numpy(), links["copied"].to_numpy()
    return _without_repeats(Links(source, target.subset(searched), sources, targets, copied, listed))


def link_contexts(source: StoredSet, target: StoredSet) -> Links:
    sources, targets = shared_contexts(source, target)
    texts = (
        side.name_column(side.take(rows)).cast(pa.large_string())
        for side, rows in ((source, sources), (target, targets))
    )
    return _without_repeats(
        Links(source, target, sources, targets, pc.equal(*texts).to_numpy(), np.arange(len(source)))
    )


def _without_repeats(links: Links) -> Links:
    """Copies of a target's text would tie with the right answer, so only the first is searched, and stands for all.

    A link that only repeats another counts once.
    """
    if not len(links.sources):
        return links
    _, searched, first_copy = np.unique(links.target.first_copies(), return_index=True, return_inverse=True)
    linked = searched.take(first_copy.take(links.targets))
    targets = np.searchsorted(np.sort(searched), linked)
    copies = links.source.first_copies()
    pairs = np.column_stack([copies[links.sources], targets.astype(np.uint64)])
    kept = np.sort(np.unique(pairs, axis=0, return_index=True)[1])
    unlinked = np.setdiff1d(links.listed, links.sources)
    unlinked = unlinked[np.unique(copies[unlinked], return_index=True)[1]]
    listed = np.union1d(links.sources[kept], unlinked)
    return Links(
        links.source,
        links.target.subset(np.sort(searched)),
        links.sources[kept],
        targets[kept],
        links.copied[kept],
        listed,
    )
