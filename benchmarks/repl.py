"""The REPL in a pseudo-terminal, driven as a user would."""

import os
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pexpect

BERTQL = str(Path(sys.executable).with_name("bertql"))
_TIMER = re.compile(r"\x1b\[2m[\d.]+ m?s\x1b")


@contextmanager
def repl(*arguments):
    """Once its prompt shows, gives a function that runs a statement and waits for its end."""
    with tempfile.TemporaryDirectory() as history:
        settings = {"TERM": "xterm-256color", "NO_COLOR": "", "PROMPT_TOOLKIT_NO_CPR": "1", "XDG_STATE_HOME": history}
        process = pexpect.spawn(BERTQL, list(map(str, arguments)), env=os.environ | settings, encoding="utf-8")
        process.delaybeforesend, process.timeout = None, 600

        def enter(statement):
            process.send(f"\x1b[200~{statement};\x1b[201~\r")  # pasted, so that typing takes no time
            assert process.expect([_TIMER, "error"]) == 0, f"{statement} failed"
            process.expect("bertql>")

        try:
            process.expect("bertql>")
            yield enter
        finally:
            process.close(force=True)
