"""The shell's own commands, which start with a dot. Each is registered together with its help."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bertql.common.errors import BertqlError, suggest
from bertql.common.text import listed, printable
from bertql.render.display import show
from bertql.shell import help_pages
from bertql.shell.help_topics import topic_names
from bertql.shell.options import FORMATS, PARAMETER_NAME
from bertql.shell.runner import Runner
from bertql.shell.scripts import STANDARD_INPUT, Script, read_scripts

Action = Callable[[Runner, str], None]

# What people type first in any shell.
_BARE_WORDS = {"help": ".help", "quit": ".quit", "exit": ".quit", ".exit": ".quit"}


class Quit(Exception):
    """The user asked to leave."""


@dataclass(frozen=True)
class ShellCommand:
    usage: str
    meaning: str
    choices: Callable[[], Sequence[str]]  # for completion
    action: Action


COMMANDS: dict[str, ShellCommand] = {}


def is_shell_command(text: str) -> bool:
    return text.lstrip().startswith(".") or text.strip().rstrip(";").lower() in _BARE_WORDS


def run_input(runner: Runner, script: Script) -> None:
    """Run one shell command, or statements."""
    if script.file or not is_shell_command(script.text):
        runner.run(script)
        return
    line, _, rest = script.text.strip().partition("\n")
    typed, _, argument = line.strip().removesuffix(";").partition(" ")
    name = _BARE_WORDS.get(typed.lower(), typed.lower())
    if name not in COMMANDS:
        raise BertqlError(f"{typed} is not a command", suggest(name, COMMANDS, f"There are {listed(COMMANDS)}."))
    COMMANDS[name].action(runner, argument.strip())
    if rest:
        run_input(runner, Script(rest))


def _command(usage: str, meaning: str, choices: Callable[[], Sequence[str]] = tuple) -> Callable[[Action], Action]:
    def register(action: Action) -> Action:
        COMMANDS[usage.split()[0]] = ShellCommand(usage, meaning, choices, action)
        return action

    return register


@_command(".help [topic]", "this overview, or a topic's syntax and an example", topic_names)
def _help(_runner: Runner, topic: str) -> None:
    usages = {command.usage: command.meaning for command in COMMANDS.values()}
    if not topic:
        show(help_pages.overview(usages), sys.stdout)
    elif topic.lower() in COMMANDS:
        command = COMMANDS[topic.lower()]
        print(f"{command.usage}  {command.meaning}")
    else:
        show(help_pages.page(topic), sys.stdout)


@_command(".format [name]", f"print results as {listed(FORMATS, 'or')}", lambda: FORMATS)
def _format(runner: Runner, name: str) -> None:
    if name:
        runner.format = _one_of(FORMATS, name, ".format")
    else:
        print(runner.format)


@_command(".set [name value]", "bind $name, or list the parameters")
def _set(runner: Runner, setting: str) -> None:
    if not setting:
        print("\n".join(printable(f"${name} = {value}") for name, value in runner.parameters.items()) or "none set")
    elif match := re.fullmatch(rf"{PARAMETER_NAME}(?:\s*=\s*|\s+)(.+)", setting):
        runner.parameters[match[1].lower()] = _unquoted(match[2])
    else:
        raise BertqlError(".set takes a name and a value", "For example: .set word cake")


@_command(".timer on|off", "print how long each statement takes", lambda: ("on", "off"))
def _timer(runner: Runner, state: str) -> None:
    runner.timer = _one_of(("on", "off"), state, ".timer") == "on"


@_command(".read file", "run a script")
def _read(runner: Runner, path: str) -> None:
    if path in ("", STANDARD_INPUT):
        raise BertqlError(".read takes a file", "For example: .read scores.bql")
    for script in read_scripts(_unquoted(path)):
        runner.run(script)


@_command(".quit", "leave; so does Ctrl-D")
def _quit(_runner: Runner, _argument: str) -> None:
    raise Quit


def _one_of(choices: Sequence[str], typed: str, command: str) -> str:
    if typed.lower() not in choices:
        raise BertqlError(f"{command} takes {listed(choices, 'or')}", suggest(typed, choices))
    return typed.lower()


def _unquoted(text: str) -> str:
    quote = text[0]
    return text[1:-1].replace(quote * 2, quote) if len(text) > 1 and quote == text[-1] and quote in "\"'" else text
