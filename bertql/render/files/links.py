"""A .align file, in the Pharaoh format: a line of `i-j` links for each line of a parallel text."""

from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pyarrow as pa

_LINES_KEY = b"lines"
_ROWS_AT_ONCE = 8192


def with_line_count(links: pa.Table, lines: int) -> pa.Table:
    """The rows alone do not tell how many lines at the end have no link."""
    return links.replace_schema_metadata({**links.schema.metadata, _LINES_KEY: str(lines)})


def write_links(links: pa.Table, path: Path) -> None:
    """The rows are in reading order."""
    batches = links.select(["context_id", "position", "target_position"]).to_batches(_ROWS_AT_ONCE)
    rows = (row for batch in batches for row in zip(*(column.to_numpy().tolist() for column in batch), strict=True))
    with path.open("w", encoding="utf-8", newline="") as stream:
        ended = 0
        for line, own in groupby(rows, itemgetter(0)):
            stream.write("\n" * (line - ended) + " ".join(f"{source}-{target}" for _, source, target in own))
            ended = line
        stream.write("\n" * (int(links.schema.metadata[_LINES_KEY]) - ended))
