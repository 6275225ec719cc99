"""The English-Norwegian demo store, built on first use in the user's cache folder."""

import hashlib
from contextlib import ExitStack
from importlib.resources import as_file, files
from pathlib import Path

from platformdirs import user_cache_path

from bertql.api.connection import Connection, connect
from bertql.common.models import DEFAULT_MODEL
from bertql.common.progress import Reporter
from bertql.store.catalog import FORMAT_VERSION

RECIPE = "demo.bql"
INPUTS = {"english": "demo/en.txt", "norwegian": "demo/no.txt", "dictionary": "demo/en-no.txt"}  # by parameter
_PACKAGE = "bertql.stores"


def connect_demo(*, device: str | None = None, read_only: bool = False, quiet: bool = False) -> Connection:
    path = demo_path()
    with connect(path, device=device, quiet=quiet) as builder:
        if not _is_finished(builder):
            Reporter(quiet).say(f"Building the demo store with {DEFAULT_MODEL}, once, in {path}")
            _build(builder)
    return connect(path, device=device, read_only=read_only, quiet=quiet)


def demo_path() -> Path:
    """Named after all that decides its contents, so another release's demo is never mistaken for this one's."""
    digest = hashlib.sha256(f"{DEFAULT_MODEL} {FORMAT_VERSION}".encode())
    for name in (RECIPE, *INPUTS.values()):
        digest.update(files(_PACKAGE).joinpath(name).read_bytes())
    return user_cache_path("bertql") / f"demo-{digest.hexdigest()[:12]}"


def _is_finished(connection: Connection) -> bool:
    """Each part is published whole, so one that is listed is complete."""
    collections = {collection.name for collection in connection.collections()}
    return {"en", "no"} <= collections and "dictionary" in connection.table_names()


def _build(connection: Connection) -> None:
    folder = files(_PACKAGE)
    with ExitStack() as stack:
        paths = {name: stack.enter_context(as_file(folder.joinpath(file))) for name, file in INPUTS.items()}
        connection.query(folder.joinpath(RECIPE).read_text(encoding="utf-8"), **paths)
