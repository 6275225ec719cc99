"""The benchmarks take an hour, so only their imports and their link to the peers are tested."""

import os
import pkgutil
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
MODULES = [module.name for module in pkgutil.iter_modules([ROOT / "benchmarks"]) if module.name != "__main__"]


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("BERTQL_PEERS", sys.prefix)


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_imports_without_the_peers(name):
    assert import_module(f"benchmarks.{name}").__name__ in sys.modules
    assert not {"faiss", "gensim", "minicons"} & sys.modules.keys()


def test_a_peer_is_one_other_process_whose_printing_and_errors_reach_standard_error(capfd):
    from benchmarks.peers import Peer
    from benchmarks.timing import timed

    with Peer() as peer:
        assert peer.call(os.getpid) == peer.call(os.getpid) != os.getpid()
        assert peer.call(os.write, 1, b"chatter") == 7
        seconds, doubled = peer.call(timed, partial(np.multiply, np.arange(100_000), 2))
        assert seconds > 0
        assert np.array_equal(doubled, np.arange(0, 200_000, 2))
        with pytest.raises(RuntimeError, match="stopped in divmod"):
            peer.call(divmod, 1, 0)
    assert (said := capfd.readouterr().err).startswith("chatter")
    assert "ZeroDivisionError" in said
