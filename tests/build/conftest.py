from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from building import contents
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

    def stored(self, kind, name="c"):
        """Row x layer x width, read without bertql."""
        table = contents(self.db.path, name)[1][kind]
        layers = [table[column].to_pylist() for column in table.column_names if column.startswith("_layer_")]
        return np.array(layers).swapaxes(0, 1)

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


@pytest.fixture
def said(c, capsys):
    """Gives the messages since it was last called."""
    c.db._session.reporter.quiet = False
    return lambda: capsys.readouterr().err


@pytest.fixture
def encoded(monkeypatch):
    """The texts that builds hand to the model."""
    from bertql.build import encoding

    texts = []

    def align(splitter, workload, job, original=encoding._align):
        def split(own, truncate):
            texts.extend(own)
            return splitter.split(own, truncate)

        return original(SimpleNamespace(split=split, unknown_id=splitter.unknown_id), workload, job)

    monkeypatch.setattr(encoding, "_align", align)
    return texts
