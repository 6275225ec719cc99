import numpy as np
import pyarrow as pa
import pytest

from bertql.store import tables
from bertql.store.columns import as_float32
from bertql.store.tables import Database, UnreadableTable, with_vectors


def test_every_finite_float16_widens_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)].reshape(-1, 4)
    assert as_float32(values).tobytes() == values.astype(np.float32).tobytes()


@pytest.mark.parametrize("precision", ["float16", "float32"])
def test_vectors_come_as_asked_for_whether_scanned_or_picked_out(tmp_path, monkeypatch, precision):
    monkeypatch.setattr(tables, "_SCAN_ROWS", 70)
    random = np.random.default_rng(0)
    stored = random.normal(size=(900, 5)).astype(precision)
    rows = with_vectors(pa.table({"id": np.arange(900)}), [3], stored[None])
    table = Database(tmp_path).create("rows", rows.schema)
    for start in range(0, 900, 300):
        table.append(rows.slice(start, 300))
    assert np.array_equal(table.vectors(3), stored)
    assert np.array_equal(table.stored_vectors(3), stored)
    asked = [[], [7], [899, 0, 899], range(250, 650), range(9, 900, 3), [5, 5, 7], random.integers(0, 900, 500)]
    for ids in (np.array(ids, np.int64) for ids in asked):
        assert table.vectors(3, ids).dtype == np.float32
        assert np.array_equal(table.vectors(3, ids), stored[ids])
    with pytest.raises(UnreadableTable):
        table.vectors(3, np.arange(890, 910))
