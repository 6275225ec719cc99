"""PREDICT and SURPRISAL against plain transformers."""

import json
import re
from copy import deepcopy
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from plain_heads import plain_head
from tiny_models import demo_lines

import bertql
from bertql import BertqlError

FAMILIES = ["bert-cased", "distilbert", "roberta", "xlm-roberta", "electra", "modernbert", "albert", "gpt2"]
SENTENCE = "The grandchildren can't eat strawberries, said Åse."
WORDS = ["cake", "strawberries", "the", "blåbærsyltetøy", "ice cream", "strawberry"]
LONG = " ".join(demo_lines("en")[:12])


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with bertql.connect(tmp_path_factory.mktemp("heads") / "store", quiet=True) as connection:
        yield connection


@pytest.fixture
def use(shared, tiny_model):
    """Makes a tiny model with a head the current one, and gives its reference."""

    def using(family="bert-cased", prefix=None):
        folder = tiny_model(family, with_head=True, with_mask=family != "gpt2")
        shared.query(f"USE MODEL $model AS {family.partition('-')[0]}", model=folder)
        return plain_head(folder, family == "gpt2", prefix)

    return using


@pytest.fixture
def ask(shared):
    return lambda statement, **parameters: shared.query(statement, **parameters).arrow().to_pydict()


def best(probabilities, top=10):
    return np.sort(probabilities)[::-1][:top]


