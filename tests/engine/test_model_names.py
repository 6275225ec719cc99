"""What models are called, and models from a hub revision or from memory, end to end."""

import gc
import re
import shutil
import weakref
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import ResolvedRevision
from plain_forward import assert_close, plain_tiny

import bertql
from bertql.common.errors import BertqlError
from bertql.common.models import DEFAULT_MODEL

BUILD = "ISOLATE food FROM (VALUES ('cake'), ('milk')) PRECISION float32"


def vectors(db, query):
    return np.array([row["vector"] for row in db.query(f"VECTORS {query} LAYER ALL")])


def cake(folder):
    return plain_tiny(folder).vector(" cake", 1, 5)


def current(db):
    return next(row for row in db.query("SHOW MODELS") if row["current"])


def test_a_stored_alias_cannot_be_given_to_another_model(empty_db, tiny_model):
    empty_db.query(BUILD)
    with bertql.connect(empty_db.path, quiet=True) as later:
        for statement, folder in (
            ("USE MODEL $m AS tiny", tiny_model(seed=1)),
            ("USE MODEL $m AS tiny RANDOM", "tiny"),
        ):
            with pytest.raises(BertqlError, match="tiny already means"):
                later.query(statement, m=folder)
            assert (current(later)["location"], current(later)["random"]) == (tiny_model(), False)
        later.query("USE MODEL $m AS tiny; DROP COLLECTION food", m=tiny_model())
        later.query(f"USE MODEL $m AS tiny; {BUILD}", m=tiny_model(seed=1))
    with bertql.connect(empty_db.path, quiet=True) as last:
        assert_close(vectors(last, 'food@tiny:"cake"'), cake(tiny_model(seed=1)))


def test_an_alias_that_another_connection_stored_meanwhile_stops_a_build(empty_db, tiny_model):
    with bertql.connect(empty_db.path, quiet=True) as other:
        other.query(f"USE MODEL $m AS tiny; {BUILD}", m=tiny_model(seed=1))
    with pytest.raises(BertqlError, match="tiny already means"):
        empty_db.query(BUILD)
    empty_db.query(f"USE MODEL $m AS mine; {BUILD}", m=tiny_model())
    assert_close(vectors(empty_db, 'food@mine:"cake"'), cake(tiny_model()))
    assert_close(vectors(empty_db, 'food@tiny:"cake"'), cake(tiny_model(seed=1)))


def test_a_name_that_is_both_an_alias_and_a_folder_is_refused_and_the_hint_works(empty_db, tiny_model, tmp_path):
    folder = str(shutil.copytree(tiny_model(seed=1), tmp_path / "tiny"))
    with pytest.raises(BertqlError, match="both a folder and the alias") as raised:
        empty_db.query('USE MODEL "tiny"')
    for statement, location in (('USE MODEL "./tiny"', folder), ("USE MODEL tiny", tiny_model())):
        assert statement in raised.value.hint
        empty_db.query(statement)
        assert current(empty_db)["location"] == location
    empty_db.query('USE MODEL "./tiny" AS tiny; USE MODEL "tiny"')
    assert current(empty_db)["location"] == folder


def test_a_model_keeps_its_names_when_it_gets_an_alias(empty_db, tiny_model, tmp_path):
    folder = str(shutil.copytree(tiny_model(seed=1), tmp_path / "runs" / "tuned"))
    empty_db.query(f'USE MODEL "runs/tuned"; {BUILD}; USE MODEL "runs/tuned" AS best; USE MODEL "best" AS latest')
    for name in ("tuned", "best", "latest", '"runs/tuned"', f'"{folder}"'):
        assert_close(vectors(empty_db, f'food@{name}:"cake"'), cake(tiny_model(seed=1)))
    assert current(empty_db)["model"] == "latest"


def test_no_two_models_have_one_label(empty_db, tiny_model, tmp_path):
    folder = str(shutil.copytree(tiny_model(seed=1), tmp_path / "runs" / "tuned"))
    empty_db.query(f'USE MODEL "runs/tuned"; {BUILD}; USE MODEL "tiny" AS tuned')
    assert {row["model"] for row in empty_db.query("SHOW MODELS")} >= {folder, "tuned"}
    with pytest.raises(BertqlError, match="gpt2 is the id of another model"):
        empty_db.query('USE MODEL "gpt2" AS gpt2 RANDOM')
    empty_db.query('USE MODEL "gpt2" AS gpt2; USE MODEL "gpt2" AS untrained RANDOM')


