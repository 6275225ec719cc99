"""Text that breaks other tools, from the file to the result, under each kind of tokenizer."""

from pathlib import Path

import openpyxl
import pytest
from building import default_prefix
from openpyxl.utils.escape import unescape
from plain_forward import assert_close, plain_tiny

EXACT = "CONTEXT LINES PRECISION float32"
# The other tiny families share these.
TOKENIZERS = ["bert-cased", "bert-uncased", "roberta", "xlm-roberta", "gpt2"]
HARD = {
    "the bank by the bank": "the bank by the bank",
    "a won\u00adder\u200bful cake": "a wonderful cake",
    "bla\u030a så sa": "blå så sa",
    "a \x1b\x01 cake": "a \x1b \x01 cake",
    "Don't re-read the U.S. e-mail, well- - then": "Don't re-read the U.S . e-mail , well - - then",
    "🎂 cake 👩‍👩‍👧 and 𝒜 cake": "🎂 cake 👩‍👩‍👧 and 𝒜 cake",
    "我喜欢蛋糕 cake": "我 喜欢 蛋糕 cake",
    'a [SEP] b [red] "c" =1+1': 'a [ SEP ] b [ red ] " c " = 1 + 1',
    "two  spaces\tand\u00a0more": "two spaces and more",
    "null NA no true 007": "null NA no true 007",
}


@pytest.mark.parametrize("family", TOKENIZERS)
def test_hard_text_keeps_words_and_vectors_aligned(c, tiny_model, family):
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest(HARD, EXACT)
    plain = plain_tiny(tiny_model(family), default_prefix(family))
    no_piece = {"\x1b", "\x01"} if family.startswith("bert") else set()
    assert c.column("SELECT list(form ORDER BY position) FROM c.tokens GROUP BY context_id ORDER BY context_id") == [
        [form for form in forms.split(" ") if form not in no_piece] for forms in HARD.values()
    ]
    assert c.property("without_pieces") == str(len(no_piece))
    tokens = c.plain_tokens(plain)
    assert_close(c.vectors("c.tokens"), tokens)
    assert_close(c.vectors('c:"the bank by the [bank]"')[0], tokens[4])
    assert_close(c.vectors('c:"a [won\u00adderful] cake"')[0], tokens[6])
    assert_close(c.vectors('c:"bla\u030a [sa\u030a] sa"')[0], tokens[9])
    assert_close(c.vectors('c:"bla\u030a"')[0], tokens[8])
    assert {"så", "sa", "null", "na", "no", "true", "007"} <= set(c.column("SELECT word FROM c.words"))


def test_a_word_the_model_does_not_know_gets_no_static_vector_and_is_counted(c, capsys):
    c.db._session.reporter.quiet = False
    c.ingest(["the ωω cake", "the жж \x01 cake ωω"])
    assert c.rows("SELECT id, word FROM c.words") == [(0, "cake"), (1, "the")]
    summary = capsys.readouterr().err
    assert "2 words, 7 of 8 tokens kept, 2 contexts" in summary
    assert "3 tokens unknown to the model" in summary and "1 token without a piece" in summary


@pytest.mark.parametrize("family", ["bert-uncased", "xlm-roberta", "roberta", "gpt2"])
def test_only_a_tokenizer_of_bytes_knows_every_word(c, tiny_model, family):
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest(["the ωω cake жж"], "LAYER 1")
    unknown = [] if family in ("bert-uncased", "xlm-roberta") else ["ωω", "жж"]
    assert c.column("SELECT word FROM c.words ORDER BY id") == ["cake", "the", *unknown]
    assert c.property("unknown") == str(2 - len(unknown))


@pytest.mark.parametrize("family", TOKENIZERS)
def test_special_spellings_are_plain_text_to_the_model_filters_and_workbooks(c, tiny_model, family):
    fields = ["[SEP]", "<s>", "</s>", "<|endoftext|>", "[red]", "it's", '"so"', "=1+1", "');--"]
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest([" ".join(fields)], "SPLIT spaces CASE keep LAYER 1")
    assert c.column("SELECT form FROM c.tokens WHERE pieces > 1 ORDER BY id") == fields
    for position, field in enumerate(fields) if family == TOKENIZERS[0] else ():
        assert c.db.query("VECTORS (c.tokens WHERE word = $w)", w=field)["position"] == [position]
    c.db.query('SELECT form FROM c.tokens ORDER BY id INTO "forms.xlsx"')
    cells = [cell for (cell,) in openpyxl.load_workbook("forms.xlsx").active.iter_rows(min_row=2)]
    assert [(cell.value, cell.data_type) for cell in cells] == [(field, "s") for field in fields]


