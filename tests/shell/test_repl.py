"""The REPL in a real pseudo-terminal, read through a terminal emulator."""

import os
import re
import sys
import time
from contextlib import suppress

import pexpect
import pyte
import pytest

ROWS, COLUMNS = 60, 100
PATIENCE = 120  # seconds; a loaded machine is slow, not wrong
UP, CTRL_C, CTRL_D, CTRL_L = "\x1b[A", "\x03", "\x04", "\x0c"


class Terminal:
    def __init__(self, store, state_folder):
        environment = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS")}
        environment |= {"TERM": "xterm-256color", "XDG_STATE_HOME": str(state_folder), "PYTHONUTF8": "1"}
        self.process = pexpect.spawn(
            sys.executable, ["-m", "bertql", str(store)], env=environment, dimensions=(ROWS, COLUMNS), timeout=PATIENCE
        )
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.screen.write_process_input = self.process.send  # answers where the cursor is
        self.stream = pyte.ByteStream(self.screen)
        self.wait_for(r"^bertql>\Z")

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip()

    def wait_for(self, pattern):
        deadline = time.monotonic() + PATIENCE
        while not re.search(pattern, self.text, re.MULTILINE):
            assert time.monotonic() < deadline, f"no {pattern!r} on this screen:\n{self.text}"
            with suppress(pexpect.TIMEOUT):
                self.stream.feed(self.process.read_nonblocking(65536, timeout=0.2))
        return self.text

    def type(self, keys, until):
        self.process.send(keys)
        return self.wait_for(until)

    def enter(self, keys):
        """Returns the screen at the next prompt."""
        return self.type(keys + "\r", until=r"\n\nbertql>\Z")

    def clear(self):
        self.type(CTRL_C, until=r"\nbertql>\Z")
        self.type(CTRL_L, until=r"\Abertql>\Z")

    def leave(self, keys):
        self.process.send(keys)
        self.process.expect(pexpect.EOF)
        self.process.close()
        return self.process.exitstatus


@pytest.fixture(scope="module")
def state_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


@pytest.fixture(scope="module")
def session(tiny_store, state_folder):
    terminal = Terminal(tiny_store, state_folder)
    yield terminal
    terminal.process.close(force=True)


@pytest.fixture
def repl(session):
    session.clear()
    return session


def test_a_statement_goes_on_until_its_semicolon_and_is_timed(repl):
    assert re.fullmatch(
        r"bertql> SELECT 'a;\n   \.\.\.> b' AS text,\n   \.\.\.> 6 \* 7 AS n;\n"
        r"text   n\n─+\na; b  42\n[\d.]+ m?s\n\nbertql>",
        repl.enter("SELECT 'a;\rb' AS text,\r6 * 7 AS n;"),
    )


def test_an_empty_line_also_runs_it(repl):
    assert "\n42\n" in repl.enter("SELECT 6 * 7 AS n\r")


def test_keywords_and_strings_are_coloured(repl):
    repl.type('NEAREST no TO "cake"', until='"cake"')
    line = repl.screen.buffer[0]
    assert [line[repl.text.index(word)].fg for word in ("NEAREST", "no", "cake")] == ["blue", "default", "green"]


def test_tab_completes_a_keyword_a_collection_and_a_word(repl):
    repl.type("neare\t", until="> NEAREST$")
    repl.type(" n\t", until="> NEAREST no$")
    repl.type(' TO en:"grandmot\t', until='en:"grandmother"$')
    assert re.search(r"rank +word +similarity", repl.enter(";"))


def test_enter_takes_a_choice_from_the_menu_without_running(repl):
    repl.type("VECTORS en.\t", until=r"words +table\n +tokens +table")
    repl.type("\t\t\r LAYER", until=r"\Abertql> VECTORS en\.tokens LAYER\Z")


def test_help(repl):
    assert re.search(r"\.timer on\|off +print how long", repl.enter(".help"))
    repl.clear()
    assert 'Example\n  NEAREST no TO en:"cake"' in repl.enter(".help nearest")


def test_an_error_points_at_its_cause_and_the_session_goes_on(repl):
    screen = repl.enter('NEAREST no TO en:"cake" LAYR 1;')
    assert '\nerror: unexpected LAYR in NEAREST\n  NEAREST no TO en:"cake" LAYR 1;\n' + " " * 26 + "^^^^\n" in screen


def test_the_best_layer_is_starred(repl):
    [starred] = re.findall(r"^ *★ (\d+) ", repl.enter("RETRIEVE no FROM en USING dictionary;"), re.MULTILINE)
    repl.clear()
    assert f"\nbest {starred}\n" in repl.enter(
        "SELECT 'best ' || layer AS b FROM _ ORDER BY p_at_1 DESC, layer LIMIT 1;"
    )


def test_ctrl_c_cancels_the_statement_only(repl):
    repl.type("SELECT 6 * 7 AS n; SELECT sum(hash(range)) FROM range(100000000000);\r", until=r"^42\n[\d.]+ m?s")
    time.sleep(0.5)  # so that the signal most likely finds DuckDB at work
    repl.type(CTRL_C, until=r"cancelled\n\nbertql>\Z")
    repl.clear()
    assert "\n43\n" in repl.enter("SELECT n + 1 AS n FROM _;")


def test_history_lasts_across_sessions_and_ctrl_d_leaves(repl, tiny_store, state_folder):
    repl.enter("SELECT 'remembered'\rAS word;")
    later = Terminal(tiny_store, state_folder)
    try:
        later.type(UP, until=r"bertql> SELECT 'remembered'\n   \.\.\.> AS word;\Z")
        later.clear()
        assert later.leave(CTRL_D) == 0
    finally:
        later.process.close(force=True)
