"""Runs scripts and shows what they leave: results on standard output, everything else on standard error."""

import sys
from dataclasses import dataclass, field
from typing import TextIO

from rich.text import Text

from bertql.api.connection import Connection
from bertql.api.result import Outcome
from bertql.common.errors import BertqlError
from bertql.common.text import without_secrets
from bertql.render.display import show, show_chart, show_result
from bertql.render.files.formats import write_table
from bertql.shell.highlighting import highlighted
from bertql.shell.scripts import Script
from bertql.verbs import parse_script


@dataclass
class Runner:
    connection: Connection
    format: str = "table"
    parameters: dict[str, str] = field(default_factory=dict)
    echo: bool = False
    timer: bool = False
    _needs_gap: bool = False

    def run(self, script: Script) -> None:
        """Stops at the first error, and raises it."""
        sources = iter(self._sources(script.text) if self.echo else ())
        try:
            self._echo(next(sources, None))
            for outcome in self.connection.run(script.text, self.parameters):
                self._show(outcome)
                self._echo(next(sources, None))
        except BertqlError as error:
            if script.file:
                error.message = f"{script.file}: {error.message}"
            raise

    def end_output(self) -> None:
        """Something else now follows the last result, such as a prompt, so the next needs no empty line above it."""
        self._needs_gap = False

    @property
    def _for_people(self) -> TextIO:
        """Where charts and echoes go. In the formats that programs read, standard output holds results only."""
        return sys.stdout if self.format == "table" else sys.stderr

    def _show(self, outcome: Outcome) -> None:
        if outcome.result is not None and outcome.shown:
            self._separate(sys.stdout)
            if self.format == "table":
                show_result(outcome.result.table, sys.stdout)
            else:
                write_table(outcome.result.table, self.format, sys.stdout)
                sys.stdout.flush()
        if outcome.drawing is not None:
            self._separate(self._for_people)
            show_chart(outcome.drawing, self._for_people)
        if self.timer:
            show([Text(_duration(outcome.seconds), "dim")], sys.stderr)

    def _echo(self, source: str | None) -> None:
        if source is not None:
            self._separate(self._for_people)
            show([highlighted(without_secrets(source))], self._for_people)

    def _separate(self, stream: TextIO) -> None:
        """An empty line between the things on standard output, except in json, where each is one line."""
        if stream is sys.stdout and self.format != "json":
            stream.write("\n" * self._needs_gap)
            self._needs_gap = True

    def _sources(self, script: str) -> list[str]:
        """Each statement, with the comment lines just above it."""
        try:
            spans = [statement.span for statement in parse_script(script, self.parameters)]
        except BertqlError:
            return []  # running the script reports this
        sources, position = [], 0
        for span in spans:
            # The first line of the gap ends the statement before, and the last one starts this one.
            above = script[position : span.start].split("\n")[1 if position else 0 : -1]
            comments: list[str] = []
            while above and above[-1].lstrip().startswith("--"):
                comments.insert(0, above.pop().strip())
            sources.append("\n".join([*comments, script[span.start : span.end] + ";"]))
            position = span.end
        return sources


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