def test_escape_codes_stay_text_in_filters_and_workbooks(c):
    field = "\x1b[31mcake"
    c.ingest([f"the {field}"], "SPLIT spaces LAYER 1")
    assert c.db.query("VECTORS (c.tokens WHERE word = $w)", w=field)["position"] == [1]
    c.db.query('SELECT text FROM c.contexts INTO "texts.xlsx"')
    assert unescape(openpyxl.load_workbook("texts.xlsx").active["A2"].value) == f"the {field}"


def test_decomposed_accents_find_their_word_from_a_dictionary_a_list_and_sql(c):
    Path("pairs.txt").write_text("bla\u030a sa\u030a\n", encoding="utf-8")
    Path("list.txt").write_text("BLA\u030a\nsa\u030a\n", encoding="utf-8")
    c.ingest(["blå så sa"], 'LAYER 1 WORDLIST "list.txt"')
    assert c.rows('SELECT source, target FROM (RETRIEVE c FROM c USING "pairs.txt" DETAIL)') == [("blå", "så")]
    assert c.db.query("VECTORS (c WHERE word = 'sa\u030a')")["word"] == ["så"]
    assert c.db.query("FROM c.words WHERE word = $w", w="bla\u030a")["word"] == ["blå"]
    both = "SELECT 'a\u030aa\u030a', word FROM (VECTORS c) JOIN (VECTORS (c WHERE word = 'sa\u030a')) USING (word)"
    assert c.rows(both) == [("åå", "så")]


def test_words_that_look_like_values_are_words_in_a_list(c):
    words = ["null", "NA", "no", "true", "007"]
    Path("list.csv").write_text("\n".join(words))
    c.ingest([" ".join([*words, "7", "false"])], 'LAYER 0 CASE keep WORDLIST "list.csv"')
    c.db.query('ISOLATE alone FROM "list.csv" LAYER 0 CASE keep')
    for name in ("c", "alone"):
        assert sorted(c.column(f"SELECT word FROM {name}.words")) == sorted(words)


def test_pairs_are_read_once_in_a_statement_and_again_in_the_next(c, tiny_model, monkeypatch):
    from bertql.readers import pairs

    reads, read_pairs = [], pairs.read_pairs
    monkeypatch.setattr(pairs, "read_pairs", lambda files: reads.append(files) or read_pairs(files))
    c.ingest(["cake pie tea"], "LAYER 0")
    c.db.query("USE MODEL $m AS other", m=tiny_model("gpt2"))
    c.ingest(["cake pie tea"], "LAYER 0")
    for target in ("pie", "tea"):
        Path("pairs.txt").write_text(f"cake {target}")
        assert c.db.query('RETRIEVE c FROM c USING "pairs.txt" MODEL tiny, other DETAIL')["target"] == [target] * 2
    assert len(reads) == 2


@pytest.mark.parametrize(
    ("family", "context"),
    list(zip(TOKENIZERS, ["2 SENTENCES", "LINES", "PARAGRAPHS", "DOCUMENTS", "LINES"], strict=True)),
)
def test_every_word_of_an_endless_line_gets_its_vector(c, tiny_model, family, context, monkeypatch):
    for module in ("lines", "sentences", "contexts"):
        monkeypatch.setattr(f"bertql.readers.{module}.LONGEST_CONTEXT", 900)
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest(["the cake and " * 160], f"CONTEXT {context} LAYER 0..1 PRECISION float32")
    assert c.column("SELECT context_id FROM c.contexts") == [0, 1, 2]
    assert c.column("SELECT form FROM c.tokens ORDER BY id") == ["the", "cake", "and"] * 160
    assert_close(c.vectors("c.tokens"), c.plain_tokens(plain_tiny(tiny_model(family), default_prefix(family)))[:, :2])


@pytest.mark.parametrize("family", TOKENIZERS)
def test_a_paragraph_of_5000_words_is_one_context(c, tiny_model, family):
    text, plain = "the cake and " * 1700, plain_tiny(tiny_model(family), default_prefix(family))
    c.db.query("USE MODEL $m", m=tiny_model(family))
    c.ingest([text], "LAYER 1 PRECISION float32")
    spans = c.rows("SELECT char_start, char_end FROM c.tokens ORDER BY id")[::-101]
    assert_close(c.vectors("c.tokens")[::-101, 0], [plain.vector(text.strip(), *span)[1] for span in spans])
    assert c.rows("SELECT word, averaged, count FROM c.words") == [(word, 500, 1700) for word in ("and", "cake", "the")]
    assert c.column("SELECT position FROM c.tokens") == list(range(5100))
