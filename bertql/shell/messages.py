"""How the command line and the REPL report a failure."""

import os
import sys

import click

from bertql.common.errors import BertqlError


def report(error: Exception) -> None:
    if isinstance(error, OSError):
        error = BertqlError(f"input or output failed: {error.strerror or error}", "Check the free space.")
    elif not isinstance(error, BertqlError):
        error = BertqlError(f"internal error ({type(error).__name__}: {error})", "Please report it.")
    label = "error:" if os.environ.get("NO_COLOR") else click.style("error:", fg="red", bold=True)
    click.echo(f"{label} {error}", file=sys.stderr)
