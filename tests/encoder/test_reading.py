"""PREFIX, [MASK] and the vectors of whole contexts."""

import json
import re
import shutil

import numpy as np
import pytest
import torch
import transformers
from plain_forward import assert_close, plain_tiny
from tiny_encoders import LAYERS, LONG, SHORT, encode, expected, folder_of, info_of, load, spans_of

from bertql.common.errors import BertqlError
from bertql.encoder.architectures import is_causal
from bertql.encoder.loading import default_context_pooling, default_prefix
from bertql.encoder.pieces import PieceSplitter

CONTEXT_POOLS = ("mean", "cls", "last", "max")
PREFIXES = {"gpt2": "\n", "bert-cased": "the cake [SEP]", "roberta": "a</s>b", "xlm-roberta": "<s> a", "albert": "a:"}


def plain_states(folder, text):
    """The ids and the hidden states of a text in which special tokens count as such."""
    plain = plain_tiny(folder)
    ids = plain.tokenizer(text)["input_ids"]
    with torch.no_grad():
        return ids, torch.cat(plain.model(torch.tensor([ids]), output_hidden_states=True).hidden_states).numpy()


@pytest.mark.parametrize(("family", "prefix"), PREFIXES.items())
def test_a_prefix_is_read_before_every_window_and_never_pooled(family, prefix):
    bare, _ = load(folder_of(family))
    encoder, texts, plain = bare.with_prefix(prefix), [*SHORT, LONG], plain_tiny(folder_of(family), prefix)
    assert encoder.splitter.prefix_ids.tolist() == plain.prefix != []
    assert_close(encode(encoder, texts), expected(folder_of(family), texts, prefix=prefix))
    for pool in CONTEXT_POOLS:
        assert_close(encoder.encode_texts(texts, LAYERS, pool).swapaxes(0, 1), [plain.context(t, pool) for t in texts])
    assert_close(encode(bare, SHORT), expected(folder_of(family), SHORT))


@pytest.mark.parametrize("family", ["gpt2", "roberta", "xlm-roberta", "bert-cased"])
@pytest.mark.parametrize("text", ["cake is good", " cake is good"])
def test_a_prefixs_last_space_goes_with_the_first_word(family, text):
    encoder, plain = load(folder_of(family))[0].with_prefix("the word "), plain_tiny(folder_of(family))
    found = encoder.encode_spans(text, [(text.index("c"), text.index(" is"))], LAYERS, "mean")
    assert_close(found[:, 0], plain.vector("the word cake is good", 9, 13))


def test_a_prefix_that_fills_the_window_is_refused():
    encoder, _ = load(folder_of("bert-cased"))
    assert encoder.with_prefix("a " * 54).window == 8
    with pytest.raises(BertqlError, match=r"PREFIX has 55 pieces(.|\n)*at most 54"):
        encoder.with_prefix("a " * 55)


def test_the_default_prefix_is_for_causal_models_that_put_nothing_first(tmp_path):
    assert [default_prefix(info_of(folder_of(family))) for family in ("gpt2", "roberta")] == ["\n", ""]
    shutil.copytree(folder_of("roberta"), tmp_path, dirs_exist_ok=True)
    shutil.copy(f"{folder_of('gpt2')}/config.json", tmp_path)
    assert default_prefix(info_of(tmp_path)) == ""
    kinds = ("gpt2", "llama", "opt", "gemma3", "llava", "bert", "modernbert", "xlnet", "t5", "bart", "mpnet")
    assert [kind for kind in kinds if is_causal(transformers.AutoConfig.for_model(kind))] == list(kinds[:5])
    assert is_causal(transformers.BertConfig(is_decoder=True))


@pytest.mark.parametrize("family", ["bert-cased", "roberta", "xlm-roberta"])
def test_a_mask_is_read_as_the_tokenizer_reads_its_own(family):
    folder = folder_of(family, with_mask=True)
    encoder, tokenizer = load(folder)[0], plain_tiny(folder).tokenizer
    for text in ("Paris is the [MASK] of France.", "[MASK] cake", " [MASK]", "a  [MASK][MASK]s, ([MASK])."):
        masks = [match.span() for match in re.finditer(r"\[MASK]", text)]
        ids, states = plain_states(folder, text.replace("[MASK]", tokenizer.mask_token))
        assert encoder.splitter.split([text], masks=[masks]).ids.tolist() == ids[1:-1]
        found = encoder.encode_spans(text, masks, LAYERS, "mean", masks)
        assert_close(found, states[:, np.array(ids) == tokenizer.mask_token_id])
        assert_close(encoder.encode_texts(["a", text], LAYERS, "mean", [[], masks])[:, 1], states.mean(axis=1))