def close(expected):
    return pytest.approx(expected, rel=2e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_agrees_with_its_whole_model(use, ask, family):
    plain = use(family)
    rows = ask('PREDICT "We ate [MASK] at home."')
    assert list(rows) == ["model", "layer", "query", "rank", "word", "probability"]
    assert (rows["layer"], rows["rank"]) == ([4] * 10, list(range(1, 11)))
    assert rows["probability"] == close(best(plain.fill("We ate ", " at home.")))
    assert ask('PREDICT "We ate [strawberries] at home."')["probability"] == close(rows["probability"])

    rows = ask('PREDICT "We ate [MASK] at home." AMONG $words', words=WORDS)
    assert sorted(rows["word"]) == sorted(WORDS)
    assert rows["probability"] == sorted(rows["probability"], reverse=True)
    expected = [plain.probability("We ate ", word, " at home.") for word in rows["word"]]
    assert np.log(rows["probability"]) == close(np.log(expected))

    texts = [SENTENCE, *demo_lines("en")[:3], SENTENCE]
    rows = ask("SURPRISAL FROM $texts", texts=texts)
    assert list(rows) == ["model", "context_id", "context", "pieces", "surprisal"]
    assert rows["surprisal"] == close([plain.surprisals(text).sum() for text in texts])
    assert rows["pieces"] == [len(plain.ids(text)) for text in texts]

    tokens = ask("SURPRISAL $text", text=SENTENCE)
    assert list(tokens) == ["model", "context_id", "position", "word", "surprisal"]
    assert tokens["word"] == ["The", "grandchildren", "can't", "eat", "strawberries", ",", "said", "Åse", "."]
    pieces = slice(len(plain.ids("The")), len(plain.ids("The grandchildren")))
    assert tokens["surprisal"][1] == close(plain.surprisals(SENTENCE)[pieces].sum())
    assert sum(tokens["surprisal"]) == close(rows["surprisal"][0])


@pytest.mark.parametrize(
    ("family", "whole", "ending"),
    [("bert-cased", "cake", "##s"), ("roberta", "Ġthe", "ing"), ("xlm-roberta", "▁the", "s")],
)
def test_a_piece_reads_as_a_word_or_as_an_ending(use, ask, family, whole, ending):
    plain = use(family)
    rows, expected = ask('PREDICT "We ate [MASK]" TOP 100000'), plain.fill("We ate ")
    assert len(rows["word"]) == len(plain.tokenizer)
    assert [word for word in rows["word"] if re.search("^$|^##|[Ġ▁Ċ]|^ ", word)] == []
    found = dict(zip(rows["word"], rows["probability"], strict=True))
    assert found[whole.lstrip("Ġ▁")] == close(expected[plain.tokenizer.convert_tokens_to_ids(whole)])
    assert found["…" + ending.lstrip("#")] == close(expected[plain.tokenizer.convert_tokens_to_ids(ending)])


def test_a_word_that_opens_a_text_needs_no_space(use, ask):
    plain = use("gpt2")
    words = ask('PREDICT "[MASK] ate" TOP 100000')["word"]
    assert {"The", "<newline>", "<space>", "<|endoftext|>"} <= set(words)
    assert not any(word.startswith("…") for word in words)
    assert ask('PREDICT "[MASK] ate" AMONG "The", "We"')["probability"] == close(
        best([plain.probability("", word) for word in ("The", "We")])
    )


def test_a_gap_inside_a_word_takes_endings(use, ask):
    plain = use()
    rows = ask('PREDICT "two cake[MASK] here" AMONG "s", "d"')
    pieces = plain.tokenizer.convert_tokens_to_ids(["##" + word for word in rows["word"]])
    assert rows["probability"] == close(plain.fill("two cake", " here")[pieces])


def test_a_word_starts_after_a_chinese_character(use, ask):
    plain = use()
    rows = ask('PREDICT "two 年[MASK] here" AMONG "cake", "a"')
    assert rows["probability"] == close(plain.fill("two 年", " here")[plain.ids(" ".join(rows["word"]))])


def test_a_mask_that_swallows_a_line_break_stands_for_a_word_with_its_space(use, ask):
    plain = use("roberta")
    rows = ask("PREDICT $text AMONG $words", text="We ate\n[MASK] here", words=["the"])
    assert rows["probability"] == close(plain.fill("We ate ", " here")[plain.ids(" the")])


@pytest.mark.parametrize("left", ["We ate.\n\n", "We ate.\n", "We ate  ", "We ate.\n "])
def test_white_space_before_a_gap_is_split_as_before_a_word(use, ask, left):
    plain = use("gpt2")
    ids = plain.ids(left + "the")
    expected = np.exp(plain.at(ids, len(ids) - len(plain.ids(" " * left.endswith(" ") + "the"))))
    assert ask("PREDICT $text", text=left + "[MASK]")["probability"] == close(best(expected))


@pytest.mark.parametrize("family", ["bert-cased", "roberta", "gpt2"])
def test_hiding_a_piece_leaves_the_other_pieces_of_its_word(use, shared, ask, family):
    plain, text = use(family), "a the unstrawberryish, here"
    shared.query("INGEST in_pieces FROM $texts SPLIT pieces KEEP ALL LAYER 0", texts=[text])
    ids, mask = plain.ids(text), plain.tokenizer.mask_token_id
    expected = np.exp([plain.at([*ids[:place], mask, *ids[place + 1 :]], place) for place in range(len(ids))])
    assert ask("PREDICT in_pieces.tokens TOP 1")["probability"] == close(expected.max(axis=1))
    first_word = ask("PREDICT (in_pieces.tokens WHERE position = 1) AMONG $words", words=["the"])
    shared.query("DROP COLLECTION in_pieces")
    assert first_word["probability"] == close(expected[1][plain.ids(" the")])


def test_a_table_may_hold_views(use, ask, tmp_path):
    use()
    view = pa.string_view()
    columns = {"text": ["a [MASK]"], "kind": ["x"], "tags": [["y"]], "of": [{"id": "z"}]}
    table = pa.table(
        columns, pa.schema(zip(columns, [view, view, pa.large_list(view), pa.struct({"id": view})], strict=True))
    )
    pq.write_table(table.append_column("class", pa.array(["x"])), path := tmp_path / "views.parquet")
    table = table.append_column("class", table["kind"].dictionary_encode())
    for source in (table, str(path)):
        rows = ask("PREDICT FROM $source TOP 1", source=source)
        assert [rows[name] for name in ("kind", "tags", "of", "class")] == [["x"], [["y"]], [{"id": "z"}], ["x"]]


@pytest.mark.parametrize("family", ["bert-cased", "gpt2", "modernbert"])
def test_the_head_reads_any_layer_after_the_final_norm(use, ask, family):
    plain = use(family)
    model, (left, right) = plain.model, plain.gap("We ate ", ".")
    ids = plain.before + left + ([] if plain.is_causal else [plain.tokenizer.mask_token_id, *right, *plain.after])
    head, norm = {
        "bert-cased": lambda: (model.cls, torch.nn.Identity()),
        "gpt2": lambda: (model.lm_head, model.transformer.ln_f),
        "modernbert": lambda: (torch.nn.Sequential(model.head, model.decoder), model.model.final_norm),
    }[family]()
    with torch.no_grad():
        states = torch.cat(model(torch.tensor([ids]), output_hidden_states=True).hidden_states)
        states = states[:, len(plain.before + left) - plain.is_causal]
        vectors = torch.cat([norm(states[:4]), states[4:]])
        expected = head(torch.cat([vectors, vectors[3:].mean(0, keepdim=True)])).softmax(1).topk(3).values.numpy()
    assert ask('PREDICT "We ate [MASK]." TOP 3 LAYER 0..4, MEAN(3..4)')["probability"] == close(expected.ravel())
    for layer in (0, 2):
        assert ask(f'PREDICT "We ate [MASK]." TOP 3 LAYER {layer}')["probability"] == close(expected[layer])


def test_other_masks_are_context(use, ask):
    plain = use()
    rows = ask('PREDICT "[MASK] said the [doctor] left [MASK]"')
    assert rows["probability"] == close(best(plain.fill("[MASK] said the ", " left [MASK]")))
    rows = ask('SURPRISAL "the [MASK] left"')
    assert (rows["position"], rows["word"]) == ([0, 2], ["the", "left"])
    assert rows["surprisal"] == close(plain.surprisals("the [MASK] left")[[0, 2]])
    rows = ask('SURPRISAL "we [ate cake] here"')
    assert (rows["word"], rows["surprisal"]) == (["ate cake"], close([plain.surprisals("we ate cake here")[1:3].sum()]))


def test_a_prefix_is_read_first_and_never_scored(use, ask):
    plain = use(prefix="the cake")
    assert sum(ask('SURPRISAL "We ate" PREFIX "the cake"')["surprisal"]) == close(plain.surprisals("We ate").sum())
    plain = use("gpt2", prefix="")
    ids = torch.tensor([plain.ids(SENTENCE)])
    rows = ask('SURPRISAL FROM $texts PREFIX ""', texts=[SENTENCE, "a"])
    assert rows["surprisal"][0] / rows["pieces"][0] == close(plain.model(ids, labels=ids).loss.item())
    assert (rows["pieces"][1], rows["surprisal"][1]) == (0, None)
    assert [value is None for value in ask('SURPRISAL "We ate" PREFIX ""')["surprisal"]] == [True, False]
    assert ask('PREDICT "We [MASK]" PREFIX ""')["probability"] == close(best(plain.fill("We ")))


@pytest.mark.parametrize(("family", "window"), [("bert-cased", 62), ("gpt2", 63)])
def test_a_long_text_is_read_in_windows(use, shared, ask, family, window):
    plain = use(family)
    assert len(plain.ids(LONG)) > 1.5 * window
    result = shared.query("SURPRISAL FROM $texts", texts=[LONG, "cake"])
    assert result.arrow()["surprisal"][0].as_py() == close(plain.surprisals(LONG, window).sum())
    assert f"1 text of more than {window} pieces" in " ".join(result.notes)
    left, right = plain.gap(LONG + " ", " " + LONG)
    ids = left[-window:] if plain.is_causal else [*left[-31:], plain.tokenizer.mask_token_id, *right[:30]]
    expected = np.exp(plain.at(ids, window if plain.is_causal else 31))
    assert ask("PREDICT $text", text=f"{LONG} [MASK] {LONG}")["probability"] == close(best(expected))


def test_small_batches_give_the_same(use, shared, ask, monkeypatch):
    use()
    texts = demo_lines("en")[:40]
    expected = ask("SURPRISAL FROM $texts", texts=texts)["surprisal"]
    monkeypatch.setattr("bertql.encoder.language_model._BATCHES_SORTED_TOGETHER", 2)
    for head in shared._session.models._heads.values():
        monkeypatch.setattr(head, "rows_at_once", 7)
    assert ask("SURPRISAL FROM $texts", texts=texts)["surprisal"] == close(expected)


def test_a_source_keeps_its_columns_and_its_row_numbers(use, shared, ask):
    plain = use()
    Path("a.csv").write_text('prompt,rank,note\nWe ate [MASK].,7,x\n,8,y\n"The [dog]\nbarked",9,z\n')
    rows = ask('PREDICT FROM "a.csv" COLUMN prompt TOP 2')
    assert list(rows)[2:] == ["query", "rank", "word", "probability", "context_id", "source_rank", "note"]
    assert (rows["context_id"], rows["source_rank"], rows["note"]) == ([0, 0, 2, 2], [7, 7, 9, 9], list("xxzz"))
    assert rows["probability"][2:] == close(best(plain.fill("The ", "\nbarked"), 2))

    Path("lines.txt").write_text("We ate [MASK].\n\nThe dog\n")
    rows = ask('SURPRISAL FROM "lines.txt" DETAIL')
    assert list(rows) == ["model", "context_id", "position", "word", "surprisal"]
    assert (rows["context_id"], rows["word"]) == ([0] * 6 + [2] * 2, ["We", "ate", "[", "MASK", "]", ".", "The", "dog"])

    Path("b.txt").write_text("1 ||| We ate.\n0 ||| Ate we.\n")
    rows = ask('SURPRISAL FROM "b.txt" COLUMNS good, text SEPARATOR "|||"')
    assert (rows["context"], list(map(int, rows["good"]))) == (["We ate.", "Ate we."], [1, 0])

    Path("t.conll").write_text("We PRON\nca AUX\nn't PART\n\nYes INTJ\n")
    rows = ask('SURPRISAL FROM "t.conll" COLUMNS form, pos DETAIL')
    assert (rows["context_id"], rows["word"]) == ([0, 0, 0, 1], ["We", "ca", "n't", "Yes"])

    for name, label in (("c1", 1), ("c2", "one")):
        Path(f"{name}.jsonl").write_text(json.dumps({"text": "cake", "label": label}))
    assert ask('SURPRISAL FROM "c?.jsonl"')["label"] == ["1", "one"]
    assert not [collection for collection in shared.collections() if collection.name != "en"]


def test_among_takes_any_list_of_words(use, shared, ask):
    use()
    Path("words.txt").write_text("cake\nstrawberries\n")
    expected = ask('PREDICT "We ate [MASK]." AMONG "cake", "strawberries"')
    for words in ('"words.txt"', "(SELECT unnest(['cake', 'strawberries']))", "\"cake\", (SELECT 'strawberries')"):
        assert ask(f'PREDICT "We ate [MASK]." AMONG {words}') == expected
    result = shared.query('PREDICT "We ate [MASK]." AMONG "cake", "蛋", "strawberries" TOP 1')
    assert result.arrow()["word"].to_pylist() == expected["word"][:1]
    assert "cannot spell left out: 蛋" in result.notes[0]


def test_sets_and_sweeps(use, shared, ask):
    lines, causal, masked = demo_lines("en")[:4], use("gpt2", prefix="Once"), use()
    shared.query('USE MODEL gpt2; INGEST en FROM $lines CONTEXT LINES KEEP ALL PREFIX "Once"', lines=lines)
    shared.query("USE MODEL bert; INGEST en FROM $lines CONTEXT LINES KEEP ALL", lines=lines)
    sums = ask("SURPRISAL en.contexts MODEL bert, gpt2")
    assert sums["model"] == ["bert"] * 4 + ["gpt2"] * 4
    assert sums["surprisal"] == close([plain.surprisals(line).sum() for plain in (masked, causal) for line in lines])
    assert ask("SURPRISAL en.contexts:$line", line=lines[1])["surprisal"] == close(sums["surprisal"][1:2])

    tokens, detail = ask("SURPRISAL en.tokens"), ask("SURPRISAL en.contexts DETAIL")
    assert tokens == detail | {"surprisal": close(detail["surprisal"])}
    some = ask("SURPRISAL (en.tokens WHERE position = 1)")
    assert some["surprisal"] == close(np.array(tokens["surprisal"])[np.array(tokens["position"]) == 1])

    rows = ask("PREDICT (en.tokens WHERE position = 0) TOP 1")
    assert (rows["query_context_id"], rows["query"][0]) == ([0, 1, 2, 3], tokens["word"][0])
    assert rows["probability"] == close([masked.fill("", line[line.index(" ") :]).max() for line in lines])
    with pytest.raises(BertqlError, match="a stored context has no mask"):
        ask("PREDICT en.contexts")


@pytest.mark.parametrize(
    "statement",
    [
        'PREDICT "We ate [MASK]." MODEL bert, gpt2',
        'PREDICT "We ate [MASK]." TOP 3 LAYER ALL',
        'PREDICT FROM $texts AMONG "a", "the" LAYER ALL',
        "PREDICT FROM $texts TOP 2 LAYER 1, 2",
        "SURPRISAL $long",
        "SURPRISAL FROM $texts",
        "SURPRISAL FROM $texts DETAIL",
        "SURPRISAL FROM (SELECT 'cake ' || range FROM range(40))",
    ],
)
def test_each_form_has_a_figure(use, shared, statement):
    from bertql.render.figures.grouping import group
    from bertql.render.figures.heatmaps import heatmap_of

    use("gpt2"), use()
    chart = shared.query(statement, texts=["We [ate]"] * 9, long=LONG).chart()
    assert 0 < len((heatmap_of if chart.kind == "heatmap" else group)(chart).panels) <= 6


def test_explain_loads_no_weights(empty_db, tiny_model, monkeypatch):
    monkeypatch.setattr("bertql.encoder.loading._load_weights", None)
    empty_db.query("USE MODEL $model", model=tiny_model(with_head=True, with_mask=True))
    plan = empty_db.query('EXPLAIN PREDICT "We ate [MASK]." AMONG "cake", "the", "cakes"').arrow()["detail"]
    assert "top 3 of 3 words for 1 gap, from 3 inputs" in str(plan)
    assert "3 pieces in 1 text" in str(empty_db.query('EXPLAIN SURPRISAL "the cakes"').arrow()["detail"])


def test_a_model_in_memory_has_its_head(use, empty_db):
    plain = use()
    empty_db.use_model(plain.model, plain.tokenizer, name="tuned")
    found = empty_db.query('PREDICT "We ate [MASK]."').arrow()["probability"].to_pylist()
    assert found == close(best(plain.fill("We ate ", ".")))
    empty_db.use_model(plain.model.bert, plain.tokenizer, name="bare")
    with pytest.raises(BertqlError, match="has no trained language-model head"):
        empty_db.query('PREDICT "We ate [MASK]."')


SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 64}
TEXT = SHAPE | {"intermediate_size": 64, "initializer_range": 0.2}
NARROW = SHAPE | {"ffn_dim": 64, "init_std": 0.2, "word_embed_proj_dim": 16, "do_layer_norm_before": False}


