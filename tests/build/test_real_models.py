"""The published models, loaded by name, against a plain forward pass."""

import re

import numpy as np
import pytest
import torch
import transformers
from plain_forward import Plain, assert_close
from tiny_encoders import encoder_of

from bertql.common.models import ModelName
from bertql.encoder.loading import default_context_pooling, default_prefix, describe
from bertql.encoder.pieces import PieceSplitter

pytestmark = pytest.mark.real_models

MODELS = {
    "google-bert/bert-base-cased": 512,
    "google-bert/bert-base-uncased": 512,
    "google-bert/bert-base-multilingual-cased": 512,
    "FacebookAI/roberta-base": 512,
    "FacebookAI/xlm-roberta-base": 512,
    "distilbert/distilbert-base-uncased": 512,
    "openai-community/gpt2": 1024,
}
SENTENCES = {
    "The bank by the bank isn't well-known.": "The bank by the bank isn't well-known .",
    "Han sa: sa\u030a  bla\u030a bær\u00adkake!": "Han sa : så blå bærkake !",
    "🎂 cake 我喜欢蛋糕": "🎂 cake 我 喜欢 蛋糕",
}


@pytest.mark.parametrize("name", MODELS)
def test_vectors_equal_a_plain_pass(c, name):
    prefix = "\n" if "gpt2" in name else ""
    plain = Plain(name, MODELS[name], prefix)
    c.db.query("USE MODEL $m", m=name)
    c.ingest(SENTENCES, "CONTEXT LINES PRECISION float32")
    assert c.column("SELECT form FROM c.tokens") == " ".join(SENTENCES.values()).split()
    tokens = c.plain_tokens(plain)
    assert_close(c.vectors("c.tokens"), tokens)
    assert_close(c.vectors('c:"bank"')[0], tokens[[1, 4]].mean(axis=0))
    assert_close(c.vectors('c:"The bank by the [bank] isn\'t well-known."')[0], tokens[4])
    assert_close(c.vectors('c:"[The] bank by the bank isn\'t well-known."')[0], tokens[0])

    pieces = plain.pieces("an unhelpfully")[1]
    in_sentence = [pieces[index][0] for index in plain.overlapping("an unhelpfully", 3, 14)]
    assert [piece for piece, _, _ in plain.pieces(" unhelpfully")[1]] == in_sentence
    assert_close(c.vectors('c:"[unhelpfully]"')[0], plain.states(" unhelpfully").mean(axis=1))

    text = "so \x01 [SEP] <s> ka\u200bke \U00010450 end"
    c.ingest([text], "SPLIT spaces CASE keep LAYER 0 REPLACE")
    text = text.replace("\u200b", "")
    pieces_of = {field: plain.overlapping(text, at := text.index(field), at + len(field)) for field in text.split()}
    stored = dict(c.rows("SELECT form, pieces FROM c.tokens"))
    assert list(stored) == [field for field in pieces_of if pieces_of[field]]
    assert stored["[SEP]"] > 1 and stored["<s>"] > 1
    assert c.property("without_pieces") == str(len(pieces_of) - len(stored))
    knows_every_word = name.endswith(("/roberta-base", "gpt2"))
    assert ("\U00010450" in c.column("SELECT word FROM c.words")) == knows_every_word

    # One block shows a wrong window or position as well as twelve do, and much sooner.
    plain = Plain(name, MODELS[name], prefix, num_hidden_layers=2)
    repeats = MODELS[name] // 10 + 2
    c.ingest(["We baked a cake, and they ate it all. " * repeats], "CONTEXT LINES PRECISION float32 LAYER 0..1 REPLACE")
    assert c.column("SELECT count(*) FROM c.tokens") == [11 * repeats]
    assert_close(c.vectors("c.tokens"), c.plain_tokens(plain)[:, :2])


@pytest.mark.parametrize("name", MODELS)
def test_special_spellings_are_plain_text(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    ids = PieceSplitter(tokenizer).split(["a [SEP] [MASK] <s> </s> <mask> b<s> <|endoftext|>"]).ids.tolist()
    assert not set(ids) & set(tokenizer.all_special_ids)
    assert "<|endoftext|>" in tokenizer.decode(ids).replace(" ", "")


@pytest.mark.parametrize("name", [name for name in MODELS if "gpt2" not in name])
def test_a_mask_gets_the_pieces_that_the_tokenizer_gives_its_own(name):
    ours, theirs = (transformers.AutoTokenizer.from_pretrained(name) for _ in range(2))
    splitter = PieceSplitter(ours)
    for text in ("Paris is the [MASK] of France.", "[MASK] is it", "It is  [MASK].", "un[MASK]ed ([MASK])"):
        masks = [match.span() for match in re.finditer(r"\[MASK]", text)]
        expected = theirs(text.replace("[MASK]", theirs.mask_token), add_special_tokens=False)["input_ids"]
        assert splitter.split([text], masks=[masks]).ids.tolist() == expected


def test_gpt2s_default_prefix_keeps_the_first_word_out_of_the_attention_sink():
    info = describe(ModelName("openai-community/gpt2"))
    bare, _ = encoder_of(info)

    def cosine(encoder):
        cat, democracy = encoder.encode_texts([" cat", " democracy"], [3], "mean")[0]
        return cat @ democracy / np.linalg.norm(cat) / np.linalg.norm(democracy)

    assert cosine(bare) > 0.999 and cosine(bare.with_prefix(default_prefix(info))) < 0.8


def test_sentence_vectors_are_those_that_sentence_transformers_defines():
    """Its modules are the model, the mean under the attention mask, and a division by the length."""
    info = describe(ModelName("sentence-transformers/all-MiniLM-L6-v2"))
    plain, texts = Plain(info.name.location, 512), [*SENTENCES, "Each sentence is converted."]
    batch = plain.tokenizer(texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        sums = (plain.model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(dim=1).numpy()
    [found] = encoder_of(info)[0].encode_texts(texts, [info.depth], default_context_pooling(info))
    assert_close(*(vectors / np.linalg.norm(vectors, axis=1, keepdims=True) for vectors in (found, sums)))
