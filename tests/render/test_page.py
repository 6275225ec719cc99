"""Figures as web pages. Most tests open one in headless Chromium, and fail on any request or console error."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from bertql.render.figures.chart import Chart
from bertql.render.figures.image import save
from bertql.render.schema import ResultSchema

MAP = ResultSchema(axes=("layer",), coordinates=("x", "y"), occurrence=("context", "char_start", "char_end"))
MARKUP = "</script><b>x</b> <a href='y'>&amp;</a>"
SENTENCES = [
    ("The ", "bank", " was closed."),
    (f"{MARKUP} <!-- $data ", "<img src=x>", " \"quoted\" \\ 'single' %{x} ${1}"),
    ("ישבתי על ", "גדת", " הנהר (abc)."),
    ("😀𝒳 ", "Bank", " 😀"),
    ("far " * 500, "banks", " away" * 500),
]
FLAGS = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
FLAGS += ["--disable-sync", "--use-angle=swiftshader", "--enable-unsafe-swiftshader"]  # WebGL without a GPU


def map_of(count, layers=(0, 7)):
    """The sentences in turn. The first five dots stand apart from the rest, and the second layer mirrors the first."""
    number = np.arange(count) % len(SENTENCES)
    x, y = np.random.default_rng(0).random((2, count))
    x[:5], y[:5] = np.arange(5) / 4, 1.2
    columns = {
        "label": np.where(number % 2, MARKUP, "en"),
        "word": [SENTENCES[n][1].lower() for n in number],
        "context": pa.DictionaryArray.from_arrays(number, ["".join(parts) for parts in SENTENCES]),
        "char_start": [len(SENTENCES[n][0]) for n in number],
        "char_end": [len(SENTENCES[n][0] + SENTENCES[n][1]) for n in number],
        "y": y,
    }
    tables = [pa.table(columns | {"layer": [layer] * count, "x": 1 - x if layer else x}) for layer in layers]
    return Chart(MAP.attached_to(pa.concat_tables(tables)), "scatter", "x", ("y",), ("label",), "word", title=MARKUP)


def test_a_page_stores_each_sentence_once_and_no_markup(tmp_path):
    save(map_of(1000), tmp_path / "map.html")
    text = (tmp_path / "map.html").read_text(encoding="utf-8")
    assert text.count(" was closed.") == 1
    assert "<b>x</b>" not in text
    data = json.loads(re.search('<script id="data"[^>]*>(.*?)</script>', text)[1])
    assert data["rows"]["context"]["values"] == ["".join(parts) for parts in SENTENCES]


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)):
        pytest.skip("no Chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield (launched := playwright.chromium.launch(executable_path=program, args=FLAGS))
        launched.close()


@pytest.fixture
def opened(browser, tmp_path):
    context = browser.new_context(offline=True, viewport={"width": 1000, "height": 700})
    page, path, faults = context.new_page(), tmp_path / "figure.html", []
    page.set_default_timeout(60_000)
    page.on("request", lambda request: request.url.startswith((path.as_uri(), "data:")) or faults.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))

    def open_chart(chart):
        save(chart, path)
        page.goto(path.as_uri())
        page.wait_for_selector("#plot .main-svg")
        return page

    yield open_chart
    context.close()
    assert faults == []


def place_of(page, x, y):
    return page.evaluate(
        """([x, y]) => {
            const {xaxis, yaxis} = plot._fullLayout, box = plot.getBoundingClientRect();
            return [box.x + xaxis._offset + xaxis.l2p(x), box.y + yaxis._offset + yaxis.l2p(y)];
        }""",
        [x, y],
    )


def pointed_at(page, x, y=1.2):
    """The sentence in the tooltip, as its three parts."""
    page.mouse.move(0, 0)
    page.wait_for_selector("#tooltip", state="hidden")
    page.mouse.move(*place_of(page, x, y))
    page.wait_for_selector("#tooltip")
    return tuple(page.evaluate("[...sentence.childNodes].map(node => node.textContent)"))


def finding(page, word, expected):
    page.fill("#find", word)
    page.wait_for_function("expected => matches.value === expected", arg=expected)
    return page.evaluate("plot.data.map(trace => trace.selectedpoints)")


@pytest.mark.browser
def test_a_dot_shows_its_sentence_as_text_with_its_word_marked(opened):
    page = opened(map_of(10))
    assert [pointed_at(page, number / 4) for number in range(4)] == SENTENCES[:4]
    assert page.text_content("#sentence mark") == "Bank"
    assert page.title() == page.text_content("h1") == page.text_content("#series") == MARKUP
    assert page.locator(".legendtext").all_text_contents() == ["en", MARKUP]
    assert "<img src=x>" in page.locator(".textpoint").all_text_contents()
    assert page.locator("b, img, a[href], #plot text a").count() == 0
    assert pointed_at(page, 1) == ("…" + "far " * 40, "banks", " away" * 32 + "…")
    assert page.evaluate("getComputedStyle(sentence).direction") == "ltr"
    pointed_at(page, 0.5)
    assert page.evaluate("getComputedStyle(sentence).direction") == "rtl"


@pytest.mark.browser
def test_one_can_find_a_word_hide_a_label_zoom_and_step_through_layers(opened):
    page = opened(map_of(10))
    assert finding(page, "BANK", "4 of 10") == [[0, 3], [1, 3]]
    assert finding(page, "anks", "2 of 10") == [[2, 5], []]
    assert finding(page, "", "") == [None, None]

    page.locator(".legendtoggle").nth(1).click()
    page.wait_for_function("plot.querySelectorAll('.scatterlayer .point').length === 6")
    width = "plot._fullLayout.xaxis.range[1] - plot._fullLayout.xaxis.range[0]"
    page.mouse.move(*place_of(page, 0.5, 0.5))
    page.mouse.wheel(0, -200)
    page.wait_for_function(f"{width} < 1.1 && plot.layout.xaxis.autorange === false")
    zoomed = page.evaluate(width)
    finding(page, "bank", "4 of 10")
    assert page.evaluate(width) == zoomed

    assert page.text_content("#panel") == "layer 0"
    page.press("#step", "ArrowRight")
    page.wait_for_function("panel.textContent === 'layer 7'")
    assert page.locator(".scatterlayer .point").count() == 6
    assert page.evaluate(width) > zoomed
    assert pointed_at(page, 1) == SENTENCES[0]


@pytest.mark.browser
def test_fifty_thousand_dots_are_drawn_by_webgl(opened):
    page = opened(map_of(50_000, layers=[0]))
    assert page.evaluate("plot.data.map(trace => [trace.type, trace.x.length])") == [
        ["scattergl", 30_000],
        ["scattergl", 20_000],
    ]
    assert pointed_at(page, 0.5) == SENTENCES[2]
    finding(page, "banks", "10,000 of 50,000")


@pytest.mark.browser
@pytest.mark.parametrize(
    ("kind", "marks", "count"),
    [
        ("line", ".errorbar .yerror", 4),
        ("violin", "path.violin", 4),
        ("bar", ".bars .point", 4),
        ("heatmap", ".hm image", 1),
    ],
)
def test_other_figures_are_pages_too(opened, kind, marks, count):
    columns = {"k": ["a", MARKUP] * 2, "s": ["p", "p", MARKUP, MARKUP], MARKUP: [-1, 1, 2, 3]}
    chart = Chart(pa.table(columns | {"low": [-2] * 4, "high": [4] * 4}), kind, "k", (MARKUP,), ("s",))
    page = opened(replace(chart, star=True))
    page.wait_for_selector(marks, state="attached")
    assert page.locator(marks).count() == count
    assert page.locator("#plot text").all_text_contents().count(MARKUP) >= 3
    assert page.locator("b, #plot text a").count() == 0
