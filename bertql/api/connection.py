"""The Python interface, which the command line and the REPL also use."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from string.templatelib import Template
from typing import Any, Self

from bertql.api.result import Outcome, Result
from bertql.common.devices import DEVICES
from bertql.common.errors import BertqlError, pointing_at
from bertql.common.failures import first_line, system_failure
from bertql.common.progress import Reporter
from bertql.common.text import listed
from bertql.engine.session import Session
from bertql.language.templates import script_of
from bertql.store.catalog import Collection
from bertql.store.store import Store
from bertql.verbs import parse_script

DEFAULT_STORE = "stores/default"


def connect(
    store: str | os.PathLike[str] | None = None,
    *,
    device: str | None = None,
    cluster: Any = None,
    read_only: bool = False,
    quiet: bool = False,
) -> Connection:
    """Open a store: by default $BERTQL_STORE, then stores/default. Its folder is created by the first write.

    With `cluster`, a Dask scheduler's address, a client or a cluster, builds run the model on its workers.
    """
    if device not in (None, *DEVICES):
        raise BertqlError(f"{device} is not a device", f"Choose {listed(DEVICES, 'or')}, or none for the best.")
    is_address = isinstance(cluster, str) and cluster.strip()
    if not (cluster is None or is_address or hasattr(cluster, "scheduler_info")):
        hint = "Give a Dask scheduler's address, such as tcp://127.0.0.1:8786, or a Dask client or cluster."
        raise BertqlError(f"{cluster!r} is not a cluster", hint)
    path = Path(store or os.environ.get("BERTQL_STORE") or DEFAULT_STORE).expanduser().absolute()
    return Connection(Session(Store(path, read_only), device, cluster, Reporter(quiet)))


class Connection:
    """Holds the current model, the last result and warm caches. Use it from one thread at a time."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def path(self) -> Path:
        return self._session.store.path

    def query(self, script: str | Template, /, **parameters: Any) -> Result | None:
        """Run one statement or several, and return the last result that any of them gave."""
        result = None
        for outcome in self.run(script, parameters):
            if outcome.result is not None:
                result = outcome.result
            if outcome.drawing is not None:
                from bertql.render.display import show_chart

                show_chart(outcome.drawing)
        return result

    def run(self, script: str | Template, parameters: Mapping[str, Any] | None = None) -> Iterator[Outcome]:
        """Parse the whole script, then run it one statement at a time, stopping at the first error."""
        from bertql.engine.execute import execute  # the REPL's prompt need not wait for it

        values: dict[str, Any] = {}
        if isinstance(script, Template):
            script, values = script_of(script)
        if not isinstance(script, str):
            raise BertqlError(f"a script is text, not {type(script).__name__}", "Pass a string or a template string.")
        with _explained(script):
            script.encode()  # a byte that the terminal could not decode is refused here, once
            statements = parse_script(script, {**(parameters or {}), **values})
        for statement in statements:
            started = time.perf_counter()
            with _explained(script), pointing_at(statement.span):
                output = execute(statement, self._session)
            seconds = time.perf_counter() - started
            if output is None:
                yield Outcome(seconds=seconds)
            else:
                yield Outcome(
                    Result(output.table, output.notes, output.make_chart), output.drawing, output.shown, seconds
                )

    def register(self, name: str, table: Any) -> None:
        """Make a data frame or an Arrow table a table of this connection."""
        self._session.register(name, table)

    def use_model(self, model: Any, tokenizer: Any, name: str = "tuned") -> None:
        """Make a transformers model in memory the current one, under this alias. It is left as it was."""
        with _explained(""):
            self._session.models.use_in_memory(model, tokenizer, name, self._session.store.catalog())

    def collections(self) -> list[Collection]:
        """The collections under the current model."""
        catalog = self._session.store.catalog()
        return catalog.under(self._session.models.current(catalog))

    def table_names(self) -> list[str]:
        """Stored results and registered tables."""
        return sorted({*self._session.store.results(), *self._session.registered})

    def model_aliases(self) -> list[str]:
        return sorted(self._session.store.catalog().aliases | self._session.models.aliases)

    def words(self, collection: str) -> list[str]:
        """A collection's vocabulary, most frequent first. Empty if it has none."""
        return [
            word
            for table in self._tables(collection, "words")
            for word in self._session.rows(table)["word"].to_pylist()
        ]

    def label_columns(self, collection: str) -> list[str]:
        """The columns that a collection's tokens can be filtered, grouped or labelled by."""
        tables = map(self._session.store.database.table, self._tables(collection, "tokens", "contexts"))
        return list(dict.fromkeys(["word", *(name for table in tables for name in table.schema.names)]))

    def _tables(self, collection: str, *kinds: str) -> list[str]:
        named = (known.tables for known in self.collections() if known.name == collection.lower())
        return [tables[kind] for tables in named for kind in kinds if kind in tables]

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


@contextmanager
def _explained(script: str) -> Iterator[None]:
    """Whatever goes wrong leaves as a BertqlError that can show its place in the script, or as KeyboardInterrupt."""
    try:
        yield
    except Exception as error:
        if isinstance(error, BertqlError):
            error.script = error.script or script
            raise
        raise _translated(error) from error


def _translated(error: Exception) -> BertqlError:
    if failure := system_failure(error):
        return failure
    if isinstance(error, UnicodeEncodeError):
        return BertqlError("the text is not valid Unicode", "Check the terminal's or the file's encoding.")
    cause = f"{type(error).__name__}: {first_line(error)}"
    return BertqlError(f"internal error ({cause})", "Please report it with this statement.")
