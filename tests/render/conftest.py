import pyarrow as pa
import pytest

from bertql.render.figures.chart import Chart


@pytest.fixture
def alignment():
    """Two lines, with their cells in reverse order. Words at the same position are linked."""
    rows = [
        {"line": line, "i": i, "word": word, "j": j, "target_word": target, "similarity": 1 / (1 + abs(i - j))}
        | {"linked": i == j}
        for line, (source, translation) in enumerate([("the cat the", "katten den"), ("hi", "hei du")])
        for i, word in reversed(list(enumerate(source.split())))
        for j, target in reversed(list(enumerate(translation.split())))
    ]
    parts = {"panels": ("line",), "tick_labels": {"i": "word", "j": "target_word"}, "outlined": "linked"}
    return Chart(pa.Table.from_pylist(rows), "heatmap", "j", ("similarity",), ("i",), **parts)
