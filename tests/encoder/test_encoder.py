"""Needs only torch, transformers, NumPy and pyarrow: on a bare GPU host, run it with `pytest --noconftest`."""

import re
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from plain_forward import POOLS, assert_close, plain_tiny
from tiny_models import DEPTH, FAMILIES, demo_lines, save_tiny_model

from bertql.common.errors import BertqlError
from bertql.common.models import ModelName
from bertql.encoder.attention import Buckets
from bertql.encoder.devices import choose_device
from bertql.encoder.encoder import Encoder
from bertql.encoder.forward import PACKED_FAMILIES, PaddedForward
from bertql.encoder.loading import describe, load_network, load_tokenizer
from bertql.encoder.pieces import PieceSplitter

DEVICES = ["cpu"] + ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()
LAYERS = list(range(DEPTH + 1))
SHORT = [*demo_lines("en")[:8], *demo_lines("no")[:4], "a", "the cake, the cake"]
LONG = " ".join(demo_lines("en")[:30])


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    return cache(lambda family: save_tiny_model(family, tmp_path_factory.mktemp(family)))


def load(folder, device="cpu", random=False):
    info = describe(ModelName.written_as(str(folder), random))
    network = load_network(info)
    return Encoder(network, PieceSplitter(load_tokenizer(info)), torch.device(device)), network


def spans_of(texts):
    return [(number, *match.span()) for number, text in enumerate(texts) for match in re.finditer(r"\w+|\S", text)]


def encode(encoder, texts, layers=LAYERS, pool="mean", half=False):
    """Token x layer x width."""
    pieces = encoder.splitter.split(texts)
    first, stop = pieces.overlapping(*np.array(spans_of(texts)).T)
    parts = [part.vectors for part in encoder.encode(pieces, first, stop, layers, pool, half)]
    return torch.cat(parts, dim=1).transpose(0, 1).cpu().numpy()


def expected(folder, texts, pool="mean"):
    return np.array([plain_tiny(folder).vector(texts[text], start, end, pool) for text, start, end in spans_of(texts)])


def test_every_packed_family_has_a_tiny_model():
    assert {family.removesuffix("-cased") for family in FAMILIES} > PACKED_FAMILIES


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", FAMILIES)
def test_vectors_equal_a_plain_pass_whatever_the_batch_and_pool(folder_of, family, device):
    encoder, _ = load(folder_of(family), device)
    texts = [*SHORT, LONG, SHORT[0]]
    assert len(plain_tiny(folder_of(family)).pieces(LONG)[1]) > 3 * 64
    for batch_pieces, pool in zip((4096, 5, 100, 300), POOLS, strict=True):
        encoder.batch_pieces = batch_pieces
        assert_close(encode(encoder, texts, pool=pool), expected(folder_of(family), texts, pool))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_model_stops_after_the_last_layer_wanted(folder_of, family):
    encoder, network = load(folder_of(family))
    encode(encoder, ["a"])  # a padded model is first tried whole
    finished = []
    for block in next(module for module in network.modules() if isinstance(module, torch.nn.ModuleList)):
        block.register_forward_hook(lambda *_: finished.append(1))
    for layers in ([0], [0, 2], [3], [1, DEPTH]):
        finished.clear()
        assert_close(encode(encoder, SHORT, layers), expected(folder_of(family), SHORT)[:, layers])
        assert len(finished) == max(layers)


@pytest.mark.parametrize("family", [family for family in FAMILIES if family.removesuffix("-cased") in PACKED_FAMILIES])
def test_a_gpus_attention_equals_a_plain_pass_and_float16_comes_close(folder_of, family, monkeypatch):
    monkeypatch.setattr("bertql.kernels.products.PREFERS_ONEDNN", False)  # as on a GPU
    encoder, _ = load(folder_of(family))
    encoder._forward.layout = Buckets
    texts = [*SHORT, LONG]
    exact = expected(folder_of(family), texts)
    assert_close(encode(encoder, texts), exact)
    halved = encode(encoder, texts, half=True)
    assert halved.dtype == np.float32 and np.abs(halved - exact).max() > 1e-4
    assert_close(halved, exact, 0.014)  # a cosine of 0.9999


def test_float16_is_used_only_where_it_is_fast_and_agrees_with_float32(folder_of, monkeypatch):
    monkeypatch.setattr("bertql.kernels.products.PREFERS_ONEDNN", False)  # as on a GPU
    encoder, network = load(folder_of("bert-cased"))
    assert not encoder.may_use_float16(LAYERS)
    monkeypatch.setattr("bertql.encoder.encoder.FLOAT16_DEVICES", ("cpu",))
    assert encoder.may_use_float16(LAYERS)
    network.encoder.layer[2].intermediate.dense.weight.data *= 1e5
    assert encoder.may_use_float16([0, 2]) and not encoder.may_use_float16(LAYERS)