@pytest.mark.parametrize(
    ("kind", "settings", "is_causal"),
    [
        ("llama", TEXT | {"num_key_value_heads": 1}, True),
        ("gemma2", TEXT | {"num_key_value_heads": 1, "head_dim": 16, "final_logit_softcapping": 2.0}, True),
        ("opt", NARROW, True),
        ("longformer", TEXT | {"attention_window": [8, 8]}, False),
    ],
)
def test_other_architectures(use, empty_db, tmp_path, kind, settings, is_causal):
    tokenizer, folder = use().tokenizer, str(tmp_path / kind)
    config = transformers.AutoConfig.for_model(kind, **settings, vocab_size=len(tokenizer) + 5, pad_token_id=0)
    torch.manual_seed(0)
    loader = transformers.AutoModelForCausalLM if is_causal else transformers.AutoModelForMaskedLM
    loader.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    plain, texts = plain_head(folder, is_causal, ""), [SENTENCE, "cake"]
    found = empty_db.query("USE MODEL $model; SURPRISAL FROM $texts", model=folder, texts=texts).arrow()["surprisal"]
    assert found.to_pylist() == close([plain.surprisals(text).sum() for text in texts])
    assert len(empty_db.query('PREDICT "a [MASK]" TOP 100000')) == len(tokenizer)
    if kind == "opt":
        with pytest.raises(BertqlError, match="the head reads vectors of 16, and layer 1 is wider"):
            empty_db.query('PREDICT "a [MASK]" LAYER 1..2')


