"""Where each query's right answer stands among all targets, for several shifts at the price of one."""

from collections.abc import Sequence

import numpy as np

from bertql.engine.search import Search
from bertql.engine.space import Space
from bertql.engine.stored import StoredSet
from bertql.kernels.search import Queries, Ranks, TopK

_MOST_TOGETHER = 4  # each holds its queries in memory


def sharing_a_product(space: Space, spaces: Sequence[Space], target: StoredSet) -> list[Space]:
    """This space, and later ones of the sweep whose queries differ from its own by a constant vector."""

    def only_translates(other: Space) -> bool:
        return other.metric.is_plain_cosine and not other.shift.moves(target) and not other.shift.fitted_on

    later = spaces[spaces.index(space) + 1 :] if space in spaces and only_translates(space) else ()
    return [space, *(other for other in later if other.layer == space.layer and only_translates(other))][
        :_MOST_TOGETHER
    ]


def rank(
    searches: Sequence[Search], query_of: np.ndarray, answers: np.ndarray, with_nearest: bool
) -> list[tuple[np.ndarray, ...]]:
    """For each search, each query's best-placed answer, its rank and, if wanted, the nearest target.

    The searches differ only in their spaces, which share a product. `query_of` ascends.
    """
    batches = []
    for batch in searches[0].batches():
        own = slice(*np.searchsorted(query_of, [batch[0], batch[-1] + 1]))
        rows, wanted = query_of[own] - batch[0], answers[own]
        variants, collected = [], []
        for search in searches:
            vectors = search.space.vectors(search.queries, batch)
            queries = search.space.metric.as_queries(vectors)
            scores = search.scores(queries, rows, wanted)
            order = np.lexsort((wanted, -scores, rows))
            best = order[np.searchsorted(rows[order], np.arange(len(batch)))]
            ranks, top = Ranks(wanted[best], scores[best]), TopK(len(batch), 1)
            collectors = (ranks, top) if with_nearest else (ranks,)
            variants.append(Queries(queries, collectors, vectors if len(searches) > 1 else None))
            collected.append((ranks, top))
        searches[0].scan(batch, variants)
        batches.append([(ranks.positions, ranks.ranks, top.positions[:, 0]) for ranks, top in collected])
    return [tuple(columns) for columns in np.concatenate(batches, axis=2)]
