"""What the figure of a two-dimensional map needs beside its points."""

import numpy as np
import pyarrow as pa

from bertql.engine.kinds import CONTEXTS, OCCURRENCE
from bertql.engine.sets import Columns, VectorSet
from bertql.render.schema import ResultSchema

MAP_SCHEMA = ResultSchema(coordinates=("x", "y"), occurrence=OCCURRENCE)


def sentences_for_map(members: VectorSet, rows: pa.Table, shows_contexts: bool) -> Columns:
    """Hidden columns, from which a page shows each point's sentence. A whole context marks an empty span."""
    if members.kind is CONTEXTS:
        return dict.fromkeys(("_char_start", "_char_end"), pa.array(np.zeros(len(rows), np.int32)))
    occurrences = {name: values for name, values in members.occurrences(rows).items() if name in OCCURRENCE}
    return {name if name == "context" and shows_contexts else f"_{name}": occurrences[name] for name in occurrences}