@pytest.mark.parametrize(
    ("family", "statement", "message"),
    [
        ("bert-cased", 'PREDICT "We ate cake."', "the text has no mask"),
        ("gpt2", 'PREDICT "We ate"', "the text has no mask"),
        ("bert-cased", 'PREDICT "[MASK] [MASK]"', "several masks"),
        ("bert-cased", 'PREDICT FROM "two.txt"', "1 text without a mask: two.txt, line 3"),
        ("bert-cased", 'PREDICT "a [MASK]" AMONG "cake"', "For one word, write AMONG"),
        ("bert-cased", 'PREDICT "a [MASK]" AMONG "蛋", "糕"', "can spell none of these words"),
        ("bert-cased", 'PREDICT "a [MASK]" AMONG "", " "', "AMONG has no words"),
        ("bert-cased", 'PREDICT "a [MASK]" TOP 0', "TOP must be at least 1"),
        ("bert-cased", 'PREDICT "a [MASK]" LAYER 5', "the model has no layer 5"),
        ("bert-cased", 'PREDICT "a [MASK]" COLUMN text', "COLUMN names a column of the source"),
        ("bert-cased", 'PREDICT "a [MASK]" AMONG "a", "b" COLUMNS word', "describes a file after FROM or AMONG"),
        ("gpt2", 'PREDICT "[MASK] ate" PREFIX ""', "nothing to the left of the gap"),
        ("gpt2", 'PREDICT "[MASK] ate [cake]"', "no mask token"),
        ("bert-cased", 'SURPRISAL " "', "the text is empty"),
        ("bert-cased", 'SURPRISAL "[MASK]"', "only masks"),
        ("bert-cased", 'SURPRISAL "a" + "b"', "reads text, not vectors"),
        ("bert-cased", 'SURPRISAL "a" COLUMNS text', "describes a file after FROM"),
        ("bert-cased", "SURPRISAL $texts", r"Write SURPRISAL FROM \$texts"),
        ("bert-cased", "SURPRISAL FROM (SELECT ' ')", "the source has no text"),
    ],
)
def test_errors_come_before_any_weights(use, shared, family, statement, message):
    use(family)
    Path("two.txt").write_text("a [MASK]\n\nno mask\n")
    with pytest.raises(BertqlError, match=message):
        shared.query(f"EXPLAIN {statement}", texts=["a"])


