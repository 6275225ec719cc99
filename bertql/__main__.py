"""The `bertql` process."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def start() -> None:
    # Importing LanceDB makes so many lasting objects that collecting them outlasts a query.
    gc.set_threshold(200_000)
    status: list[int] = []
    atexit.register(_end_at_once, status)  # the first to be registered runs last
    from bertql.shell.cli import main

    try:
        main(prog_name="bertql")
    except SystemExit as ending:
        if isinstance(ending.code, int | None):
            status.append(ending.code or 0)
        raise


def _end_at_once(status: list[int]) -> None:
    """Taking torch's modules apart one by one would add seconds. If output cannot be flushed, Python ends as usual."""
    if status:
        with suppress(OSError, ValueError, AttributeError):
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status[0])


if __name__ == "__main__":
    start()
