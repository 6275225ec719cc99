import shutil
import signal
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import bertql
from bertql.common.models import DEFAULT_MODEL

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C, and so would its children

BUILD_DEMO = """
    USE MODEL $model AS tiny;
    INGEST en FROM $en CONTEXT LINES;
    INGEST no FROM $no CONTEXT LINES;
    READ PAIRS $dictionary INTO dictionary
"""


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Gives the folder of an untrained model of a family: 4 blocks, 32 wide, 64 positions."""
    from tiny_models import save_tiny_model

    @cache
    def build(family="bert-cased", **options):
        return save_tiny_model(family, tmp_path_factory.mktemp(family), **options)

    return build


@pytest.fixture(scope="session")
def demo_files():
    from importlib.resources import files

    folder = files("bertql.stores") / "demo"
    return {"en": str(folder / "en.txt"), "no": str(folder / "no.txt"), "dictionary": str(folder / "en-no.txt")}


@pytest.fixture(scope="session")
def tiny_store(tmp_path_factory, tiny_model, demo_files):
    """The demo store (en, no and dictionary) under the tiny BERT, with layers 0..4. Tests must not write to it."""
    path = tmp_path_factory.mktemp("tiny") / "store"
    with bertql.connect(path, quiet=True) as connection:
        connection.query(BUILD_DEMO, model=tiny_model(), **demo_files)
    return path


@pytest.fixture(scope="module")
def demo_checkout(tmp_path_factory, demo_files):
    """Where the manual's examples run: the demo's files and store, and a folder named like mBERT in its place."""
    import tiny_models

    folder = tmp_path_factory.mktemp("manual")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(tiny_models, "DEPTH", 12)
        tiny_models.save_tiny_model("bert-cased", DEFAULT_MODEL, with_head=True, with_mask=True)
        shutil.copytree(Path(demo_files["en"]).parent, "stores/demo")
        with bertql.connect("demo", quiet=True) as db:
            db.query(BUILD_DEMO, model=DEFAULT_MODEL, **demo_files)
    return folder


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """No test writes into the checkout."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def store_copy(tiny_store, tmp_path):
    return shutil.copytree(tiny_store, tmp_path / "store")


@pytest.fixture
def db(store_copy):
    """A connection to a private copy of the tiny store."""
    with bertql.connect(store_copy, quiet=True) as connection:
        yield connection


@pytest.fixture
def empty_db(tiny_model, tmp_path):
    with bertql.connect(tmp_path / "store", quiet=True) as connection:
        connection.query("USE MODEL $model AS tiny", model=tiny_model())
        yield connection
