"""[MASK] in a query is the model's mask token."""

import pytest
from pytest import approx

from bertql import BertqlError
from bertql.common.marks import MarkedText, read_marks


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("a [MASK] b", MarkedText("a [MASK] b", (2, 8), ((2, 8),))),
        ("[a] [MASK]", MarkedText("a [MASK]", (0, 1), ((2, 8),))),
        ("[[MASK]] [a]", MarkedText("[MASK] a", (7, 8))),
        ("[[[MASK]]]", MarkedText("[[MASK]]", (1, 7), ((1, 7),))),
        ("a [mask]", MarkedText("a mask", (2, 6))),
    ],
)
def test_masks_and_marks(written, read):
    assert read_marks(written) == read


@pytest.mark.parametrize("family", ["bert-cased", "roberta"])
@pytest.mark.parametrize(("written", "word"), [("The cake is [MASK] now.", None), ("The [cake] is [MASK] now.", 5)])
def test_a_mask_is_read_as_the_models_own(empty_db, tiny_model, family, written, word):
    import transformers

    folder = tiny_model(family, with_mask=True)
    tokenizer, network = (kind.from_pretrained(folder) for kind in (transformers.AutoTokenizer, transformers.AutoModel))
    encoding = tokenizer(f"The cake is {tokenizer.mask_token} now.", return_tensors="pt")
    rows = (
        [encoding.input_ids[0].tolist().index(tokenizer.mask_token_id)]
        if word is None
        else sorted({encoding.char_to_token(place) for place in range(4, 8)})
    )
    expected = network(**encoding).last_hidden_state[0, rows].mean(0).detach().numpy()
    result = empty_db.query("USE MODEL $folder; VECTORS $text LAYER -1", folder=folder, text=written)
    assert result.numpy()[0] == approx(expected, abs=1e-4)


@pytest.mark.parametrize(("text", "message"), [("a [MASK] b", "mask token"), ("[MASK] [MASK]", "several masks")])
def test_a_mask_that_cannot_be_read_is_refused(db, text, message):
    with pytest.raises(BertqlError, match=message):
        db.query("EXPLAIN VECTORS $text", text=text)
