"""ISOLATE and WORDLIST: which words get a vector, and what the model reads for them."""

from pathlib import Path

import pytest
from plain_forward import assert_close, plain_tiny

from bertql import BertqlError

TEXT = ["The cake is in Oslo. The cake is good.", "The man saw the Oslo cake.", "Then Bill paid the bill, the bill."]


def read_as(encoded):
    return sorted(text.strip() for text in encoded)


@pytest.mark.parametrize("source", ["c", "c.words", "c.tokens"])
def test_a_word_is_read_as_the_corpus_spells_it_inside_sentences(c, tiny_model, encoded, source):
    c.ingest(TEXT, "LAYER 0")
    encoded.clear()
    c.db.query(f"ISOLATE x FROM ({source} WHERE word IN ('the', 'oslo', 'then', 'bill')) PRECISION float32")
    assert read_as(encoded) == ["Oslo", "Then", "bill", "the"]
    assert c.rows("SELECT word, count FROM x.words") == [("the", 6), ("bill", 3), ("oslo", 2), ("then", 1)]
    assert_close(c.vectors('x:"oslo"')[0], plain_tiny(tiny_model()).vector(" Oslo", 1, 5))


def test_chosen_tokens_have_their_own_spelling_and_isolated_words_keep_theirs(c, encoded):
    c.ingest(TEXT, "LAYER 0")
    encoded.clear()
    c.db.query("ISOLATE x FROM (c.tokens WHERE form = 'Bill') LAYER 0; ISOLATE y FROM x LAYER 1")
    assert read_as(encoded) == ["Bill", "Bill"]
    assert c.column("SELECT word FROM y.words") == ["bill"]


def test_isolate_keeps_symbols_and_names_what_the_model_does_not_know(c, said):
    Path("list.txt").write_text("cake\n?!\n.\nωω\nice cream\n", encoding="utf-8")
    c.db.query('ISOLATE c FROM "list.txt" LAYER 0')
    assert sorted(c.column("SELECT word FROM c.words")) == [".", "?!", "cake", "ice cream"]
    assert 'no vector for 1 listed word, unknown to the model: "ωω"' in said()


def test_every_listed_word_is_kept_or_named_with_its_cause(c, said):
    Path("list.txt").write_text("cake\nωω\noslo\nman\nquince\nice cream\n", encoding="utf-8")
    c.ingest([*TEXT, "ωω ωω ωω ωω"], 'LAYER 0 WORDLIST "list.txt" VOCAB 2 OCCURRENCES 2..9')
    assert c.column("SELECT word FROM c.words") == ["cake"]
    assert [line.partition(", ")[2] for line in said().splitlines() if "no vector" in line] == [
        'unknown to the model: "ωω"',
        'past VOCAB: "oslo"',
        'rarer than OCCURRENCES asks: "man"',
        'not among the tokens of the text: "quince" and "ice cream"',
    ]
    Path("list.txt").write_text("cake\n")
    with pytest.raises(BertqlError, match=r"other inputs \(word list\)"):
        c.ingest([*TEXT, "ωω ωω ωω ωω"], 'LAYER 0 WORDLIST "list.txt" VOCAB 2 OCCURRENCES 2..9')


def test_turkish_letter_case_holds_in_every_build(c, tiny_model, encoded):
    c.db.query("USE MODEL $m", m=tiny_model("gpt2"))  # it knows every letter
    lines = ["İzmir izmir Işık ışık", "Işın ve İzmir"]
    c.ingest(lines, 'LAYER 0 LANGUAGE "tr" CONTEXT LINES')
    assert c.rows("SELECT word, count FROM c.words") == [("izmir", 3), ("ışık", 2), ("ve", 1), ("ışın", 1)]
    c.ingest(lines, """LAYER 0 LANGUAGE "tr" WORDLIST (SELECT 'IŞIK' AS word)""", "listed")
    c.db.query("""ISOLATE x FROM c LAYER 0; ISOLATE y FROM (SELECT 'IŞIK' AS word) LANGUAGE "tr" LAYER 0""")
    for name in ("c", "listed", "x", "y"):
        assert c.db.query(f'VECTORS {name}:"IŞIK"')["word"] == ["ışık"]
    c.db.query("CORRUPT wrong FROM c USING (c WHERE word LIKE 'ı%') LAYER 0")
    assert c.rows("SELECT word, form, original FROM wrong.tokens WHERE context_id = 1") == [("ışık", "Işık", "ışın")]
