"""COMPUTE bfloat16."""

import re

import numpy as np
import pytest
import torch
from oracle import unit

from bertql import BertqlError
from bertql.kernels.products import is_fast_in_bfloat16

BUILD = "INGEST {} FROM en.contexts CONTEXT LINES LIMIT 40 PRECISION float32 {}"


@pytest.mark.skipif(not is_fast_in_bfloat16(torch.device("cpu")), reason="this processor has no bfloat16")
@pytest.mark.parametrize("family", ["bert-cased", "gpt2", "albert"])
def test_bfloat16_is_close_and_says_how_close(db, tiny_model, family, capsys):
    db.register("lines", db.query("SELECT text FROM en.contexts"))
    build = BUILD.replace("en.contexts", "lines")
    db._session.reporter.quiet = False
    db.query(
        f"USE MODEL $model; {build.format('fast', 'COMPUTE bfloat16')}; {build.format('exact', '')}",
        model=tiny_model(family),
    )
    fast, exact = (db.query(f"VECTORS {name}.tokens LAYER ALL").numpy() for name in ("fast", "exact"))
    cosines = np.vecdot(unit(fast), unit(exact))
    assert 0.98 < cosines.min() < 1 - 1e-6
    reported = re.search(r"cosine with float32 is ([\d.]+) on average", capsys.readouterr().err)
    assert float(reported[1]) == pytest.approx(cosines.mean(), abs=2e-4)
    with pytest.raises(BertqlError, match=r"other inputs \(compute\)"):
        db.query(build.format("fast", ""))


def test_it_is_refused_where_it_would_be_slower(db, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    with pytest.raises(BertqlError, match=r"would be slower(?s:.*)Leave COMPUTE out"):
        db.query(BUILD.format("fast", "COMPUTE bfloat16"))
    assert "fast" not in db.query("SHOW COLLECTIONS")["name"]
