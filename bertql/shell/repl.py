"""The interactive loop. Neither an error nor Ctrl-C ends it."""

import sys
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from threading import Thread

from rich.text import Text

from bertql.common.text import listed, printable
from bertql.render.display import show
from bertql.shell.commands import Quit, is_shell_command, run_input
from bertql.shell.highlighting import highlighted
from bertql.shell.messages import report
from bertql.shell.options import FIRST_QUERY
from bertql.shell.prompt import new_prompt
from bertql.shell.runner import Runner
from bertql.shell.scripts import Script


def interact(runner: Runner, is_demo: bool) -> None:
    # LanceDB takes seconds to import, which the user spends typing. Statements wait for it, because
    # two threads that import the same packages can see them half made.
    warming = Thread(target=_import_engine, daemon=True)
    prompt = new_prompt(runner, warming.join)
    prompt.app.after_render += lambda _app: None if warming.ident else warming.start()  # or it delays the prompt
    _greet(runner, is_demo)
    try:
        while True:
            try:
                text = prompt.prompt()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            if text:
                _run(runner, text, warming)
    finally:
        if warming.is_alive():
            warming.join()  # exiting in the middle of a native import can crash


def _run(runner: Runner, text: str, warming: Thread) -> None:
    try:
        if not is_shell_command(text) or text.lstrip().lower().startswith((".read", ".help ")):
            warming.join()
        run_input(runner, Script(text))
    except KeyboardInterrupt:
        show([Text("\ncancelled", "yellow")], sys.stderr)
    except Quit, BrokenPipeError:
        raise
    except Exception as error:
        report(error)
    runner.end_output()
    print(file=sys.stderr)


def _greet(runner: Runner, is_demo: bool) -> None:
    names = [collection.name for collection in runner.connection.collections()]
    place = "the demo store" if is_demo else str(runner.connection.path)
    contents = f"with {listed(names)}" if names else "which is empty: see .help INGEST"
    lines = [
        Text.assemble((f"bertql {version('bertql')}", "bold"), printable(f" on {place}, {contents}")),
        Text("End a statement with ; and press Tab to complete. .help explains, Ctrl-D leaves.", "dim"),
    ]
    if is_demo:
        lines.append(Text.assemble(("Try: ", "dim"), highlighted(FIRST_QUERY + ";")))
    show([*lines, Text()], sys.stderr)


def _import_engine() -> None:
    with suppress(Exception):  # the first statement that needs it reports the failure
        import_module("bertql.engine.execute")
        import_module("bertql.engine.sweep")
        import_module("bertql.engine.search")
        import_module("bertql.engine.operands")
        import_module("bertql.store.tables")
