"""The one exception that users see, and how it points into their statement."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches

from bertql.common.text import printable, without_secrets

EXCERPT_WIDTH = 100


@dataclass(frozen=True)
class Span:
    """Character offsets into a script."""

    start: int
    end: int


class BertqlError(Exception):
    """A failure with a cause (`message`), a remedy (`hint`) and, where known, a place in the script."""

    def __init__(self, message: str, hint: str | None = None, span: Span | None = None) -> None:
        message, hint = without_secrets(message), hint and without_secrets(hint)
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.span = span
        self.script: str | None = None

    @property
    def line(self) -> int | None:
        if self.span is None or self.script is None:
            return None
        return self.script.count("\n", 0, self.span.start) + 1

    @property
    def column(self) -> int | None:
        if self.span is None or self.script is None:
            return None
        return self.span.start - self.script.rfind("\n", 0, self.span.start)

    def __str__(self) -> str:
        details = [*self._excerpt(), *(self.hint or "").splitlines()]
        first, *rest = self.message.splitlines() or [""]
        return "\n  ".join(printable(line) for line in (first, *rest, *details))

    def _render_traceback_(self) -> list[str]:
        """What IPython and notebooks show in place of a traceback."""
        return f"{type(self).__name__}: {self}".splitlines()

    def _excerpt(self) -> list[str]:
        if self.span is None or self.script is None:
            return []
        from rich.cells import cell_len

        start = self.span.start
        before = without_secrets(self.script[self.script.rfind("\n", 0, start) + 1 : start]).lstrip()[-EXCERPT_WIDTH:]
        rest = self.script[start:].partition("\n")[0]
        after = without_secrets(rest)[:EXCERPT_WIDTH].rstrip()
        if "\n" in self.script.strip():
            before = f"line {self.line}: {before}"
        marked = after[: len(without_secrets(rest[: self.span.end - start]))]
        return [before + after, " " * cell_len(printable(before)) + "^" * max(1, cell_len(printable(marked)))]


class AssertionFailed(BertqlError):
    """An ASSERT statement did not hold."""


@contextmanager
def pointing_at(span: Span) -> Iterator[None]:
    """Give errors from layers that know no syntax their place in the statement."""
    try:
        yield
    except BertqlError as error:
        error.span = error.span or span
        raise


def suggest(name: str, known: Iterable[str], otherwise: str | None = None) -> str | None:
    """A hint that names the closest known spelling, or `otherwise` when nothing is close."""
    spellings = {candidate.lower(): candidate for candidate in known}
    close = get_close_matches(name.lower(), spellings, n=1)
    return f"Did you mean {spellings[close[0]]}?" if close else otherwise