@pytest.mark.parametrize("family", ["bert-cased", "distilbert", "xlm-roberta", "gpt2"])
def test_a_packed_batch_never_waits_for_a_value_from_the_device(folder_of, family):
    """Tensors on the meta device have no values, so reading one is an error."""
    encoder, _ = load(folder_of(family), "meta")
    pieces = encoder.splitter.split([*SHORT, LONG])
    first = np.arange(len(pieces.ids))
    [part] = encoder.encode(pieces, first, first + 1, LAYERS, "mean")
    assert part.vectors.is_meta and part.vectors.shape == (len(LAYERS), len(first), encoder.width)


def test_a_model_whose_blocks_take_something_else_runs_whole(folder_of, tmp_path):
    """XLNet's blocks take their input transposed."""
    shutil.copytree(folder_of("bert-cased"), tmp_path, dirs_exist_ok=True)
    size = len(transformers.AutoTokenizer.from_pretrained(tmp_path))
    config = transformers.XLNetConfig(vocab_size=size, d_model=32, n_layer=DEPTH, n_head=2, d_head=16, d_inner=64)
    transformers.XLNetModel(config).save_pretrained(tmp_path)
    encoder, _ = load(tmp_path)
    assert type(encoder._forward) is PaddedForward
    assert_close(encode(encoder, SHORT, [1, 2]), expected(str(tmp_path), SHORT)[:, [1, 2]])


@pytest.mark.parametrize("words_before", [20, 32, 40, 52])
def test_a_word_longer_than_the_overlap_is_read_whole(folder_of, words_before):
    text = "a " * words_before + "ab" * 20 + " a" * 70
    encoder, _ = load(folder_of("bert-cased"))
    assert len(plain_tiny(folder_of("bert-cased")).overlapping(text, 2 * words_before, 2 * words_before + 40)) > 30
    assert_close(encode(encoder, [text]), expected(folder_of("bert-cased"), [text]))


def test_a_word_longer_than_a_window_is_its_first_window(folder_of):
    encoder, _ = load(folder_of("gpt2"))
    text = "qz" * 100
    assert_close(encode(encoder, [text])[0], plain_tiny(folder_of("gpt2")).states(text, 0, 64).mean(axis=1))


@pytest.mark.parametrize("family", ["bert-cased", "roberta", "xlm-roberta", "gpt2"])
def test_special_spellings_are_plain_text(folder_of, family):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder_of(family))
    structural = {tokenizer.cls_token, tokenizer.sep_token, tokenizer.pad_token, tokenizer.eos_token} - {None}
    ids = PieceSplitter(tokenizer).split(["a " + " a ".join(structural) + "".join(structural)]).ids
    assert len(ids) > 4 * len(structural)
    assert not set(ids) & set(tokenizer.convert_tokens_to_ids(list(structural)))


def test_random_weights_repeat_and_leave_the_global_generator_alone(tmp_path):
    folder = save_tiny_model("bert-cased", tmp_path, seed=1)
    state = torch.get_rng_state()
    first, second = (encode(load(folder, random=True)[0], SHORT) for _ in range(2))
    assert torch.equal(state, torch.get_rng_state())
    assert_close(first, second)
    assert not np.allclose(first, expected(folder, SHORT), atol=0.1)


def save_fewer_blocks(folder):
    config = (folder / "config.json").read_text()
    transformers.AutoModel.from_pretrained(folder, num_hidden_layers=2).save_pretrained(folder)
    (folder / "config.json").write_text(config)


def save_smaller_vocabulary(folder):
    config = transformers.AutoConfig.from_pretrained(folder, vocab_size=10)
    transformers.AutoModel.from_config(config).save_pretrained(folder)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "neither a hub id nor a folder"),
        (lambda folder: (folder / "config.json").unlink(), "neither a hub id nor a folder"),
        (lambda folder: (folder / "config.json").write_text("{"), "cannot load the model"),
        (lambda folder: [path.unlink() for path in folder.glob("tokenizer*")], "has no tokenizer"),
        (lambda folder: (folder / "model.safetensors").unlink(), "cannot load the model.*model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "cannot load the model"),
        (save_fewer_blocks, "lacks 32 of its weights"),
        (save_smaller_vocabulary, "tokenizer has .* pieces, but the model only 10"),
    ],
)
def test_a_broken_model_folder_gets_one_line_and_a_remedy(folder_of, tmp_path, damage, message):
    folder = Path(shutil.copytree(folder_of("bert-cased"), tmp_path / "model"))
    damage(folder)
    with pytest.raises(BertqlError, match=message) as raised:
        encode(load(folder)[0], SHORT)
    assert "\n" not in raised.value.message and raised.value.hint


@pytest.mark.parametrize("written", ["", "empty", "./gone", "a/b/c", "my model", "models/", "C:\\models\\bert"])
def test_what_cannot_be_a_hub_id_is_refused_without_asking_the_hub(tmp_path, monkeypatch, written):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    with pytest.raises(BertqlError, match="neither a hub id nor a folder"):
        ModelName.written_as(written)


def test_the_best_device_is_chosen_and_an_absent_one_refused():
    assert choose_device(None).type == DEVICES[-1]
    with pytest.raises(BertqlError, match="finds no"):
        choose_device("cuda" if "mps" in DEVICES else "mps")
