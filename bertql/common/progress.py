"""Progress and messages, on standard error or in a notebook's cell."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

from bertql.common.text import printable

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from rich.console import Console

Advance = Callable[[int], None]
LOG_SECONDS = 30  # between progress lines where there is no terminal to draw a bar in
NOTEBOOK_SECONDS = 0.25  # between updates of a notebook's bar

_said_by_cell: dict[int, set[str]] = {}

# Loading a model imports tqdm, which in a notebook asks for ipywidgets although it draws nothing here.
warnings.filterwarnings("ignore", "IProgress not found", module="tqdm")


class Reporter:
    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet

    @cached_property
    def _console(self) -> Console:
        from rich.console import Console

        return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def say(self, message: str) -> None:
        if not self.quiet:
            self._console.print(printable(message), style="dim")
            if self._console.is_jupyter:
                said_in_this_cell().add(message)

    @contextmanager
    def task(
        self, description: str, total: int | None = None, done: int = 0, worth_showing: bool = True
    ) -> Iterator[Advance]:
        """Yields a function that counts finished work. Without a total, only the count and the time are shown."""
        if self.quiet or not worth_showing or not (self._console.is_terminal or self._console.is_jupyter):
            yield _reporting(self._log, LOG_SECONDS, description, total, done)
            return
        if self._console.is_jupyter:
            with _notebook_bar(description, total, done) as advance:
                yield advance
            return
        from rich import progress

        title = progress.TextColumn("{task.description}", markup=False)
        if total is None:
            columns = [progress.SpinnerColumn(), title, progress.TimeElapsedColumn()]
        else:
            remaining = progress.TimeRemainingColumn()
            columns = [
                title,
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                remaining,
                progress.TextColumn("left"),
            ]
        # By default rich forgets steps after 30 seconds, and has no estimate when one takes longer.
        with progress.Progress(
            *columns, console=self._console, transient=True, redirect_stdout=False, speed_estimate_period=float("inf")
        ) as bar:
            task = bar.add_task(printable(description), total=total, completed=done)
            yield lambda amount: bar.advance(task, amount)

    def _log(self, status: str, _share: float | None) -> None:
        self.say(status)


def hide_duckdb_bar(connection: DuckDBPyConnection) -> None:
    """It would draw on standard output. In a notebook without ipywidgets it is off, and setting it is an error."""
    if connection.execute("SELECT current_setting('enable_progress_bar')").fetchall()[0][0]:
        connection.execute("SET enable_progress_bar = false")


def said_in_this_cell() -> set[str]:
    """The messages in the output of a notebook's running cell, which a table there need not repeat."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return _said_by_cell.setdefault(shell.execution_count, set()) if shell else set()


@contextmanager
def _notebook_bar(description: str, total: int | None, done: int) -> Iterator[Advance]:
    """Plain HTML, because rich's bar needs ipywidgets."""
    from IPython.display import DisplayHandle

    def bar(status: str, share: float | None) -> dict[str, str]:
        value = "" if share is None else f' value="{share:.4f}"'
        text = printable(status)
        return {"text/html": f"<progress{value}></progress> <code>{escape(text)}</code>", "text/plain": text}

    def update(status: str, share: float | None) -> None:
        output.update(bar(status, share), raw=True)

    output = DisplayHandle()
    output.display(bar(description, done / total if total else None), raw=True)
    try:
        yield _reporting(update, NOTEBOOK_SECONDS, description, total, done)
    finally:
        output.update({"text/html": "", "text/plain": ""}, raw=True)


def _reporting(
    report: Callable[[str, float | None], None], seconds: float, description: str, total: int | None, done_before: int
) -> Advance:
    """Reports a line of text and the share that is done, at most once in so many seconds."""
    started = reported = time.monotonic()
    done = 0

    def advance(amount: int) -> None:
        nonlocal done, reported
        done += amount
        now = time.monotonic()
        if now - reported < seconds or not done:
            return
        reported = now
        if total is None:
            report(f"{description}: {done:,}", None)
        else:
            share = (done_before + done) / total
            left = timedelta(seconds=round((now - started) * (total - done_before - done) / done))
            report(f"{description}: {share:.0%}, {left} left", share)

    return advance