def test_a_mask_can_be_context_and_its_spelling_can_be_text():
    folder = folder_of("bert-cased", with_mask=True)
    encoder, mask = load(folder)[0], plain_tiny(folder).tokenizer.mask_token_id
    found = encoder.encode_spans("a [MASK] cake", [(9, 13)], LAYERS, "mean", [(2, 8)])
    assert_close(found[:, 0], plain_states(folder, "a [MASK] cake")[1][:, 3])
    assert encoder.splitter.split(["[MASK] or [MASK]"], masks=[[(10, 16)]]).ids.tolist().count(mask) == 1


def test_a_model_without_a_mask_token_says_so_without_its_weights():
    splitter = PieceSplitter(transformers.AutoTokenizer.from_pretrained(folder_of("gpt2")))
    with pytest.raises(BertqlError, match="no mask token"):
        splitter.require_mask()


@pytest.mark.parametrize("family", ["bert-cased", "gpt2", "modernbert"])
@pytest.mark.parametrize("pool", CONTEXT_POOLS)
def test_any_tokens_and_any_contexts_come_in_order_whatever_the_batch(family, pool):
    encoder, plain, rng = load(folder_of(family))[0], plain_tiny(folder_of(family)), np.random.default_rng(0)
    texts = [LONG, *SHORT[:5], LONG[40:], LONG[:300], "a " * 40 + "ab" * 20 + " a" * 70, *SHORT[5:]]
    pieces, spans, tokens = encoder.splitter.split(texts), np.array(spans_of(texts)), expected(folder_of(family), texts)
    for encoder.batch_pieces, token_share, context_share in ((4096, 1, 1), (5, 0.1, 0.6), (130, 1, 0.6), (9, 0, 1)):
        chosen = rng.random(len(spans)) < token_share
        contexts = np.flatnonzero(rng.random(len(texts)) < context_share)
        parts = list(
            encoder.encode(pieces, *pieces.overlapping(*spans[chosen].T), LAYERS, "mean", False, contexts, pool)
        )
        assert [n for part in parts for n in range(len(texts))[part.contexts]] == list(range(len(contexts)))
        found = torch.cat([part.context_vectors for part in parts], dim=1).transpose(0, 1)
        assert_close(found.numpy(), [plain.context(texts[number], pool) for number in contexts])
        if chosen.any():
            assert_close(torch.cat([part.vectors for part in parts], dim=1).transpose(0, 1).numpy(), tokens[chosen])


def test_a_context_pools_every_position_in_the_pass_that_its_tokens_have(monkeypatch):
    encoder, read = load(folder_of("bert-cased"))[0], []
    run = encoder._forward.run
    monkeypatch.setattr(encoder._forward, "run", lambda inputs, *rest: (read.extend(inputs), run(inputs, *rest)))
    texts = ["", SHORT[0], "\x01", "", LONG]
    encode(encoder, texts)
    for_tokens = len(read)
    pieces = encoder.splitter.split(texts)
    [part] = encoder.encode(
        pieces, *pieces.overlapping(*np.array(spans_of(texts)).T), LAYERS, "mean", False, np.arange(5)
    )
    assert len(read) == 2 * for_tokens + 3
    whole = [plain_states(folder_of("bert-cased"), text)[1].mean(axis=1) for text in texts[:4]]
    assert_close(part.context_vectors[:, :4].transpose(0, 1).numpy(), whole)
    assert encoder.encode_texts(["cake", "\x01"], LAYERS, "mean") is None


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        (None, "mean"),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, "cls"),
        ({"pooling_mode_max_tokens": True}, "max"),
        ({"pooling_mode_lasttoken": True, "include_prompt": True}, "last"),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, "mean"),
        ({"pooling_mode": "lasttoken"}, "last"),
        ({"pooling_mode": ["cls"]}, "cls"),
        ({"pooling_mode_weightedmean_tokens": True}, None),
        ({"pooling_mode_cls_token": True, "pooling_mode_max_tokens": True}, None),
    ],
)
def test_a_sentence_transformers_model_brings_its_own_pooling(tmp_path, settings, pool):
    shutil.copy(f"{folder_of('bert-cased')}/config.json", tmp_path)
    if settings:
        modules = [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]
        (tmp_path / "modules.json").write_text(json.dumps(modules))
        (tmp_path / "1_Pooling").mkdir()
        (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps(settings))
    if pool:
        assert default_context_pooling(info_of(tmp_path)) == pool
    else:
        with pytest.raises(BertqlError, match="POOL CONTEXTS"):
            default_context_pooling(info_of(tmp_path))
