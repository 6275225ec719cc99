"""The colours of series, the same in the terminal and in files."""

Rgb = tuple[int, int, int]

# Okabe and Ito's colours for colour-blind readers; grey stands for black, which a dark terminal would hide.
OKABE_ITO: tuple[Rgb, ...] = (
    (0, 114, 178),
    (230, 159, 0),
    (0, 158, 115),
    (213, 94, 0),
    (204, 121, 167),
    (86, 180, 233),
    (153, 153, 153),
    (240, 228, 66),
)


def _blended(color: Rgb, grey: int) -> Rgb:
    red, green, blue = ((channel + grey) // 2 for channel in color)
    return red, green, blue


COLORS = (*OKABE_ITO, *(_blended(color, grey) for grey in (0, 255) for color in OKABE_ITO))


def shade(color: int) -> int:
    """0 for the plain colours, 1 for the dark and 2 for the light: a back end adds a second cue for each."""
    return color // len(OKABE_ITO)


def is_dark(color: Rgb) -> bool:
    """Whether white text reads better on this colour than black."""
    red, green, blue = color
    return 0.299 * red + 0.587 * green + 0.114 * blue < 130
