"""The `bertql` process."""

import gc


def start() -> None:
    # Importing LanceDB makes so many lasting objects that collecting them, on the way up and down, outlasts a query.
    gc.set_threshold(200_000)
    from bertql.shell.cli import main

    try:
        main(prog_name="bertql")
    finally:
        gc.freeze()


if __name__ == "__main__":
    start()
