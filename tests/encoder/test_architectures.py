"""Models that batching, or loading by the book, would get wrong."""

import shutil

import numpy as np
import pytest
import torch
import transformers
from plain_forward import assert_close
from tiny_encoders import SHORT, folder_of, info_of, load

from bertql.common.errors import BertqlError
from bertql.encoder.forward import EqualLengthForward, PaddedForward, SelfChangingForward, SingleForward

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = SHAPE | {"intermediate_size": 64, "max_position_embeddings": 64, "initializer_range": 0.2}
IMAGES = SHAPE | {"intermediate_size": 8, "image_size": 8, "patch_size": 4}
T5 = {"d_model": 32, "num_layers": 2, "num_decoder_layers": 1, "num_heads": 2, "d_kv": 16, "d_ff": 64}
OPT = SHAPE | {"ffn_dim": 64, "max_position_embeddings": 64, "init_std": 0.2}
TEXTS = [*SHORT, "a cake", "the milk", "a " * 40, "the cake " * 25]


@pytest.fixture
def save(tmp_path):
    """Saves an untrained model with the tiny BERT's tokenizer, and gives it."""
    shutil.copytree(folder_of("bert-cased"), tmp_path, dirs_exist_ok=True)
    words = {"vocab_size": len(transformers.AutoTokenizer.from_pretrained(tmp_path)), "pad_token_id": 0}

    def saved(kind, settings, loader=transformers.AutoModel):
        if "text_config" in settings:
            settings = settings | {"text_config": settings["text_config"] | words}
        elif kind != "vit":
            settings = settings | words
        torch.manual_seed(0)
        model = loader.from_config(transformers.AutoConfig.for_model(kind, **settings)).eval()
        model.save_pretrained(tmp_path)
        return model

    return saved


def assert_equals_plain(folder, fresh_network, layers=(0, 1, 2)):
    encoder, tokenizer = load(folder)[0], transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        inputs = [torch.tensor([tokenizer(text)["input_ids"]]) for text in TEXTS]
        states = [fresh_network()(input_ids=ids, output_hidden_states=True).hidden_states for ids in inputs]
    expected = [  # BigBird adds padding of its own
        [text[layer][0, : ids.numel()].mean(dim=0).numpy() for text, ids in zip(states, inputs, strict=True)]
        for layer in layers
    ]
    for encoder.batch_pieces in (1024, 2):
        assert_close(encoder.encode_texts(TEXTS, layers, "mean"), expected)
    return encoder


@pytest.mark.parametrize(
    ("kind", "settings", "forward"),
    [
        ("fnet", TEXT, EqualLengthForward),
        ("convbert", TEXT | {"embedding_size": 32}, EqualLengthForward),
        ("mpnet", TEXT | {"max_position_embeddings": 66}, PaddedForward),
        ("llama", TEXT | {"num_key_value_heads": 1}, PaddedForward),
        ("opt", OPT, PaddedForward),
    ],
)
def test_the_fastest_pass_that_equals_the_plain_one_is_used(save, tmp_path, kind, settings, forward):
    model = save(kind, settings)
    encoder = assert_equals_plain(tmp_path, lambda: model)
    assert type(encoder._forward) is forward


def test_a_model_whose_batch_members_meet_reads_one_at_a_time(save, tmp_path, monkeypatch):
    model = save("mpnet", TEXT | {"max_position_embeddings": 66})
    kind, forward = type(model.embeddings), type(model.embeddings).forward
    monkeypatch.setattr(kind, "forward", lambda *args, **named: forward(*args, **named).cumsum(dim=0))
    assert type(assert_equals_plain(tmp_path, lambda: model)._forward) is SingleForward


def test_a_packed_pass_that_differs_is_not_used(save, tmp_path, monkeypatch):
    monkeypatch.setattr("bertql.encoder.forward.first_position", lambda _: 1)
    model = save("bert", TEXT)
    assert type(assert_equals_plain(tmp_path, lambda: model)._forward) is PaddedForward


def test_a_short_input_does_not_change_how_bigbird_reads_a_long_one(save, tmp_path):
    save("big_bird", TEXT | {"block_size": 2, "num_random_blocks": 1})
    state = np.random.get_state()[1].copy()
    load(tmp_path)[0].encode_texts(TEXTS, [2], "mean")
    assert np.array_equal(np.random.get_state()[1], state)

    def fresh():
        model = transformers.AutoModel.from_pretrained(tmp_path)
        assert model.attention_type == "block_sparse"
        return model

    forward = assert_equals_plain(tmp_path, fresh)._forward
    assert type(forward) is SelfChangingForward


@pytest.mark.parametrize("loader", [transformers.AutoModel, transformers.AutoModelForTextEncoding])
def test_t5_is_read_by_its_encoder_however_it_was_saved(save, tmp_path, loader):
    model = save("t5", T5, loader)
    assert_equals_plain(tmp_path, lambda: model.encoder)


@pytest.mark.parametrize(
    ("kind", "text", "tower"),
    [("clip", TEXT, "text_model"), ("llava", TEXT | {"model_type": "llama"}, "language_model")],
)
def test_a_multimodal_model_is_read_by_its_text_tower(save, tmp_path, kind, text, tower):
    model = save(kind, {"text_config": text, "vision_config": IMAGES | {"num_hidden_layers": 3}})
    assert (info_of(tmp_path).depth, info_of(tmp_path).width) == (2, 32)
    assert_equals_plain(tmp_path, lambda: getattr(model, tower))


def test_opt_needs_its_decoders_weights(save, tmp_path):
    config = save("opt", OPT).config
    save("opt", OPT | {"num_hidden_layers": 1})
    config.save_pretrained(tmp_path)
    with pytest.raises(BertqlError, match=r"lacks 16 of its weights, such as decoder\.layers\.1"):
        load(tmp_path)


def test_a_narrower_last_layer_is_not_one_of_the_models_layers(save, tmp_path):
    model = save("opt", OPT | {"word_embed_proj_dim": 16, "do_layer_norm_before": False})
    assert info_of(tmp_path).depth == 1
    encoder = assert_equals_plain(tmp_path, lambda: model, layers=(0, 1))
    with pytest.raises(BertqlError, match="layer 2 of this model is 16 wide"):
        encoder.encode_texts(TEXTS, [2], "mean")


WHISPER = {"d_model": 8, "encoder_attention_heads": 1, "decoder_attention_heads": 1, "encoder_layers": 1}
FUNNEL = {"d_model": 8, "n_head": 1, "d_head": 8, "d_inner": 8, "block_sizes": [1, 1], "architectures": ["FunnelModel"]}


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("vit", IMAGES, "no stack of layers that reads text"),
        ("whisper", WHISPER, "cannot read text alone"),
        ("funnel", FUNNEL, "does not have a vector for each piece"),
    ],
)
def test_a_model_without_a_vector_for_each_piece_of_text_is_refused(save, tmp_path, kind, settings, message):
    save(kind, settings)
    with pytest.raises(BertqlError, match=message):
        load(tmp_path)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('{"model_type": "novel"}', "does not know its architecture"),
        ('{"model_type": "novel", "auto_map": {"AutoConfig": "own.Config"}}', "needs code of its own"),
    ],
)
def test_an_unknown_architecture_is_refused(tmp_path, config, message):
    (tmp_path / "config.json").write_text(config)
    with pytest.raises(BertqlError, match=message):
        info_of(tmp_path)
