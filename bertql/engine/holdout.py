"""The HOLDOUT and FOLDS clauses. Equal texts stay on one side, or a test would repeat what was learned."""

import numpy as np

from bertql.common.errors import BertqlError
from bertql.engine.kinds import WORDS
from bertql.engine.stored import StoredSet
from bertql.kernels.sampling import lowest, seeded_hash
from bertql.language.syntax import Clause

FEWEST_DOCUMENTS = 10  # with fewer, contexts are held out instead


def holdout_share(clause: Clause[float] | None, default: float) -> float:
    if clause is None:
        return default
    if not 0 < clause.value < 1:
        raise BertqlError("HOLDOUT is a share between 0 and 1", f"Write, say, HOLDOUT {default}.", clause.span)
    return clause.value


def held_rows(members: StoredSet, share: float, seed: int) -> np.ndarray:
    """Which rows are held out, one by one."""
    if members.kind is WORDS:
        return np.isin(np.arange(len(members)), _lowest_share(members.shuffle_keys(seed, "holdout"), share))
    return held_groups(members.first_copies(), share, seed, "holdout")


def documents_of(members: StoredSet) -> np.ndarray:
    """For each row, the number of its document or else of its context. A repeated context goes with its first."""
    context_ids = members.rows["context_id"].to_numpy()
    firsts = members.contexts.first_with_equal_text(context_ids)
    documents = members.column("doc").to_numpy()[np.searchsorted(context_ids, firsts)]
    return documents if len(np.unique(documents)) >= FEWEST_DOCUMENTS else firsts


def held_groups(groups: np.ndarray, share: float, seed: int, purpose: str) -> np.ndarray:
    """Which rows are held out, as whole groups."""
    distinct = np.unique(groups)
    return np.isin(groups, distinct[_lowest_share(seeded_hash(distinct, seed, purpose), share)])


def dealt_groups(groups: np.ndarray, labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Whole groups are dealt in turn, and label by label if each group has only one."""
    distinct, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    own = labels[firsts]
    strata = own if np.array_equal(own[places], labels) else np.zeros(len(distinct))
    order = np.lexsort((seeded_hash(distinct, seed, "folds"), strata))
    return (np.argsort(order) % folds)[places]


def _lowest_share(keys: np.ndarray, share: float) -> np.ndarray:
    """The positions of that share of these random keys: at least one, but never all."""
    return lowest(keys, min(max(1, round(share * len(keys))), len(keys) - 1))
