import gc
import re
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tiny_models
import transformers
from oracle import column, cosines, stored
from pytest import approx

import bertql
from bertql import BertqlError
from bertql.common import progress
from bertql.engine import sweep
from bertql.kernels.features import Features
from bertql.verbs.probe import training as probe_training
from bertql.verbs.probe.data import ProbeData
from bertql.verbs.probe.fold import Fold
from bertql.verbs.probe.predictions import OTHERS, confusion_matrix

SCORES = ["n_train", "n_test", "train_accuracy", "train_loss", "accuracy", "loss", "majority", "unseen"]
LETTERS = list("abcdefghijkl")


@pytest.fixture
def bound(monkeypatch):
    """A fold of the last PROBE."""
    found, start = [], ProbeData.__init__
    monkeypatch.setattr(ProbeData, "__init__", lambda data, *given: found.append(data) or start(data, *given))
    return lambda fold=0: found[-1].folds[fold]


def ingest_texts(db, texts, name="made", options=""):
    db.register("texts", {"text": texts})
    db.query(f"INGEST {name} FROM texts CONTEXT LINES LAYER 0..1 {options}")


def test_a_neighbour_is_read_only_on_the_side_where_it_is_known(empty_db):
    """Each line is a random letter and then its half, so the second tells only half of what the first is.

    The gap between them differs, because equal lines would stay on one side of the split.
    """
    picks = np.random.default_rng(0).integers(0, 8, 1200)
    ingest_texts(empty_db, [f"{LETTERS[pick]} {' ' * gap}{LETTERS[8 + pick // 2]}" for gap, pick in enumerate(picks)])
    result = empty_db.query("PROBE made OFFSET -1..1 LAYER 0")
    assert result.columns == ["model", "layer", "token_offset", "solver", *SCORES]
    assert [(row["n_train"], row["n_test"]) for row in result] == [(900, 300), (1800, 600), (900, 300)]
    assert result["accuracy"] == [approx(0.5, abs=0.08), 1, 1]
    assert result["loss"] == approx([np.log(2), 0, 0], abs=0.06)


def test_layer_0_knows_its_own_token_and_nothing_of_a_random_neighbour(empty_db):
    rng = np.random.default_rng(0)
    ingest_texts(empty_db, [" ".join(rng.choice(LETTERS, 12)) for _ in range(300)], options="SPLIT pieces")
    assert empty_db.query("PROBE made OFFSET -1..1 LAYER 0")["accuracy"] == approx([1 / 12, 1, 1 / 12], abs=0.03)


def test_labels_counts_and_baselines_follow_their_definitions(db, bound):
    result = db.query("PROBE (en WHERE pieces = 1) OFFSET -2, 0, 3 LAYER 1")
    words = {(row["context_id"], row["position"]): row["word"] for row in stored(db, "en.tokens").rows}
    train, test = (part.rows.to_pylist() for part in (bound().train, bound().test))
    assert len(train + test) == db.query("SELECT count(*) AS n FROM en.tokens WHERE pieces = 1")[0]["n"]
    for row in result:
        places = [[(t["context_id"], t["position"] + row["token_offset"]) for t in part] for part in (train, test)]
        taught, asked = ([words[place] for place in part if place in words] for part in places)
        labels = bound().labels(row["token_offset"])
        assert bound().values.take(labels.values[labels.train[labels.train >= 0]]).to_pylist() == taught
        assert (row["n_train"], row["n_test"]) == (len(taught), len(asked))
        assert row["majority"] == approx(asked.count(Counter(taught).most_common(1)[0][0]) / len(asked))
        assert row["unseen"] == approx(np.mean([word not in taught for word in asked]))
        assert row["accuracy"] <= 1 - row["unseen"] + 1e-9


@pytest.mark.parametrize(("documents", "unit"), [(12, "doc"), (9, "context_id")])
def test_no_document_is_on_both_sides(empty_db, bound, documents, unit):
    lines = tiny_models.demo_lines("en")
    ingest_texts(empty_db, ["\n".join(lines[start : start + 8]) for start in range(0, 8 * documents, 8)])
    tested = []
    for seed in (0, 0, 1):
        empty_db.query("EXPLAIN PROBE made OFFSET 1 SEED $seed", seed=seed)
        train, test = (set(part.rows[unit].to_pylist()) for part in (bound().train, bound().test))
        assert not train & test and len(test) == round(0.25 * len(train | test))
        tested.append(test)
    assert tested[0] == tested[1] != tested[2]


