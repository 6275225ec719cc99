"""The HOLDOUT clause."""

import numpy as np

from bertql.common.errors import BertqlError
from bertql.kernels.sampling import lowest
from bertql.language.syntax import Command


def holdout_share(command: Command, default: float) -> float:
    share: float = command.value("holdout", default)
    if not 0 < share < 1:
        hint = f"Write, say, HOLDOUT {default}."
        raise BertqlError("HOLDOUT is a share between 0 and 1", hint, command.clauses["holdout"].span)
    return share


def held_out(keys: np.ndarray, share: float) -> np.ndarray:
    """The positions of that share of these random keys: at least one, but never all."""
    return lowest(keys, min(max(1, round(share * len(keys))), len(keys) - 1))
