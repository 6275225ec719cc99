"""A file or a model that cannot be had gives one line, through each statement that asks for one."""

from pathlib import Path

import fsspec
import httpx2
import huggingface_hub
import pytest
from huggingface_hub.utils._http import default_client_factory, hf_request_event_hook

from bertql import BertqlError

READERS = {
    "INGEST more FROM {} LAYER 0": "blå kake",
    "ISOLATE more FROM {} LAYER 0": "blå",
    "IMPORT more FROM {}": "blå 1 2",
    "READ PAIRS {}": "blue blå",
    "CONFUSIONS (no SAMPLE 5) PHONES {}": "blå\tblo",
}


def failure(db, statement):
    with pytest.raises(BertqlError) as caught:
        db.query(statement)
    assert "\n" not in caught.value.message
    return f"{caught.value.message}. {caught.value.hint}"


@pytest.mark.parametrize("statement", READERS)
def test_a_file_that_is_missing_empty_or_not_utf8(db, statement):
    Path("latin.txt").write_text(READERS[statement], encoding="latin-1")
    Path("empty.txt").touch()
    assert 'no file "latn.txt". Did you mean latin.txt?' in failure(db, statement.format('"latn.txt"'))
    assert '"*.csv" matches no file' in failure(db, statement.format('"*.csv"'))
    assert "internal" not in failure(db, statement.format('"empty.txt"'))
    message = failure(db, statement.format('"latin.txt"'))
    assert message.startswith("latin.txt") and "not UTF-8" in message and 'ENCODING "cp1252"' in message
    db.query(statement.format('"latin.txt" ENCODING "cp1252"'))


@pytest.mark.parametrize(
    ("error", "remedy"),
    [(ConnectionError("Network is unreachable"), "your connection"), (ImportError("Install s3fs"), "with pip")],
)
def test_a_url_that_cannot_be_opened(db, monkeypatch, error, remedy):
    def fail(*_):
        raise error

    monkeypatch.setattr(fsspec.get_filesystem_class("memory"), "isfile", fail)
    message = failure(db, 'READ PAIRS "memory://pairs.txt"')
    assert f'"memory://pairs.txt": {error}' in message and remedy in message


@pytest.fixture
def hub_answers(monkeypatch, tmp_path):
    """Puts an error code in place of the hub, so that no request leaves the process. None is offline mode."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))

    def answer(code):
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", code is None)
        transport = httpx2.MockTransport(lambda _: httpx2.Response(401, headers={"X-Error-Code": code}))
        hooks = {"request": [hf_request_event_hook]}  # which is what refuses a request when offline
        huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=transport, event_hooks=hooks))

    yield answer
    huggingface_hub.set_client_factory(default_client_factory)


@pytest.mark.parametrize(
    ("code", "cause"), [("RepoNotFound", "no such model"), ("GatedRepo", "it is gated"), (None, "cannot be reached")]
)
def test_a_model_that_is_unknown_gated_or_out_of_reach(db, hub_answers, code, cause):
    hub_answers(code)
    message = failure(db, """USE MODEL "some/model"; ISOLATE more FROM (SELECT 'cake')""")
    assert message.startswith("cannot load the model some/model: ") and cause in message