def test_the_unknown_piece_is_neither_a_centre_nor_a_label(empty_db):
    ingest_texts(empty_db, [f"a {' ' * gap}b 語 c d" for gap in range(40)], options="SPLIT pieces")
    result = empty_db.query("PROBE made OFFSET 0, 1 LAYER 0")
    assert [row["n_train"] + row["n_test"] for row in result] == [4 * 40, 2 * 40]


def test_a_test_collection_is_scored_by_spelling(empty_db):
    ingest_texts(empty_db, ["a b", "c d"] * 20)
    ingest_texts(empty_db, ["c d", "c d", "a d", "a e"], name="other")
    [row] = result = empty_db.query("PROBE made OFFSET 1 TEST other LAYER 0")
    assert (row["n_train"], row["n_test"], row["accuracy"], row["unseen"]) == (40, 2, 0, 0.5)
    assert "the text of 2 of the TEST set's 4 contexts is also in the training set" in result.notes[-1]

    ingest_texts(empty_db, ["a d", "c b", "a b"], name="other", options="REPLACE")
    [row] = empty_db.query("PROBE made OFFSET 1 TEST other LAYER 0")
    assert (row["n_test"], row["accuracy"]) == (2, 0)


def test_a_test_set_may_have_pieces_that_the_model_lacks(empty_db, tiny_model):
    ingest_texts(empty_db, ["a b", "a ."] * 20, options="SPLIT pieces")
    empty_db.query("USE MODEL $model AS other", model=tiny_model("gpt2"))
    ingest_texts(empty_db, ["a.", "a b c"], options="SPLIT pieces")
    [row] = empty_db.query("PROBE made@tiny OFFSET 1 TEST made@other LAYER 0 SOLVER xavier EPOCHS 1")
    assert (row["n_test"], row["unseen"]) == (3, approx(2 / 3))


def test_a_label_column_and_its_control(empty_db, bound):
    """The tag tells a word's place, which a new word still shows. Its control label is anyone's guess."""
    rng = np.random.default_rng(0)
    words = sorted({word[:4] for line in tiny_models.demo_lines("en") for word in re.findall(r"\b[a-z]+", line)})
    rows = [
        "".join(f"{n}\t{rng.choice(words)}\t_\t{'FIRST' if n == 1 else 'LATER'}" + "\t_" * 6 + "\n" for n in (1, 2))
        for _ in range(500)
    ]
    Path("made.conllu").write_text("\n".join(rows))
    empty_db.query('INGEST made FROM "made.conllu" LAYER 0')
    [row] = result = empty_db.query("PROBE made FOR UPOS")
    assert result.columns[4:] == [*SCORES, "control"]
    assert row["accuracy"] > 0.95 and row["majority"] == 0.5 and 0.4 < row["control"] < 0.75
    labels = bound().control_labels()
    words = [word for part in (bound().train, bound().test) for word in part.rows["word"].to_pylist()]
    assert len(set(zip(words, [*labels.train, *labels.test], strict=True))) == len(set(words))
    assert empty_db.query("PROBE made FOR upos DETAIL")[-1]["control"] == row["control"]


def test_a_control_with_no_seen_test_label_scores_nothing(db, monkeypatch):
    def unseen(data):
        labels = data.labels(0)
        return replace(labels, test=np.full_like(labels.test, -1))

    monkeypatch.setattr(Fold, "control_labels", unseen)
    assert db.query("PROBE en FOR pieces LAYER 0")["control"] == [0]


