"""The command line. The engine is imported only once the arguments have been found sound."""

import io
import os
import re
import sys
from contextlib import suppress
from typing import Any

import click

from bertql.common.devices import DEVICES
from bertql.shell.messages import report
from bertql.shell.options import FIRST_QUERY, FORMATS, PARAMETER_NAME
from bertql.shell.scripts import STANDARD_INPUT, Script, read_scripts

FAILED, WRONG_USAGE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141

EXAMPLES = f"""\b
Examples:
  bertql --demo
  bertql --demo -c '{FIRST_QUERY}'
  bertql stores/news -f scores.bql --set layer=8 --format csv
  bertql -c '.help RETRIEVE'

The exit status is 0, 1 for a failed statement or assertion, or 2 for wrong usage."""


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Also keeps the order of -c and -f, which click gathers apart."""
        order = [option.name for option in self.make_parser(ctx).parse_args(list(args))[2]]
        remaining = super().parse_args(ctx, args)
        given = {name: iter(ctx.params.pop(name, ())) for name in ("command", "file")}
        ctx.params["sources"] = [(name, next(given[name])) for name in order if name in given]
        return remaining


def _parameters(_context: click.Context, _option: click.Parameter, settings: tuple[str, ...]) -> dict[str, str]:
    parameters = {}
    for setting in settings:
        if not (match := re.fullmatch(f"{PARAMETER_NAME}=(.*)", setting, re.DOTALL)):
            raise click.BadParameter(f"{setting!r} is not of the form name=value.")
        parameters[match[1].lower()] = match[2]
    return parameters


@click.command("bertql", cls=_Command, epilog=EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("store", required=False)
@click.option("-c", "--command", multiple=True, metavar="STATEMENTS", help="Run these statements. May be repeated.")
@click.option("-f", "--file", multiple=True, metavar="SCRIPT", help="Run a script; - is standard input.")
@click.option("--demo", is_flag=True, help="Open the English-Norwegian demo store, building it on first use.")
@click.option("--format", "format_name", type=click.Choice(FORMATS, False), default="table", help="How results print.")
@click.option("--set", "parameters", multiple=True, metavar="NAME=VALUE", callback=_parameters, help="Bind $NAME.")
@click.option("--device", type=click.Choice(DEVICES), help="By default, the best one present.")
@click.option("--cluster", metavar="ADDRESS", help="Run builds on the workers of this Dask scheduler.")
@click.option("--read-only", is_flag=True, help="Refuse every change to the store.")
@click.option("--echo", is_flag=True, help="Print each statement and its comments before its result.")
@click.option("-q", "--quiet", is_flag=True, help="Print no progress and no notes.")
@click.version_option(package_name="bertql", message="bertql %(version)s")
def main(store: str | None, demo: bool, sources: list[tuple[str, str]], **options: Any) -> None:
    """Query BERT word vectors.

    STORE is a folder: by default $BERTQL_STORE, then stores/default. Without -c or -f, statements are read from
    standard input, or at a prompt if that is a terminal.
    """
    if demo and store is not None:
        raise click.UsageError("--demo opens its own store, so it takes no STORE.")
    if demo and options["cluster"] is not None:
        raise click.UsageError("--demo keeps its store on this machine, so it takes no --cluster.")
    _prepare_streams()
    status = WRONG_USAGE
    try:
        scripts = _scripts(sources)
        status = FAILED
        _run(scripts, store, demo, **options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        click.echo("interrupted", err=True)
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        _discard_output()
        sys.exit(PIPE_CLOSED)
    except Exception as error:
        report(error)
        if isinstance(error, OSError):
            _discard_output()
        sys.exit(status)


def _scripts(sources: list[tuple[str, str]]) -> list[Script] | None:
    """All are read before any runs, so a misspelt path cannot waste a build. None asks for the REPL."""
    if not sources:
        return None if sys.stdin.isatty() else read_scripts(STANDARD_INPUT)
    return [script for kind, text in sources for script in (read_scripts(text) if kind == "file" else [Script(text)])]


def _run(
    scripts: list[Script] | None,
    store: str | None,
    demo: bool,
    *,
    format_name: str,
    parameters: dict[str, str],
    echo: bool,
    cluster: str | None,
    **settings: Any,
) -> None:
    from bertql.api.connection import connect
    from bertql.shell.commands import Quit, run_input
    from bertql.shell.demo import connect_demo
    from bertql.shell.runner import Runner

    connection = connect_demo(**settings) if demo else connect(store, cluster=cluster, **settings)
    with connection, suppress(Quit):
        runner = Runner(connection, format_name, parameters, echo)
        if scripts is None:
            from bertql.shell.repl import interact

            runner.timer = not settings["quiet"]
            interact(runner, demo)
        for script in scripts or ():
            run_input(runner, script)


def _prepare_streams() -> None:
    """A pipe gets UTF-8 and exact line ends whatever the locale, and a terminal what it can show."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        if sys.stdout.isatty():
            sys.stdout.reconfigure(errors="replace")
        else:
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def _discard_output() -> None:
    """Python flushes once more as it exits, and would complain when that fails too."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
