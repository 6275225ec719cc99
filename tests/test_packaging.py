"""The package works outside its checkout, installed from a wheel or from a git URL."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_installed_copy_is_whole_and_runs(checkout, tmp_path, tiny_store, package):
    target = tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", target, package(checkout)], check=True)
    shutil.rmtree(checkout)

    def modules(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.py")}

    assert modules(ROOT / "bertql") <= modules(target / "bertql")
    shipped = {path.name for path in (target / "bertql" / "stores").rglob("*")}
    assert {"demo.bql", "tour.bql", "thesis.bql", "en.txt", "no.txt", "en-no.txt"} <= shipped
    assert "catalog.json" not in shipped

    arguments = [tiny_store, "--format", "csv", "-c", 'SELECT count(*) AS n FROM (NEAREST no TO en:"cake")']
    environment = os.environ | {"PYTHONPATH": str(target)}
    run = subprocess.run(
        [sys.executable, "-c", PROGRAM, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    package_file, demo_file, *table = run.stdout.splitlines()
    assert Path(package_file).is_relative_to(target)
    assert Path(demo_file).is_relative_to(target)
    assert table == ["n", "10"]
