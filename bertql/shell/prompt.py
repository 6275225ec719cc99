"""The line editor: history, colours, completion, and what Enter does."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from platformdirs import user_state_path
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from bertql.common.errors import BertqlError
from bertql.language.completion import Suggestion, complete, complete_path
from bertql.language.scanner import is_complete
from bertql.shell.commands import COMMANDS, is_shell_command
from bertql.shell.highlighting import STYLES, coloured_lines
from bertql.shell.runner import Runner

PROMPT = "bertql> "
CONTINUATION = "   ...> "


def new_prompt(runner: Runner, await_engine: Callable[[], None]) -> PromptSession[str]:
    return PromptSession(
        [("bold", PROMPT)],
        multiline=True,
        prompt_continuation=[("class:continuation", CONTINUATION)],
        history=_history(),
        lexer=_Lexer(),
        completer=_Completer(runner, await_engine),
        complete_while_typing=False,
        key_bindings=_key_bindings(),
        style=Style.from_dict({"continuation": "ansibrightblack"}),
        output=create_output(always_prefer_tty=True),  # results may be going to a file
    )


def _history() -> History:
    try:
        path = user_state_path("bertql", ensure_exists=True) / "history"
        path.touch(mode=0o600)
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


def _key_bindings() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter", filter=~is_searching)
    def _enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None  # keep the chosen completion, and go on typing
        elif _is_ready(buffer.document):
            buffer.text = buffer.text.rstrip()
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    return bindings


def _is_ready(document: Document) -> bool:
    if is_shell_command(document.text) or (document.on_last_line and not document.current_line.strip()):
        return True
    try:
        return is_complete(document.text)
    except BertqlError:
        return True  # running it says what is wrong


class _Lexer(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        if is_shell_command(document.text):
            return lambda number: [("", document.lines[number])]
        lines = coloured_lines(document.text)
        return lambda number: [(STYLES[style][1], text) for style, text in lines[number]]


class _Completer(Completer):
    def __init__(self, runner: Runner, await_engine: Callable[[], None]) -> None:
        self.runner = runner
        self.await_engine = await_engine

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        # A damaged store offers nothing here, and the next statement says why.
        with suppress(Exception):
            for option in self._suggestions(document.text_before_cursor):
                is_closed = option.kind in ("word", "file") and document.current_char in ('"', "'")
                text = option.text.removesuffix(document.current_char) if is_closed else option.text
                yield Completion(text, -option.replaces, display=option.text.rstrip("\"'"), display_meta=option.kind)

    def _suggestions(self, text: str) -> list[Suggestion]:
        if text.lstrip().startswith("."):
            return _complete_shell_command(text.lstrip())
        if re.search(r":|\b(FOR|PER|BY|UNIT)\b", text, re.IGNORECASE):  # only words and columns come from the database
            self.await_engine()
        return complete(text, self.runner.connection, self.runner.parameters)


def _complete_shell_command(text: str) -> list[Suggestion]:
    name, space, argument = text.partition(" ")
    if not space:
        return [
            Suggestion(known, command.meaning, len(name))
            for known, command in COMMANDS.items()
            if known.startswith(name)
        ]
    if name == ".read":
        return complete_path(argument)
    choices = COMMANDS[name].choices() if name in COMMANDS else ()
    return [Suggestion(choice, "", len(argument)) for choice in choices if choice.lower().startswith(argument.lower())]
