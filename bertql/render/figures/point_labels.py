"""The words beside a scatter's points."""

import numpy as np
from matplotlib.axes import Axes

from bertql.render.figures.factors import Floats
from bertql.render.figures.series import Panel

WORD_SIZE = 8
# In points. A word beyond the first distance gets a line to its marker.
WORD_DISTANCES = (5, 14, 24, 36, 50)
MARKER_RADIUS = 4
DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))


def write_labels(axes: Axes, panel: Panel) -> None:
    """Put each word in the nearest place where it covers no marker and no earlier word."""
    words = [
        (word, (x, y))
        for series in panel.series
        for word, x, y in zip(series.labels, series.x, series.y, strict=False)
        if not np.isnan(y)
    ]
    if not words:
        return
    pixels_per_point = axes.figure.dpi / 72
    anchors = axes.transData.transform([place for _, place in words])
    radius = MARKER_RADIUS * pixels_per_point
    taken = np.hstack([anchors - radius, anchors + radius])
    directions = np.tile(DIRECTIONS, (len(WORD_DISTANCES), 1))
    distances = np.repeat(WORD_DISTANCES, len(DIRECTIONS))[:, None] * pixels_per_point
    steps = distances * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    for (word, place), anchor in zip(words, anchors, strict=True):
        text = axes.text(*place, word, fontsize=WORD_SIZE, ha="center", va="center", parse_math=False, in_layout=False)
        half = np.array(text.get_window_extent().size) / 2 + pixels_per_point / 2
        centres = anchor + steps + directions * half
        boxes = np.hstack([centres - half, centres + half])
        outside = 4 * half.prod() - _overlap(boxes, np.array([axes.bbox.extents]))
        best = int(np.argmin((_overlap(boxes, taken) + 2 * outside).round()))
        taken = np.vstack([taken, boxes[best]])
        to_data = axes.transData.inverted().transform
        text.set_position(tuple(to_data(centres[best])))
        if best >= len(DIRECTIONS):
            ends = to_data([anchor, anchor + steps[best]])
            axes.plot(*ends.T, color="0.6", linewidth=0.5, zorder=1, scalex=False, scaley=False)


def _overlap(boxes: Floats, others: Floats) -> Floats:
    """The area that each box shares with the others; a box is left, bottom, right, top."""
    far = np.minimum(boxes[:, None, 2:], others[:, 2:])
    near = np.maximum(boxes[:, None, :2], others[:, :2])
    sides = far - near
    return sides.clip(min=0).prod(axis=2).sum(axis=1)