def test_two_revisions_of_one_id_share_a_store(empty_db, tiny_model, tmp_path, monkeypatch):
    commits, folders = {None: "a" * 40, "step1000": "b" * 40}, {None: tiny_model(), "step1000": tiny_model(seed=1)}
    for revision, commit in commits.items():
        shutil.copytree(folders[revision], tmp_path / "hub" / "models--org--model" / "snapshots" / commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(
        "bertql.encoder.loading.resolve_revision", lambda _, revision: ResolvedRevision(commits[revision])
    )
    empty_db.query(f'USE MODEL "org/model" AS final; {BUILD}; USE MODEL "org/model" REVISION "step1000"; {BUILD}')
    commits["step1000"] = commits[None]  # the branch moves on

    with bertql.connect(empty_db.path, quiet=True) as later:
        models = [(row["model"], row["revision_name"], row["revision"]) for row in later.query("SHOW MODELS")]
        assert models[:2] == [("final", None, "a" * 40), ("model@step1000", "step1000", "b" * 40)]
        assert_close(vectors(later, 'food:"[cake]"'), cake(folders[None]))
        for statement in ('USE MODEL "model@step1000"', 'USE MODEL "org/model" REVISION "step1000" AS early'):
            later.query(statement)
            for query in ('food:"cake"', 'food:"[cake]"'):
                assert_close(vectors(later, query), cake(folders["step1000"]))
        with pytest.raises(BertqlError, match="only a model on the hub has revisions"):
            later.query('USE MODEL $m REVISION "step1000"', m=tiny_model())


@pytest.fixture
def loaded(tiny_model):
    folder = tiny_model(with_head=True)
    model = transformers.AutoModelForMaskedLM.from_pretrained(folder).train()
    return folder, model, transformers.AutoTokenizer.from_pretrained(folder)


def train(model):
    with torch.no_grad():
        model.bert.encoder.layer[2].output.dense.weight.mul_(-1)


def test_a_model_in_memory_is_compared_with_its_base_and_not_with_its_later_self(empty_db, loaded):
    folder, model, tokenizer = loaded
    empty_db.use_model(model, tokenizer, name="Base")
    empty_db.query(BUILD)
    train(model)
    assert_close(vectors(empty_db, 'food:"[cake]"'), cake(folder))
    with pytest.raises(BertqlError, match="base already means"):
        empty_db.use_model(model, tokenizer, name="base")
    empty_db.use_model(model, tokenizer, name="tuned")
    empty_db.query(BUILD)
    result = empty_db.query("SIMILARITY food@base, food@tuned BY word DETAIL")
    assert len(result) == 10 and all((row["similarity"] > 0.9999) == (row["layer"] <= 2) for row in result)
    assert_close(vectors(empty_db, 'food@base:"[cake]"'), cake(folder))
    assert model.training and model(**tokenizer("a cake", return_tensors="pt")).logits.requires_grad


def test_a_later_connection_reads_stored_vectors_and_needs_the_model_again_to_encode(empty_db, loaded):
    folder, model, tokenizer = loaded
    empty_db.use_model(model, tokenizer, name="tuned")
    empty_db.query(BUILD)
    with bertql.connect(empty_db.path, quiet=True) as later:
        assert_close(vectors(later, 'food@tuned:"cake"'), cake(folder))
        for statement in ('VECTORS food:"[cake]"', 'VECTORS "a [cake]"', "ISOLATE more FROM (VALUES ('tea'))"):
            with pytest.raises(BertqlError, match=r"(?s)earlier connection.*use_model"):
                later.query(statement)
        later.use_model(model, tokenizer, name="tuned")
        assert_close(vectors(later, 'food:"[cake]"'), cake(folder))


def test_a_model_in_memory_is_freed_with_its_last_name(empty_db, loaded):
    _, model, tokenizer = loaded
    train(model)
    empty_db.use_model(model, tokenizer, name="tuned")
    empty_db.query('VECTORS "a [cake]"')
    [first] = map(weakref.ref, empty_db._session.models._snapshots.values())
    train(model)
    empty_db.use_model(model, tokenizer, name="tuned")
    gc.collect()
    assert first() is None


def test_a_model_in_memory_needs_a_name_and_no_cluster(tmp_path, loaded):
    _, model, tokenizer = loaded
    with bertql.connect(tmp_path / "store", quiet=True, cluster=Mock(["scheduler_info"])) as db:
        with pytest.raises(BertqlError, match="cannot name a model"):
            db.use_model(model, tokenizer, name="my model")
        db.use_model(model, tokenizer, name="tuned")
        with pytest.raises(BertqlError, match="cannot build on a cluster"):
            db.query(BUILD)


def test_a_probe_reads_the_head_of_a_model_in_memory_under_any_torch_settings(empty_db, loaded, demo_files):
    folder, model, tokenizer = loaded
    script = """INGEST en FROM $en CONTEXT LINES SPLIT pieces LIMIT 60 LAYER 2;
        PROBE en OFFSET 1 SOLVER fast, softmax EPOCHS 1"""
    empty_db.query("USE MODEL $m", m=folder)
    expected = [row["loss"] for row in empty_db.query(script, **demo_files)]
    empty_db.use_model(model, tokenizer, name="tuned")
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
            found = [row["loss"] for row in empty_db.query(script, **demo_files)]
    finally:
        torch.set_default_dtype(torch.float32)
    assert found == pytest.approx(expected, rel=1e-4)


def test_the_manuals_statements_run(tiny_model, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_model(), DEFAULT_MODEL)
    with bertql.connect("store", quiet=True) as db:
        for block in re.findall(r"^```sql\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
            assert [row["model"] for row in db.query(block.replace("LAYER 8", "LAYER 3"))] == ["mbert", "untrained"]