@pytest.mark.parametrize("family", ["bert-cased", "roberta", "gpt2"])
def test_the_three_experiments_use_the_models_vocabulary(empty_db, tiny_model, demo_files, bound, family):
    folder = tiny_model(family, with_head=True)
    empty_db.query("USE MODEL $model; INGEST en FROM $en SPLIT pieces LIMIT 60 LAYER 0", model=folder, **demo_files)
    curves = empty_db.query("PROBE en OFFSET 0 SOLVER identity, xavier, softmax DETAIL")
    assert Counter(curves["solver"]) == {"identity": 30, "xavier": 10, "softmax": 10}
    for solver in ("identity", "xavier", "softmax"):
        losses = column([row for row in curves if row["solver"] == solver], "train_loss")
        assert losses == sorted(losses, reverse=True)

    # After one step of 0.001, experiment 3 is still all but the model's own output matrix.
    [row] = empty_db.query("PROBE (en SAMPLE 600) OFFSET 0 SOLVER softmax EPOCHS 1")
    vocabulary = transformers.AutoTokenizer.from_pretrained(folder).get_vocab()
    output = transformers.AutoModel.from_pretrained(folder).get_input_embeddings().weight.detach().numpy()
    taught, tested = set(bound().train.rows["word"].to_pylist()), set(bound().test.ids.tolist())
    test = stored(empty_db, "en.tokens", folder).where(lambda token: token["id"] in tested and token["word"] in taught)
    logits, labels = test.at(0) @ output.T, [vocabulary[word] for word in test.words]
    assert row["loss"] == approx(np.mean(np.logaddexp.reduce(logits, 1) - logits[range(len(labels)), labels]), abs=0.04)
    assert row["accuracy"] == approx(np.sum(logits.argmax(axis=1) == labels) / len(tested), abs=0.03)


def test_spare_rows_of_an_output_matrix_do_not_change_xavier(empty_db, tiny_model, demo_files):
    folder = shutil.copytree(tiny_model(with_head=True), "padded")
    network = transformers.AutoModelForMaskedLM.from_pretrained(folder)
    network.resize_token_embeddings(pad_to_multiple_of=1024, mean_resizing=False)
    network.save_pretrained(folder)
    empty_db.query('USE MODEL "padded"; INGEST en FROM $en SPLIT pieces LIMIT 9 LAYER 0', **demo_files)
    with bertql.connect(empty_db.path, read_only=True, quiet=True) as unsaved:
        query = "PROBE en OFFSET 0 EPOCHS 1 SOLVER xavier"
        assert unsaved.query(query)[0] == unsaved.query(f"{query}, softmax")[0]


def test_every_models_output_matrix_is_checked_before_any_training(empty_db, tiny_model, demo_files):
    folder = shutil.copytree(tiny_model(with_head=True), "tuned")
    build = "INGEST en FROM $en SPLIT pieces LIMIT 9 LAYER 0"
    empty_db.query(f'{build}; USE MODEL "tuned" AS tuned; {build}', **demo_files)
    with pytest.raises(BertqlError, match="no output matrix"):
        empty_db.query("PROBE en OFFSET 0 SOLVER softmax MODEL tuned, tiny")
    tiny_models.save_tiny_model("bert-cased", folder, seed=1, with_head=True)
    with pytest.raises(BertqlError, match="no longer holds the model"):
        empty_db.query("PROBE en OFFSET 0 SOLVER softmax")
    assert not list(empty_db.path.glob("probes/*/*"))


def test_a_model_sweep_stacks_the_single_runs(db, tiny_model, demo_files):
    build = "USE MODEL $model AS other; INGEST en FROM $en CONTEXT LINES LAYER 1"
    db.query(build, model=tiny_model("roberta"), **demo_files)
    query = "PROBE en OFFSET 1 LAYER 1 MODEL "
    with bertql.connect(db.path, read_only=True, quiet=True) as unsaved:
        alone = [unsaved.query(query + model)[0] for model in ("tiny", "other")]
    assert alone[0]["loss"] != alone[1]["loss"] and alone[0]["majority"] == alone[1]["majority"]
    assert list(db.query(query + "tiny, other")) == list(db.query(query + "tiny, other")) == alone


def test_progress_and_explain_count_only_what_is_left(db, capsys, monkeypatch):
    monkeypatch.setattr(progress, "LOG_SECONDS", 0)
    db.query("PROBE en OFFSET 0..1 LAYER 0; PROBE en OFFSET 0 LAYER 1")
    query = "PROBE en OFFSET 0..1 LAYER 0..2"
    plan = [row["detail"].partition(" probes")[0] for row in db.query(f"EXPLAIN {query}") if row["step"] == "compute"]
    assert plan == ["layer 0: its scores are saved", "layer 1: 1 of 2", "layer 2: 2 of 2"]
    with bertql.connect(db.path) as loud:
        loud.query(query)
    shares = re.findall(r"PROBE: (\d+)%, \d:\d\d:\d\d left", capsys.readouterr().err)
    assert list(dict.fromkeys(shares)) == ["33", "67", "100"]


