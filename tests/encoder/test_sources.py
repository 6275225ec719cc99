"""Models from a revision on the hub, and from memory."""

import copy
import gc
import shutil

import httpx2
import pytest
import torch
import transformers
from huggingface_hub import ResolvedRevision, errors
from plain_forward import assert_close
from tiny_encoders import SHORT, encode, encoder_of, expected, folder_of, info_of

from bertql.common.errors import BertqlError
from bertql.common.models import ModelName
from bertql.encoder.loading import default_prefix, describe, load_language_model, load_network
from bertql.encoder.snapshots import take_snapshot


def test_a_revision_joins_a_models_identity_only_when_it_has_one():
    name = ModelName("org/model")
    assert name.identity == name.at_revision("main").identity == ("org/model", False)
    assert name.at_revision("step1000").identity == ("org/model", False, "step1000")
    assert ModelName("org/model", True).at_revision("refs/pr/4").short == "model@refs/pr/4-random"
    for model, revision in ((ModelName("/a/folder"), "step1"), (name, ""), (name, "a/../../b"), (name, "step 1")):
        with pytest.raises(BertqlError, match="revision"):
            model.at_revision(revision)


def test_a_revision_is_loaded_from_the_commit_that_it_names(tmp_path, monkeypatch):
    commits = {None: "a" * 40, "step1000": "b" * 40}
    folders = dict(zip(commits, (folder_of("bert-cased"), folder_of("roberta")), strict=True))
    for revision, commit in commits.items():
        shutil.copytree(folders[revision], tmp_path / "models--org--model" / "snapshots" / commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr(
        "bertql.encoder.loading.resolve_revision", lambda _, revision: ResolvedRevision(commits[revision])
    )
    for revision, commit in commits.items():
        info = describe(ModelName("org/model", revision=revision))
        assert info.revision == commit
        assert_close(encode(encoder_of(info)[0], SHORT), expected(folders[revision], SHORT))


NOT_FOUND = httpx2.Response(404, request=httpx2.Request("GET", "https://hub.invalid"))


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (errors.RevisionNotFoundError("", response=NOT_FOUND), "org/model@v2: the hub has no such revision"),
        (errors.RepositoryNotFoundError("", response=NOT_FOUND), "no such model"),
        (errors.GatedRepoError("", response=NOT_FOUND), "gated"),
        (errors.HfHubHTTPError("", response=NOT_FOUND), "no such model or revision"),
        (errors.RevisionResolutionError(""), "cannot be reached"),
        (MemoryError(), "out of memory"),
    ],
)
def test_the_hubs_failures_are_put_in_plain_words(error, message, monkeypatch):
    def fail(*_arguments, **_options):
        raise error

    monkeypatch.setattr("bertql.encoder.loading.resolve_revision", fail)
    with pytest.raises(BertqlError, match=message):
        describe(ModelName("org/model", revision="v2"))


def in_memory(family="bert-cased", loader=transformers.AutoModelForMaskedLM, **settings):
    folder = folder_of(family, with_head=True)
    return folder, loader.from_pretrained(folder, **settings), transformers.AutoTokenizer.from_pretrained(folder)


def state_of(model, tokenizer):
    weights = [(w.dtype, w.requires_grad, w.data_ptr(), w.tolist()) for w in model.parameters()]
    modules = [(type(m), m.training, len(m._forward_pre_hooks), len(m._forward_hooks)) for m in model.modules()]
    backend = tokenizer.backend_tokenizer
    return weights, modules, copy.deepcopy(vars(model.config)), backend.to_str(), backend.encode_special_tokens


@pytest.mark.parametrize(
    ("family", "loader"),
    [
        ("bert-cased", transformers.AutoModelForMaskedLM),
        ("roberta", transformers.AutoModelForSequenceClassification),
        ("albert", transformers.AutoModel),
        ("gpt2", transformers.AutoModelForCausalLM),
    ],
)
def test_a_model_in_memory_reads_as_its_folder_does_and_is_left_as_it_was(family, loader):
    folder, model, tokenizer = in_memory(family, loader, attn_implementation="eager", dtype=torch.float64)
    model.train()
    tokenizer("a cake", truncation=True, max_length=3)
    before = state_of(model, tokenizer)
    snapshot = take_snapshot(model, tokenizer)
    assert describe(snapshot.info.name) == snapshot.info
    assert default_prefix(snapshot.info) == "\n" * (family == "gpt2")
    assert_close(encode(encoder_of(snapshot.info)[0], SHORT), expected(folder, SHORT))
    assert state_of(model, tokenizer) == before


def test_training_the_users_model_makes_another_model_and_leaves_the_first():
    folder, model, tokenizer = in_memory()
    first = take_snapshot(model, tokenizer)
    tokenizer("a cake", truncation=True, max_length=3, padding="max_length")
    assert take_snapshot(model.train(), tokenizer) is first
    assert take_snapshot(*in_memory(attn_implementation="eager", output_hidden_states=True)[1:]) is first

    model.bert.encoder.layer[0].output.dense.weight.data[0, 0] += 1
    trained = take_snapshot(model, tokenizer)
    model.config.hidden_act = "relu"
    reconfigured = take_snapshot(model, tokenizer)
    tokenizer.add_tokens(["cheesecake"])
    assert len({one.info.name for one in (first, trained, reconfigured, take_snapshot(model, tokenizer))}) == 4
    assert_close(encode(encoder_of(first.info)[0], SHORT), expected(folder, SHORT))


def test_the_head_of_a_model_in_memory_is_there_after_it_has_encoded():
    folder, model, tokenizer = in_memory()
    snapshot, inputs = take_snapshot(model, tokenizer), tokenizer("a cake", return_tensors="pt")
    encode(encoder_of(snapshot.info)[0], SHORT)
    for info in (snapshot.info, info_of(folder)):
        torch.testing.assert_close(load_language_model(info)(**inputs).logits, model(**inputs).logits)
    headless = take_snapshot(model.bert, tokenizer)
    assert load_language_model(headless.info) is None


def test_a_snapshot_that_nobody_keeps_is_freed():
    _, model, tokenizer = in_memory("distilbert")
    info = take_snapshot(model, tokenizer).info
    gc.collect()
    with pytest.raises(BertqlError, match="use_model"):
        load_network(info)


class Adapter(torch.nn.Linear):
    pass


def test_what_is_not_a_plain_model_with_its_tokenizer_is_refused():
    _, model, tokenizer = in_memory()
    for arguments in (("bert-base-cased", tokenizer), (tokenizer, model), (model, None)):
        with pytest.raises(BertqlError, match="is not a"):
            take_snapshot(*arguments)
    with pytest.raises(BertqlError, match="not all in memory"):
        take_snapshot(copy.deepcopy(model).to("meta"), tokenizer)
    model.bert.encoder.layer[0].attention.self.query = Adapter(32, 32)
    with pytest.raises(BertqlError, match="a module of its own, Adapter"):
        take_snapshot(model, tokenizer)
