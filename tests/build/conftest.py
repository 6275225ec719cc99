from pathlib import Path

import numpy as np
import pytest
from tiny_models import demo_lines


class Reader:
    """Builds the collection `c` and reads it back through the language."""

    def __init__(self, db):
        self.db = db

    def ingest(self, lines, options="CONTEXT LINES", name="c"):
        Path(f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
        self.db.query(f'INGEST {name} FROM "{name}.txt" {options}')

    def rows(self, sql):
        return [tuple(row.values()) for row in self.db.query(sql)]

    def column(self, sql):
        return [row[0] for row in self.rows(sql)]

    def property(self, name):
        return dict(self.rows("SHOW COLLECTION c"))[name]

    def vectors(self, operand, layers="ALL"):
        """Row x layer x width, in the order of the ids."""
        table = self.db.query(f"VECTORS {operand} LAYER {layers}").arrow()
        table = table.sort_by([(name, "ascending") for name in ("id", "layer") if name in table.column_names])
        flat = table["vector"].combine_chunks()
        return flat.flatten().to_numpy().reshape(-1, len(table["layer"].unique()), flat.type.list_size)

    def plain_tokens(self, plain, **options):
        """What a plain pass gives for each stored token, after checking that its offsets give its form."""
        tokens = self.rows(
            """SELECT text, char_start, char_end, form, pieces FROM c.tokens JOIN c.contexts USING (context_id)
               ORDER BY id"""
        )
        for text, start, end, form, pieces in tokens:
            assert (form, pieces) == (text[start:end], len(plain.overlapping(text, start, end)))
        return np.array([plain.vector(text, start, end, **options) for text, start, end, _, _ in tokens])


@pytest.fixture
def c(empty_db):
    return Reader(empty_db)


@pytest.fixture
def lines():
    return [line for line in demo_lines("en") if line.isascii() and not set(line) & set("'-:0123456789")][:40]
