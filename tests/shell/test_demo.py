"""The demo, its tour and the examples in .help, on an untrained model as deep as the real one."""

import shutil
from importlib.resources import files

import pytest
import tiny_models
from click.testing import CliRunner

from bertql.common.errors import BertqlError
from bertql.common.models import DEFAULT_MODEL
from bertql.shell import demo
from bertql.shell.cli import main
from bertql.shell.help_topics import topic, topic_names


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiny_models, "DEPTH", 12)
        folder = tiny_models.save_tiny_model(
            "bert-cased", tmp_path_factory.mktemp("model"), with_head=True, with_mask=True
        )
        patch.setattr("bertql.engine.models.DEFAULT_MODEL", folder)
        yield folder


@pytest.fixture(scope="module")
def first_run(model, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    tour = str(files("bertql.stores") / "tour.bql")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "user_cache_path", lambda name: cache / name)
        return cache, CliRunner().invoke(main, ["--demo", "--read-only", "--echo", "-f", tour])


@pytest.fixture
def built(first_run, tmp_path, monkeypatch):
    """A private copy of the cache folder that the first run filled."""
    cache = shutil.copytree(first_run[0], tmp_path / "cache")
    monkeypatch.setattr(demo, "user_cache_path", lambda name: cache / name)


def test_the_first_run_builds_the_demo_and_shows_the_tour(first_run):
    _, run = first_run
    assert run.exit_code == 0, run.stderr
    assert run.stderr.startswith("Building the demo store")
    assert run.stdout.startswith("-- Multilingual BERT")
    assert "★ best layer by p_at_1" in run.stdout


def test_a_finished_demo_is_opened_without_a_build(built, monkeypatch):
    monkeypatch.delattr(demo, "_build")
    with demo.connect_demo(read_only=True) as connection:
        counts = "SELECT (SELECT count(*) FROM no.contexts) AS lines, count(*) AS pairs FROM dictionary"
        assert connection.query(counts)[0] == {"lines": 380, "pairs": 815}
        with pytest.raises(BertqlError, match="read-only"):
            connection.query("DROP COLLECTION en")


def test_an_unfinished_demo_is_finished_without_building_a_part_twice(built):
    with demo.connect_demo() as connection:
        connection.query("DROP COLLECTION no; DROP TABLE dictionary")
        [english] = connection.collections()
    with demo.connect_demo() as connection:
        assert connection.collections()[0] == english
        assert [collection.name for collection in connection.collections()] == ["en", "no"]
        assert connection.table_names() == ["dictionary"]


def test_other_text_gets_another_folder(monkeypatch):
    before = demo.demo_path()
    monkeypatch.setitem(demo.INPUTS, "english", "demo/no.txt")
    assert demo.demo_path() != before


def test_every_help_example_runs_on_the_demo(built, model):
    with demo.connect_demo(quiet=True) as connection:
        for name in topic_names():
            result = connection.query(topic(name).example.replace(DEFAULT_MODEL, model))
            assert result is None or len(result), topic.name
