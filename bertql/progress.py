"""Progress and messages, always on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from bertql.text import printable

if TYPE_CHECKING:
    from rich.console import Console

Advance = Callable[[int], None]
LOG_SECONDS = 30  # between progress lines where there is no terminal to draw a bar in


class Reporter:
    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def say(self, message: str) -> None:
        if not self.quiet:
            self._console.print(printable(message), style="dim")

    @contextmanager
    def task(
        self, description: str, total: int | None = None, done: int = 0, worth_showing: bool = True
    ) -> Iterator[Advance]:
        """Yields a function that counts finished work. Without a total, only the count and the time are shown."""
        if self.quiet or not worth_showing or not (self._console.is_terminal or self._console.is_jupyter):
            yield self._logged(description, total, done)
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
        with progress.Progress(*columns, console=self._console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(printable(description), total=total, completed=done)
            yield lambda amount: bar.advance(task, amount)

    def _logged(self, description: str, total: int | None, done_before: int) -> Advance:
        started = logged = time.monotonic()
        done = 0

        def advance(amount: int) -> None:
            nonlocal done, logged
            done += amount
            now = time.monotonic()
            if now - logged < LOG_SECONDS or not done:
                return
            logged = now
            if total is None:
                self.say(f"{description}: {done:,}")
            else:
                left = timedelta(seconds=round((now - started) * (total - done_before - done) / done))
                self.say(f"{description}: {(done_before + done) / total:.0%}, {left} left")

        return advance