def test_a_summary_is_its_curves_last_row(store_copy):
    with bertql.connect(store_copy, read_only=True, quiet=True) as db:
        query = "PROBE en OFFSET 1 LAYER 2 SOLVER fast, xavier EPOCHS 3"
        summary, curves = db.query(query), db.query(query + " DETAIL")
    last = {row["solver"]: {name: row[name] for name in summary.columns} for row in curves}
    assert list(summary) == list(last.values())
    assert curves[0]["epoch"] == 0 and curves["epoch"][-3:] == [1, 2, 3]
    assert not (store_copy / "probes").exists()


def test_an_interrupted_sweep_resumes_and_reads_each_layer_once(db, store_copy, monkeypatch):
    query = "PROBE en OFFSET -1..1 LAYER 0..1"
    with bertql.connect(store_copy, read_only=True, quiet=True) as reader:
        whole = list(reader.query(query))
    calls, scores, whitening = [], probe_training.LayerTrainer.scores, probe_training.FastSolver

    def counted(*given):
        calls.append("probe")
        if calls.count("probe") == 3:
            raise KeyboardInterrupt
        return scores(*given)

    monkeypatch.setattr(probe_training.LayerTrainer, "scores", counted)
    monkeypatch.setattr(probe_training, "FastSolver", lambda *given: calls.append("layer") or whitening(*given))
    with pytest.raises(KeyboardInterrupt):
        db.query(query)
    with bertql.connect(store_copy, quiet=True) as later:
        assert list(later.query(query)) == whole
        assert Counter(calls) == {"probe": 6 + 1, "layer": 2 + 1}
        assert later.query("PROBE en OFFSET 1 LAYER 1 SEED 1")["loss"] != [whole[-1]["loss"]]


def test_saved_scores_go_with_their_collection(db, demo_files, store_copy):
    before = db.query("PROBE en OFFSET 0 LAYER 0")[0]
    db.query("INGEST en FROM $en CONTEXT LINES LIMIT 50 LAYER 0 REPLACE", **demo_files)
    assert db.query("PROBE en OFFSET 0 LAYER 0")[0]["n_train"] < before["n_train"]
    assert len(list(store_copy.glob("probes/*/*.arrows"))) == 1


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("PROBE en", "either OFFSET or FOR"),
        ("PROBE en OFFSET 1 FOR word", "either OFFSET or FOR"),
        ("PROBE en.words OFFSET 1", "set of tokens is needed"),
        ("PROBE en OFFSET -500..1", "no token of en.tokens has a neighbour at offset -500"),
        ("SIMILARITY en OFFSET 500", "no token of en.tokens has a neighbour at offset 500"),
        ("SIMILARITY en, no OFFSET 1", "tokens of one set"),
        ("PROBE en OFFSET -2000000000..2000000000", "at most 1,025 offsets"),
        ("PROBE en OFFSET 2..1", "range is empty"),
        ("PROBE en FOR upos", "no column upos"),
        ("PROBE en FOR doc", "doc has one value, 0"),
        ("PROBE en FOR id", "no test token's id occurs in the training part"),
        ("PROBE (en WHERE context_id = 3) OFFSET 1", "too little data: en.tokens has one context"),
        ("PROBE (en SAMPLE 12) OFFSET 1", "too little data: . training and . test tokens"),
        ("PROBE en OFFSET 1 HOLDOUT 1", "between 0 and 1"),
        ("PROBE en OFFSET 1 TEST en", "shares contexts"),
        ("INGEST p FROM $en CONTEXT LINES LIMIT 9 LAYER 0; PROBE en OFFSET 1 TEST p", "9 of the TEST set's 9 contexts"),
        ("INGEST p FROM $no KEEP 1 PER word LIMIT 9 LAYER 0; PROBE en OFFSET 1 TEST p", "without their neighbours"),
        ("INGEST p FROM (SELECT '語' AS text) SPLIT pieces LAYER 0; PROBE p OFFSET 0", "is the unknown piece"),
        ("ISOLATE p FROM (en SAMPLE 2) LAYER 0; PROBE p OFFSET 1", "p has none"),
        ("PROBE en OFFSET 1 TEST no HOLDOUT 0.5", "both say what to test on"),
        ("PROBE en OFFSET 1 HOLDOUT 0.5 FOLDS 2", "HOLDOUT and FOLDS both say"),
        ("PROBE en OFFSET 1 FOLDS 1", "from 2 to 100"),
        ("PROBE en OFFSET 1 BY word", "what HOLDOUT or FOLDS keeps"),
        ("PROBE en OFFSET 1 FOLDS 2 BY doc", "doc has one value"),
        ("PROBE (en WHERE position < 3) OFFSET 1 FOLDS 4 BY position", "only 3 values of position"),
        ("PROBE en FOR word FOLDS 2 BY word", "recur from one value of word"),
        ("PROBE en FOR (NULL::INT) FOLDS 2", "0 training and 0 test tokens of a fold"),
        ("PROBE en FOR (id / 7)", "Bin it with SQL"),
        ("PROBE en OFFSET 1 EPOCHS 0", "at least 1"),
        ("PROBE en OFFSET 1 DETAIL PREDICTIONS", "a row for each epoch"),
        ("PROBE en OFFSET 1 SOLVER softmax", "these labels are not pieces"),
        ("INGEST p FROM $en SPLIT pieces LIMIT 9 LAYER 0; PROBE p OFFSET 1 SOLVER fast, identity", "no output matrix"),
        ("INGEST p FROM $en SPLIT pieces LIMIT 9 LAYER 0; PROBE p OFFSET 1 TEST en", "different SPLIT"),
        ("INGEST p FROM $en KEEP 1 PER word LIMIT 9 LAYER 0; PROBE p OFFSET 1", "without their neighbours"),
    ],
)
def test_what_cannot_be_probed_says_why(db, demo_files, query, message):
    with pytest.raises(BertqlError, match=message):
        db.query(query, **demo_files)


