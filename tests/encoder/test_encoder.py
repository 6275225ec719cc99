"""Needs only torch, transformers, NumPy and pyarrow: on a bare GPU host, run it with `pytest --noconftest`."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from plain_forward import POOLS, assert_close, plain_tiny
from tiny_encoders import LAYERS, LONG, SHORT, encode, expected, folder_of, load
from tiny_models import DEPTH, FAMILIES, save_tiny_model

from bertql.common.errors import BertqlError
from bertql.common.models import ModelName
from bertql.encoder.attention import Buckets
from bertql.encoder.devices import choose_device
from bertql.encoder.forward import PackedForward, PaddedForward
from bertql.encoder.pieces import PieceSplitter
from bertql.encoder.trial import PACKED_FAMILIES

DEVICES = ["cpu"] + ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()


def test_every_packed_family_has_a_tiny_model():
    assert {family.removesuffix("-cased") for family in FAMILIES} > PACKED_FAMILIES


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", FAMILIES)
def test_vectors_equal_a_plain_pass_whatever_the_batch_and_pool(family, device):
    encoder, _ = load(folder_of(family), device)
    assert type(encoder._forward) is (PaddedForward if family in ("modernbert", "albert") else PackedForward)
    texts = [*SHORT, LONG, SHORT[0]]
    assert len(plain_tiny(folder_of(family)).pieces(LONG)[1]) > 3 * 64
    for batch_pieces, pool in zip((4096, 5, 100, 300), POOLS, strict=True):
        encoder.batch_pieces = batch_pieces
        assert_close(encode(encoder, texts, pool=pool), expected(folder_of(family), texts, pool))


@pytest.mark.parametrize("family", FAMILIES)
def test_the_model_stops_after_the_last_layer_wanted(family):
    encoder, network = load(folder_of(family))
    finished = []
    for block in next(module for module in network.modules() if isinstance(module, torch.nn.ModuleList)):
        block.register_forward_hook(lambda *_: finished.append(1))
    for layers in ([0], [0, 2], [3], [1, DEPTH]):
        finished.clear()
        assert_close(encode(encoder, SHORT, layers), expected(folder_of(family), SHORT)[:, layers])
        assert len(finished) == max(layers)


@pytest.mark.parametrize("family", [family for family in FAMILIES if family.removesuffix("-cased") in PACKED_FAMILIES])
def test_a_gpus_attention_equals_a_plain_pass_and_float16_comes_close(family, monkeypatch):
    monkeypatch.setattr("bertql.kernels.products.PREFERS_ONEDNN", False)  # as on a GPU
    encoder, _ = load(folder_of(family))
    encoder._forward.layout = Buckets
    texts = [*SHORT, LONG]
    exact = expected(folder_of(family), texts)
    assert_close(encode(encoder, texts), exact)
    halved = encode(encoder, texts, half=True)
    assert halved.dtype == np.float32 and np.abs(halved - exact).max() > 1e-4
    assert_close(halved, exact, 0.014)  # a cosine of 0.9999


def test_float16_is_used_only_where_it_is_fast_and_agrees_with_float32(monkeypatch):
    monkeypatch.setattr("bertql.kernels.products.PREFERS_ONEDNN", False)  # as on a GPU
    encoder, network = load(folder_of("bert-cased"))
    assert not encoder.may_use_float16(LAYERS)
    monkeypatch.setattr("bertql.encoder.encoder.FLOAT16_DEVICES", ("cpu",))
    assert encoder.may_use_float16(LAYERS)
    network.encoder.layer[2].intermediate.dense.weight.data *= 1e5
    assert encoder.may_use_float16([0, 2]) and not encoder.may_use_float16(LAYERS)


@pytest.mark.parametrize("family", ["bert-cased", "distilbert", "xlm-roberta", "gpt2"])
def test_a_packed_batch_never_waits_for_a_value_from_the_device(family, monkeypatch):
    """Tensors on the meta device have no values, so reading one is an error."""
    monkeypatch.setattr("bertql.encoder.trial._plain_states", lambda *_: [])
    monkeypatch.setattr("bertql.encoder.trial._agrees", lambda *_: True)
    encoder, _ = load(folder_of(family), "meta")
    pieces = encoder.splitter.split([*SHORT, LONG])
    first = np.arange(len(pieces.ids))
    [part] = encoder.encode(pieces, first, first + 1, LAYERS, "mean", contexts=np.arange(len(SHORT) + 1))
    assert part.context_vectors.shape == (len(LAYERS), len(SHORT) + 1, encoder.width)
    assert part.vectors.is_meta and part.vectors.shape == (len(LAYERS), len(first), encoder.width)


def test_a_model_whose_blocks_take_something_else_runs_whole(tmp_path):
    """XLNet's blocks take their input transposed."""
    shutil.copytree(folder_of("bert-cased"), tmp_path, dirs_exist_ok=True)
    size = len(transformers.AutoTokenizer.from_pretrained(tmp_path))
    config = transformers.XLNetConfig(vocab_size=size, d_model=32, n_layer=DEPTH, n_head=2, d_head=16, d_inner=64)
    transformers.XLNetModel(config).save_pretrained(tmp_path)
    encoder, _ = load(tmp_path)
    assert type(encoder._forward) is PaddedForward
    assert_close(encode(encoder, SHORT, [1, 2]), expected(str(tmp_path), SHORT)[:, [1, 2]])


