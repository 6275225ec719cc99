import gzip
import json
import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from bertql.shell.cli import main

PLOT = "PLOT (SELECT * FROM (VALUES ('kake', 3), ('is', 1)) t(word, n)) n BY word"


@pytest.fixture
def bertql(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BERTQL_STORE", raising=False)
    return lambda *arguments, stdin=None: CliRunner().invoke(main, arguments, stdin, catch_exceptions=False)


def start(folder, *arguments, **environment):
    command = [sys.executable, "-m", "bertql", str(folder / "store"), *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ | environment)


@pytest.mark.parametrize(
    ("format_name", "expected"),
    [
        ("table", "word       x\n────────────\nblå   0.3333\n"),
        ("csv", "word,x\nblå,0.3333333333333333\n"),
        ("tsv", "word\tx\nblå\t0.3333333333333333\n"),
        ("json", '[{"word": "blå", "x": 0.3333333333333333}]\n'),
        ("markdown", "| word | x |\n| --- | ---: |\n| blå | 0.3333333333333333 |\n"),
    ],
)
def test_formats(bertql, format_name, expected):
    run = bertql("--format", format_name, "-c", "SELECT 'blå' AS word, 1 / 3 AS x")
    assert (run.exit_code, run.stdout, run.stderr) == (0, expected, "")


def test_commands_and_files_run_in_the_order_given_on_one_connection(bertql, tmp_path):
    (tmp_path / "next.bql.gz").write_bytes(gzip.compress("\ufeffSELECT n * 10 AS n FROM _;".encode()))
    sources = ["-c", "SELECT 1 AS n", "-f", "next.bql.gz", "-c", "SELECT n + 2 AS n FROM _", "-f", "-"]
    run = bertql("--format", "json", *sources, stdin="SELECT -n AS n FROM _")
    assert [json.loads(line) for line in run.stdout.splitlines()] == [[{"n": n}] for n in (1, 10, 12, -12)]


def test_a_script_on_standard_input_with_parameters(bertql):
    run = bertql("--format", "csv", "--set", "W=a=b'; --", stdin="SELECT $w AS w; SELECT 2 AS n")
    assert run.stdout == "w\na=b'; --\n\nn\n2\n"


def test_a_script_stops_at_its_first_error_and_names_its_file(bertql, tmp_path):
    (tmp_path / "check.bql").write_text('SELECT 1 AS n;\nASSERT (SELECT false) "got worse";\nSELECT 2 AS n;')
    run = bertql("--format", "csv", "-f", "check.bql")
    assert (run.exit_code, run.stdout) == (1, "n\n1\n")
    assert run.stderr.startswith("error: check.bql: ")
    assert "got worse" in run.stderr
    assert "line 2: ASSERT" in run.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--format", "xml"], "'xml' is not one of"),
        (["--set", "novalue"], "name=value"),
        (["--demo", "store"], "takes no STORE"),
        (["--demo", "--cluster", "unused"], "takes no --cluster"),
        (["-c", "SELECT 1", "-f", "missing.bql"], 'there is no file "missing.bql"'),
        (["-f", "latin.bql"], "latin.bql is not UTF-8"),
        ([], "standard input is not UTF-8"),
    ],
)
def test_wrong_usage_runs_nothing(bertql, tmp_path, arguments, message):
    latin = "SELECT 'blå'".encode("latin-1")
    (tmp_path / "latin.bql").write_bytes(latin)
    run = bertql(*arguments, stdin=latin)
    assert (run.exit_code, run.stdout) == (2, "")
    assert message in run.stderr


def test_a_result_sent_to_a_file_is_not_printed(bertql, tmp_path):
    run = bertql("--quiet", "-c", 'SELECT 1 AS n INTO "out.csv"')
    assert (run.exit_code, run.output) == (0, "")
    assert (tmp_path / "out.csv").read_text() == "n\n1\n"


def test_read_only(bertql, tmp_path):
    run = bertql("--read-only", "-c", "SELECT 1 AS n INTO kept")
    assert run.exit_code == 1
    assert "read-only" in run.stderr
    assert not list(tmp_path.iterdir())


def test_a_chart_stays_out_of_the_formats_that_programs_read(bertql):
    assert "kake" in bertql("-c", PLOT).stdout
    run = bertql("--format", "json", "-c", PLOT)
    assert run.stdout == ""
    assert "kake" in run.stderr


def test_echo_prints_each_statement_with_the_comments_just_above_it(bertql):
    script = "-- title\n\n-- first\n-- of two\nSELECT 1\n  AS n; -- aside\nSELECT 2 AS n"
    run = bertql("--echo", "-c", script)
    assert run.stdout == "-- first\n-- of two\nSELECT 1\n  AS n;\n\nn\n─\n1\n\nSELECT 2 AS n;\n\nn\n─\n2\n"
    assert bertql("--echo", "--format", "json", "-c", script).stdout == '[{"n": 1}]\n[{"n": 2}]\n'


def test_shell_commands(bertql, tmp_path):
    (tmp_path / "my script.bql").write_text("SELECT $word AS word")
    run = bertql(stdin=".format csv\n.set word 'ice cream'\n.timer on\n.read my script.bql\n.quit\nSELECT 1")
    assert (run.exit_code, run.stdout) == (0, "word\nice cream\n")
    assert run.stderr.endswith("s\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (".fromat csv", "Did you mean .format?"),
        (".format xml", ".format takes table, csv"),
        (".help nerest", "Did you mean NEAREST?"),
        (".set word", "takes a name and a value"),
        (".timer", "on or off"),
        (".read", "takes a file"),
    ],
)
def test_misused_shell_commands(bertql, command, message):
    run = bertql("-c", command)
    assert run.exit_code == 1
    assert message in run.stderr


def test_help_on_a_first_word_gives_all_its_statements(bertql):
    page = bertql("-c", ".help show").stdout
    assert "SHOW COLLECTION en;" in page
    assert "SHOW MODELS;" in page


def test_help_names_the_shared_clauses_that_a_query_takes(bertql):
    assert "also takes MODEL, SEED, INTO and PLOT\n" in bertql("-c", ".help confusions").stdout


def test_help_and_version_import_no_engine():
    code = (
        "import sys; from bertql.shell.cli import main\n"
        "for flag in ('--help', '--version'): main([flag], standalone_mode=False)\n"
        "assert not {'pyarrow', 'lark', 'rich', 'prompt_toolkit'} & set(sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert "--read-only" in printed
    assert printed.splitlines()[-1].startswith("bertql 0.")


def test_a_pipe_gets_utf8_and_may_close_early(tmp_path):
    query = "SELECT 'blå' AS word FROM range(200000)"
    with start(tmp_path, "--format", "csv", "-c", query, PYTHONIOENCODING="ascii") as process:
        assert process.stdout.read(10).decode() == "word\nblå\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_ends_a_script_with_one_line(tmp_path):
    script = "SELECT 1 AS n; SELECT sum(hash(range)) FROM range(100000000000)"
    with start(tmp_path, "--format", "json", "-c", script) as process:
        try:
            assert process.stdout.readline() == b'[{"n": 1}]\n'
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=120), process.returncode) == ((b"", b"interrupted\n"), 130)
        finally:
            process.kill()
