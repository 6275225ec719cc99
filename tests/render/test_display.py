import io
import re

import pyarrow as pa
import pytest

from bertql.render.display import as_text, show_chart, show_result
from bertql.render.figures.chart import Chart
from bertql.render.schema import SWEEP_AXES, ResultSchema
from bertql.render.tables.cells import around_span
from bertql.render.tables.layout import best_rows

SENTENCE = {"position": [0, 1, 2], "word": ["jeg", "liker", "cake"], "label": ["no", "no", "en"], "margin": [0.1] * 3}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def on_terminal(monkeypatch):
    def shown(result, width=80):
        for name, value in {"COLUMNS": str(width), "TERM": "xterm", "COLORTERM": "truecolor", "NO_COLOR": ""}.items():
            monkeypatch.setenv(name, value)
        stream = Terminal()
        show_result(result, stream)
        return stream.getvalue()

    return shown


def result_of(score=None, keys=(), **columns):
    schema = ResultSchema(
        axes=SWEEP_AXES,
        keys=keys,
        headline=score,
        higher_is_better=("p_at_1", "accuracy", "mrr"),
        lower_is_better=("aer",),
        occurrence=("context", "char_start", "char_end"),
        labelled_text=("word", "label"),
    )
    return schema.attached_to(pa.table(columns))


def plain(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def test_constant_sweeps_are_folded_and_the_best_layer_is_starred():
    result = result_of("p_at_1", model=["m"] * 3, layer=[0, 8, 12], n=[5, 50, 500], p_at_1=[1 / 3, 2 / 3, None])
    assert as_text(result).splitlines() == [
        "layer    n  p_at_1",
        "──────────────────",
        "    0    5  0.3333",
        "  ★ 8   50  0.6667",
        "   12  500    NULL",
        "model m · ★ best layer by p_at_1",
    ]


def test_layers_compete_within_each_sweep_and_group():
    result = result_of(
        "accuracy",
        ("label",),
        layer=[1, 2] * 3 + [1],
        shift=["none"] * 4 + ["mean"] * 3,
        label=["en", "en", "no", "no", "en", "en", "no"],
        accuracy=[0.9, 0.1, float("nan"), 0.2, 0.5, 0.5, 1.0],
    )
    assert best_rows(result) == {0, 3, 4}


def test_a_table_of_sweep_columns_only_keeps_them():
    assert as_text(result_of(layer=[8])).split() == ["layer", "─────", "8"]


def test_no_rows():
    assert as_text(result_of(layer=pa.array([], pa.int64()))).split("\n") == ["layer", "─────", "no rows"]


def test_small_numbers_and_vectors():
    text = as_text(result_of(x=[1.234e-7], vector=[[0.5] * 768]))
    assert text.splitlines()[2] == "1.23e-07  [0.5000, 0.5000, 0.5000, … 768 numbers]"


def test_a_long_result_shows_head_tail_and_best_layer():
    result = result_of("mrr", layer=range(1000), mrr=[-abs(layer - 500) for layer in range(1000)])
    lines = as_text(result).splitlines()
    first_cells = [line.rsplit(maxsplit=1)[0].strip() for line in lines[2:-2]]
    assert first_cells == [*map(str, range(30)), "⋮", "★ 500", "⋮", *map(str, range(970, 1000))]
    assert lines[-1].startswith("61 of 1,000 rows. For all, add INTO")


def test_a_context_is_trimmed_around_its_span(on_terminal):
    context = "blå " * 100 + "kake" + " grønn" * 100
    shown = on_terminal(result_of(word=["kake"], context=[context], char_start=[400], char_end=[404]), 50)
    header, _, row = plain(shown).splitlines()
    assert header.split() == ["word", "context"]
    assert re.fullmatch(r"kake  …(blå )+\[kake\]( grønn)+… *", row)
    assert len(row) <= 50
    assert "\x1b[1;36m[kake]" in shown


@pytest.mark.parametrize(
    ("start", "end", "expected"), [(0, 3, "[one] two three…"), (19, 23, "…three four [five]"), (0, 23, None)]
)
def test_a_span_at_the_edge_gives_its_room_to_the_other_side(start, end, expected):
    context = "one two three four five"
    assert around_span(context, start, end, 20).plain == (expected or f"[{context}]")


def test_a_search_for_tokens_folds_its_one_query_and_breaks_the_caption_between_parts(on_terminal):
    span = {"context": ["a bank"], "char_start": [2], "char_end": [6]}
    result = result_of(keys=("query", "rank"), query=["the [bank] burst"], layer=[8], shift=["mean"], **span)
    assert plain(on_terminal(result, 30)).splitlines()[-2:] == ["query the [bank] burst", "layer 8 · shift mean"]


def test_a_pipe_gets_every_cell_whole():
    long = "word " * 500 + "end"
    assert as_text(result_of(a=[long], b=[long])).splitlines()[2] == f"{long}  {long}"


def test_a_narrow_terminal_cuts_no_number_and_loses_no_text(on_terminal):
    numbers = {f"column_{index}": [index + 0.5] for index in range(12)}
    shown = plain(on_terminal(result_of(text=["x" * 100], **numbers), 40))
    assert max(map(len, shown.splitlines())) <= 40
    assert re.findall(r"\d+\.5000", shown) == [f"{index}.5000" for index in range(12)]
    assert shown.count("x") == 101


def test_users_text_stays_text(on_terminal):
    hostile = "[bold]x[/] :smile: \x1b[2J"
    shown = on_terminal(pa.table({hostile: [hostile], "model": [hostile]}))
    assert plain(shown).count(r"[bold]x[/] :smile: \x1b[2J") == 3


def test_a_detected_sentence_is_coloured_by_label(on_terminal):
    blue, orange = "\x1b[38;2;0;114;178m", "\x1b[38;2;230;159;0m"
    sentence, legend = on_terminal(result_of(**SENTENCE)).splitlines()[-2:]
    assert sentence == f"{orange}jeg\x1b[0m {orange}liker\x1b[0m {blue}cake\x1b[0m"
    assert legend == f"{blue}■ en\x1b[0m   {orange}■ no\x1b[0m"


def test_a_detected_sentence_reads_without_colour_once_per_layer():
    result = result_of(layer=[1, 1, 1, 12, 12, 12], **{name: values * 2 for name, values in SENTENCE.items()})
    assert as_text(result).splitlines()[-2:] == ["layer 1   [jeg liker]no [cake]en", "layer 12  [jeg liker]no [cake]en"]


def test_the_names_of_columns_alone_make_no_sentence_span_or_star():
    span = {"context": ["a bank"] * 3, "char_start": [2] * 3, "char_end": [6] * 3}
    text = as_text(pa.table({"layer": [0, 1, 2], "p_at_1": [0.1, 0.3, 0.2], **SENTENCE, **span}))
    assert not set(text) & set("[]★")
    assert "char_start" in text


def test_the_best_error_rate_is_the_lowest():
    assert best_rows(result_of("aer", layer=[0, 1, 2], aer=[0.5, 0.2, 0.9])) == {1}


def test_a_chart_goes_to_standard_output_without_escape_codes(capsys):
    show_chart(Chart(pa.table({"word": ["kake", "is"], "count": [3, 1]}), "bar", "word", ("count",)))
    printed = capsys.readouterr().out
    assert "kake" in printed
    assert "\x1b" not in printed