def test_offsets_count_towards_the_limit_of_a_sweep(db, monkeypatch):
    monkeypatch.setattr(sweep, "MAX_CELLS", 14)
    with pytest.raises(BertqlError, match="at most 14"):
        db.query("PROBE en OFFSET -1..1")


@pytest.mark.parametrize("operand", ["en", "(en.tokens WHERE pieces > 1)"])
def test_similarity_by_offset(db, monkeypatch, operand):
    monkeypatch.setattr("bertql.verbs.similarity._CENTRES_AT_ONCE", 100)
    tokens = stored(db, "en.tokens")
    vectors = dict(zip(((row["context_id"], row["position"]) for row in tokens.rows), tokens.at(2), strict=True))
    centres = [(row["context_id"], row["position"]) for row in tokens.rows if operand == "en" or row["pieces"] > 1]
    summary = db.query(f"SIMILARITY {operand} OFFSET -2..0, 4 LAYER 2")
    assert summary["token_offset"] == [-2, -1, 0, 4]
    for row in summary:
        pairs = [(centre, (centre[0], centre[1] + row["token_offset"])) for centre in centres]
        expected = [cosines(vectors[a][None], vectors[b][None]).item() for a, b in pairs if b in vectors]
        assert [row["n"], row["mean"], row["median"]] == approx(
            [len(expected), np.mean(expected), np.median(expected)], abs=1e-5
        )
    detail = db.query(f"SIMILARITY {operand} OFFSET 4 LAYER 2 DETAIL")
    assert detail["similarity"] == approx(expected, abs=1e-5)
    assert {(row["context_id_b"] - row["context_id_a"], row["position_b"] - row["position_a"]) for row in detail} == {
        (0, 4)
    }


def test_a_sweep_frees_each_layers_vectors_without_the_garbage_collector(db):
    db.query("PROBE en OFFSET 2 LAYER 0 SOLVER fast, xavier EPOCHS 1")  # a lazy import keeps its caller's frame
    gc.collect()
    gc.disable()
    try:
        db.query("PROBE en OFFSET 1 LAYER 0..2 SOLVER fast, xavier EPOCHS 1")
        assert not [held for held in gc.get_objects() if type(held) is Features]
    finally:
        gc.enable()


