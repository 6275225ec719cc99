"""The `bertql` process."""

import gc
import sys


def start() -> None:
    # Importing LanceDB makes so many lasting objects that collecting them, on the way up and down, outlasts a query.
    gc.set_threshold(200_000)
    from bertql.shell.cli import main

    try:
        main(prog_name="bertql")
    finally:
        if "torch" not in sys.modules:  # its native libraries report every object that is left as a leak
            gc.freeze()


if __name__ == "__main__":
    start()