@pytest.mark.parametrize("statement", ['PREDICT "a [MASK]"', 'SURPRISAL "a cake"'])
def test_a_random_head_is_never_used(empty_db, tiny_model, statement):
    for model, clause in ((tiny_model(with_mask=True), ""), (tiny_model(with_head=True, with_mask=True), "RANDOM")):
        with pytest.raises(BertqlError, match="no trained language-model head"):
            empty_db.query(f"USE MODEL $model {clause}; {statement}", model=model)


def test_a_causal_classifier_is_refused_although_its_embeddings_could_pose_as_a_head(use, empty_db):
    plain = use("gpt2")
    transformers.AutoModelForSequenceClassification.from_config(deepcopy(plain.model.config)).save_pretrained("tuned")
    plain.tokenizer.save_pretrained("tuned")
    with pytest.raises(BertqlError, match="no trained language-model head"):
        empty_db.query('USE MODEL "./tuned"; EXPLAIN SURPRISAL "a cake"')


def test_much_repeated_text_is_held_once(use, shared, monkeypatch):
    use()
    statement = "PREDICT FROM (SELECT 'a [MASK]' AS text, 'x' AS note) TOP 2"
    expected = list(shared.query(statement))
    monkeypatch.setattr("bertql.engine.source_texts._MOST_REPEATED_BYTES", 1)
    result = shared.query(statement)
    assert list(result) == expected
    assert [len(result.arrow()[name].chunk(0).dictionary) for name in ("query", "note")] == [1, 1]
    assert len(result.chart().table) == 2


@pytest.mark.real_models
def test_the_published_surprisal_and_a_known_answer(empty_db):
    empty_db.query('USE MODEL "google-bert/bert-base-cased"')
    assert sum(row["surprisal"] for row in empty_db.query('SURPRISAL "Hello world!"')) == pytest.approx(
        12.411, abs=1e-3
    )
    assert [row["word"] for row in empty_db.query('PREDICT "Paris is the [MASK] of France." TOP 1')] == ["capital"]