@pytest.mark.parametrize("task", ["OFFSET -1..1", "FOR (nullif(length(word), 3))"])
def test_predictions_are_the_rows_behind_the_accuracy(db, task):
    query = f"PROBE en {task} LAYER 0, 1"
    result, summary = db.query(f"{query} PREDICTIONS"), db.query(query)
    assert result.columns[4:9] == ["word", "label", "predicted", "probability", "context"]
    for score in summary:
        rows = [row for row in result if (row["layer"], row["token_offset"]) == (score["layer"], score["token_offset"])]
        assert len(rows) == score["n_test"]
        assert np.mean([row["label"] == row["predicted"] for row in rows]) == approx(score["accuracy"])
    words = {(row["context_id"], row["position"]): row["word"] for row in stored(db, "en.tokens").rows}
    for row in result:
        assert row["context"][row["char_start"] : row["char_end"]].lower() == row["word"]
        neighbour = words[row["context_id"], row["position"] + row["token_offset"]]
        assert row["label"] == (len(neighbour) if "FOR" in task else neighbour) and 0 < row["probability"] <= 1
    assert list(db.query(f"{query} PREDICTIONS")) == list(result)


def test_the_confusion_matrix_counts_every_prediction(db):
    rows = db.query("PROBE en FOR (word[1]) LAYER 0, 1 PREDICTIONS").arrow()
    cells = [cell for cell in confusion_matrix(rows).table.to_pylist() if cell["layer"] == 1]
    pairs = Counter((row["label"], row["predicted"]) for row in rows.to_pylist() if row["layer"] == 1)
    first = [cell for cell in cells if cell["label"] == cells[0]["label"]]
    assert sum(column(cells, "n")) == pairs.total() and len(set(column(cells, "label"))) == 21
    assert sum(column(first, "share")) == approx(1)
    assert all(cell["n"] == pairs[cell["label"], cell["predicted"]] for cell in first if cell["predicted"] != OTHERS)


def test_predictions_of_a_solver_over_pieces_are_pieces(empty_db):
    ingest_texts(empty_db, [f"{a} {b}" for a in LETTERS for b in LETTERS] * 20, options="SPLIT pieces")
    query = "PROBE made OFFSET 0 SOLVER xavier EPOCHS 15 LAYER 0"
    result = empty_db.query(f"{query} PREDICTIONS")
    right = np.mean([row["label"] == row["predicted"] for row in result])
    assert right == approx(empty_db.query(query)[0]["accuracy"]) and right > 0.5


def test_contexts_are_probed_for_a_label_that_whole_documents_share(empty_db):
    rng = np.random.default_rng(0)
    texts = ["\n".join(" ".join(rng.choice(LETTERS[doc % 2 :: 2], 6)) for _ in range(20)) for doc in range(16)]
    ingest_texts(empty_db, texts)
    query = "PROBE made.contexts FOR (doc % 2 = 0) LAYER 0"
    [row] = empty_db.query(f"{query} CONFIDENCE")
    assert (row["n_train"], row["n_test"]) == (240, 80) and row["accuracy"] > 0.9 and "control" not in row
    assert 0.8 < row["low"] < row["accuracy"] <= row["high"]
    result = empty_db.query(f'{query} PREDICTIONS PLOT "matrix.svg"')
    assert result.columns[4:] == ["context", "context_id", "label", "predicted", "probability"]


def test_a_saved_probe_gives_intervals_and_a_damaged_one_is_trained_again(db, monkeypatch):
    query = "PROBE en OFFSET 1 LAYER 0 CONFIDENCE"
    first = db.query(query)[0]
    [saved] = db.path.glob("probes/*/*")
    saved.write_bytes(saved.read_bytes()[:-50])
    assert db.query(query)[0] == first
    monkeypatch.setattr(probe_training, "LayerTrainer", None)
    assert db.query(query)[0] == first


def test_saved_predictions_are_not_reused_for_labels_with_other_names(db):
    for names in (("long", "short"), ("a", "b")):
        label = "FOR (CASE WHEN length(word) > 3 THEN '{}' ELSE '{}' END)".format(*names)
        assert set(db.query(f"PROBE (en.tokens SAMPLE 600) {label} LAYER 1 PREDICTIONS")["predicted"]) == set(names)


