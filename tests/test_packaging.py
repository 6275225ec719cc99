"""The package works outside its checkout, installed from a wheel or from a git URL."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip", "-q"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]
PROGRAM = """
import importlib.resources, bertql
from bertql.shell.cli import main
print(bertql.__file__)
print(importlib.resources.files("bertql.stores") / "demo" / "en.txt")
main()
"""


@pytest.fixture
def checkout(tmp_path):
    source = tmp_path / "checkout"
    for name in ("bertql", "grammar", "stores/demo"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for path in (ROOT / "pyproject.toml", ROOT / "README.md", *(ROOT / "stores").glob("*.*")):
        shutil.copy(path, source / path.relative_to(ROOT))
    (source / "stores" / "built").mkdir()
    (source / "stores" / "built" / "catalog.json").write_text("{}")
    return source


def as_wheel(source):
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", source.parent, source], check=True)
    return next(source.parent.glob("*.whl"))


def as_git_url(source):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Everything"]):
        subprocess.run(["git", *arguments], cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize(("package", "word"), [(as_wheel, 'en:"a [cake] to eat"'), (as_git_url, 'en:"cake"')])
def test_installed_copy_is_whole_and_runs_silently(checkout, tmp_path, tiny_store, package, word):
    target = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", target, package(checkout)], check=True)
    shutil.rmtree(checkout)

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("[!.]*.*") if path.suffix != ".pyc"}

    assert files(ROOT / "bertql") <= files(target / "bertql")
    shipped = {path.name for path in (target / "bertql" / "stores").rglob("*")}
    assert {"demo.bql", "tour.bql", "thesis.bql", "en.txt", "no.txt", "en-no.txt"} <= shipped
    assert "catalog.json" not in shipped

    arguments = [tiny_store, "--quiet", "--format", "csv", "-c", f"SELECT count(*) AS n FROM (NEAREST no TO {word})"]
    environment = os.environ | {"PYTHONPATH": str(target)}
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (0, "")
    package_file, demo_file, *table = run.stdout.splitlines()
    assert Path(package_file).is_relative_to(target)
    assert Path(demo_file).is_relative_to(target)
    assert table == ["n", "10"]


def test_the_least_version_of_each_library_is_of_the_series_that_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line)
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in map(Requirement, group):
            tested = pins[canonicalize_name(requirement.name)]
            [least] = [bound.version for bound in requirement.specifier if bound.operator == ">="]
            assert tested in requirement.specifier, requirement
            assert least.split(".")[:2] == tested.split(".")[:2], requirement


@pytest.mark.parametrize(
    ("working", "chosen"),
    [
        (["python3.14", "python3.15", "python3"], "python3.14"),
        (["python3.15", "python3"], "python3.15"),
        (["python3"], "python3"),
    ],
)
def test_make_passes_over_a_python_that_is_only_a_shim(tmp_path, working, chosen):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("python3.14", "python3.15", "python3"):
        runs = "[ ! -e constraints.txt ]" if name in working else "false"  # in the checkout, pyenv allows only 3.14
        (tmp_path / name).write_text(f"#!/bin/sh\n{runs} && echo /real/{name}\n")
        (tmp_path / name).chmod(0o755)
    command = [shutil.which("make"), "--dry-run", "demo"]
    steps = subprocess.check_output(command, cwd=tmp_path, env={"PATH": str(tmp_path)}, text=True)
    assert f'"/real/{chosen}" -m venv .venv' in steps
    assert "[dev]" not in steps
