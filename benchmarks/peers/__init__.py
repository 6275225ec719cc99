"""Runs other libraries in their own environment, since some of them need an older Python than bertql.

A peer's function lives in a module here, imports its library inside itself, and does its own timing, so that starting
the process and passing data cost it nothing. Arguments and results are pickled: keep to built-in types and arrays.
"""

import os
import pickle
import subprocess
from pathlib import Path

from benchmarks.timing import peak_megabytes

ROOT = Path(__file__).parents[2]


class Peer:
    """One long-lived process in the environment that BERTQL_PEERS names, or else in .venv-peers."""

    def __enter__(self):
        python = Path(os.environ.get("BERTQL_PEERS", ROOT / ".venv-peers"), "bin", "python")
        if not python.exists():
            raise SystemExit(f"There is no {python}. Run `make peers`, or set BERTQL_PEERS to another environment.")
        self.process = subprocess.Popen(
            [python, "-m", "benchmarks.peers"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
        )
        return self

    def __exit__(self, *exception):
        self.process.__exit__(*exception)

    def call(self, function, *arguments):
        pickle.dump((function, arguments), self.process.stdin)
        self.process.stdin.flush()
        try:
            return pickle.load(self.process.stdout)
        except EOFError:
            raise RuntimeError(f"The peer stopped in {function.__name__}. Its error is above.") from None


def alone_as_peer(function, *arguments):
    """What `function` returns in a new peer, and that process's peak memory in MB."""
    with Peer() as peer:
        return peer.call(function, *arguments), peer.call(peak_megabytes)