def ingest_study(db):
    """Twelve verbs, each in four sentences of each use type. Verb 1 repeats a sentence of verb 0."""
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(LETTERS[row % 2 : 8 + row % 2], 6)) for row in range(96)]
    texts[8] = texts[0]
    verbs, uses = [f"v{row // 8}" for row in range(96)], ["literal", "figurative"] * 48
    db.register("study", {"text": texts, "Verb": verbs, "Use type": uses, "rating": [1.5, 2.0, 6.5] * 32})
    db.query("INGEST made FROM study CONTEXT DOCUMENTS LAYER 0..1")
    return 'PROBE made.contexts FOR "Use type"'


def test_folds_test_each_row_once_and_keep_each_value_and_text_on_one_side(empty_db, bound):
    probe, dealt = ingest_study(empty_db), []
    for clause, seed in (("", 0), ("BY verb", 0), ("BY verb", 1)):
        plan = empty_db.query(f"EXPLAIN {probe} FOLDS 4 {clause} SEED {seed}")["detail"]
        assert any("4 of 4 probes" in line and "96 in 4 folds" in line for line in plan)
        folds = [bound(fold) for fold in range(4)]
        assert sorted(np.concatenate([fold.test.ids for fold in folds])) == list(range(96))
        for fold in folds:
            for name in ("text", "Verb")[: 1 + bool(clause)]:
                assert set(fold.train.column(name).to_pylist()).isdisjoint(fold.test.column(name).to_pylist())
            assert len(fold.train) + len(fold.test) >= 96 - bool(clause)
            assert list(Counter(fold.test.column("Use type").to_pylist()).values()) == approx([12, 12], abs=not clause)
            if clause:
                assert set(fold.groups[fold.validation]).isdisjoint(fold.groups[~fold.validation])
        dealt.append(folds[0].test.ids.tolist())
    assert dealt[1] != dealt[2]
    empty_db.query(f'EXPLAIN {probe} HOLDOUT 0.25 BY "Verb"')
    assert list(Counter(bound().test.column("Verb").to_pylist()).values()) == [8, 8, 8]


def test_the_scores_of_folds_are_those_of_all_their_predictions(empty_db):
    query = f"{ingest_study(empty_db)} FOLDS 5 BY verb LAYER 1"
    score, rows = empty_db.query(f"{query} CONFIDENCE VERSUS LAYER 0"), empty_db.query(f"{query} PREDICTIONS")
    assert rows["context_id"] == list(range(96)) and rows["label"] == ["literal", "figurative"] * 48
    assert len(set(zip(rows["verb"], rows["fold"], strict=True))) == 12
    hits, sure = np.equal(rows["label"], rows["predicted"]), np.array(rows["probability"])
    assert (score[1]["n_test"], score[1]["n_train"], score[1]["accuracy"]) == (96, 76, approx(hits.mean()))
    assert score[1]["loss"] == approx(-np.log(np.where(hits, sure, 1 - sure)).mean(), abs=1e-3)
    assert score[1]["difference"] == approx(score[1]["accuracy"] - score[0]["accuracy"])
    assert any("resample 12 verb values" in note for note in score.notes)
    last = empty_db.query(f"{query} DETAIL")[-1]
    assert (last["accuracy"], last["loss"]) == approx((score[1]["accuracy"], score[1]["loss"]))


@pytest.mark.parametrize("task", ["OFFSET 1", "FOR (CASE WHEN context_id < 40 THEN position > 2 END)"])
def test_folds_of_tokens_cover_the_rows_that_have_a_label(db, task):
    query = f"PROBE (en SAMPLE 900) {task} LAYER 0"
    [held], [folded] = db.query(query), db.query(f"{query} FOLDS 2")
    assert folded["n_test"] == held["n_train"] + held["n_test"] and folded.keys() == held.keys()


def test_a_small_study_is_told_what_to_write(empty_db):
    probe = ingest_study(empty_db)
    with pytest.raises(BertqlError, match=r"(?s)has 3 verb values in the held-out part.*FOLDS 5"):
        empty_db.query(f"{probe} HOLDOUT 0.25 BY verb CONFIDENCE")
    with pytest.raises(BertqlError, match='Did you mean "Use type"'):
        empty_db.query("PROBE made FOR use_type")
    for label, is_noted in (("rating", True), ("(floor(rating))", False)):
        notes = empty_db.query(f"PROBE made.contexts FOR {label} LAYER 0").notes
        assert any("each of its 3 values is a class" in note for note in notes) == is_noted