@pytest.mark.parametrize("words_before", [20, 32, 40, 52])
def test_a_word_longer_than_the_overlap_is_read_whole(words_before):
    text = "a " * words_before + "ab" * 20 + " a" * 70
    encoder, _ = load(folder_of("bert-cased"))
    assert len(plain_tiny(folder_of("bert-cased")).overlapping(text, 2 * words_before, 2 * words_before + 40)) > 30
    assert_close(encode(encoder, [text]), expected(folder_of("bert-cased"), [text]))


def test_a_word_longer_than_a_window_is_its_first_window():
    encoder, _ = load(folder_of("gpt2"))
    text = "qz" * 100
    assert_close(encode(encoder, [text])[0], plain_tiny(folder_of("gpt2")).states(text, 0, 64).mean(axis=1))


@pytest.mark.parametrize("family", ["bert-cased", "roberta", "xlm-roberta", "gpt2"])
def test_special_spellings_are_plain_text(family):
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
def test_a_broken_model_folder_gets_one_line_and_a_remedy(tmp_path, damage, message):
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


def test_a_gpu_that_torch_has_no_code_for_is_not_the_default(monkeypatch):
    def no_kernel(kind):
        warnings.warn("sm_61 is not compatible with the current PyTorch installation", stacklevel=1)
        raise torch.AcceleratorError("CUDA error: no kernel image is available for execution on the device\nmore")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("bertql.encoder.devices._run_one_kernel", lambda kind: None)
    assert choose_device(None).type == "cuda"
    monkeypatch.setattr("bertql.encoder.devices._run_one_kernel", no_kernel)
    assert choose_device(None).type == "cpu"
    with pytest.raises(BertqlError, match=r"cannot run on this cuda device: .*no kernel image"):
        choose_device("cuda")


def with_little_memory(encoder, monkeypatch, most, error):
    run = encoder._forward.run

    def limited(sequences, *arguments):
        if sum(map(len, sequences)) > most:
            raise error
        run(sequences, *arguments)

    monkeypatch.setattr(encoder._forward, "run", limited)


@pytest.mark.parametrize("family", ["bert-cased", "albert"])
@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        torch.AcceleratorError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB)"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes"),
        MemoryError(),
    ],
)
def test_every_form_of_out_of_memory_shrinks_the_batch(family, error, monkeypatch):
    encoder, _ = load(folder_of(family))
    with_little_memory(encoder, monkeypatch, 130, error)
    texts, plain = [*SHORT, LONG], plain_tiny(folder_of(family))
    assert_close(encode(encoder.with_prefix(""), texts), expected(folder_of(family), texts))
    assert_close(encoder.encode_texts(texts, LAYERS, "mean").swapaxes(0, 1), [plain.context(text) for text in texts])
    assert encoder.batch_pieces < 130


def test_shrinking_ends_at_one_input_and_hides_no_other_error(monkeypatch):
    encoder, _ = load(folder_of("bert-cased"))
    with_little_memory(encoder, monkeypatch, 60, MemoryError())
    with pytest.raises(BertqlError, match="out of memory on cpu, even for one input of 64 pieces"):
        encode(encoder, [*SHORT, LONG])
    with_little_memory(encoder, monkeypatch, 0, RuntimeError("an illegal memory access"))
    with pytest.raises(RuntimeError, match="illegal"):
        encode(encoder, SHORT)
