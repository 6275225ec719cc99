"""Colours, the same in the terminal, in images and in pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

Rgb = tuple[int, int, int]

# Okabe and Ito's colours for colour-blind readers; grey stands for black, which a dark terminal would hide, and
# dark red for vermilion, which thin lines and small dots make a second orange.
OKABE_ITO: tuple[Rgb, ...] = (
    (0, 114, 178),
    (230, 159, 0),
    (0, 158, 115),
    (165, 15, 21),
    (204, 121, 167),
    (86, 180, 233),
    (153, 153, 153),
    (240, 228, 66),
)
_STRONG_COLORS = 6  # those before grey and yellow
_SALT = 673902  # chosen so that names often drawn together, such as the shifts, prefer different colours
_VIRIDIS = ("440154", "472d7b", "3b528b", "2c728e", "21918c", "28ae80", "5ec962", "addc30", "fde725")
_BLUE_TO_RED = ("053061", "2971b1", "6bacd0", "c2ddeb", "f7f6f6", "faccb4", "e48065", "b92732", "67001f")


def _blended(color: Rgb, other: Sequence[int], share: float) -> Rgb:
    red, green, blue = (int(own + (its - own) * share) for own, its in zip(color, other, strict=True))
    return red, green, blue


COLORS = (*OKABE_ITO, *(_blended(color, [grey] * 3, 0.5) for grey in (0, 255) for color in OKABE_ITO))


def colors_for(names: Sequence[str]) -> tuple[int, ...]:
    """An index into COLORS for each name, whatever their order.

    A name prefers the same colour in every figure. Where several prefer one, the others take the first free ones.
    """
    ordered = sorted(range(len(names)), key=lambda level: (len(names[level]), names[level]))
    owners: dict[int, int] = {}
    for level in ordered:
        owners.setdefault(_preferred_color(names[level]), level)
    colors = {level: color for color, level in owners.items()}
    free = (color % len(COLORS) for color in range(len(names)) if color not in owners)
    colors |= {level: next(free) for level in ordered if level not in colors}
    return tuple(colors[level] for level in range(len(names)))


def _preferred_color(name: str) -> int:
    if not name or (name.isdecimal() and len(name) < 10):  # so that layers or clusters in a row all differ
        return int(name or 0) % _STRONG_COLORS
    return int.from_bytes(blake2b(f"{_SALT}{name}".encode(), digest_size=4).digest()) % _STRONG_COLORS


def shade(color: int) -> int:
    """0 for the plain colours, 1 for the dark and 2 for the light: a back end adds a second cue for each."""
    return color // len(OKABE_ITO)


def hex_color(color: Rgb) -> str:
    return "#" + bytes(color).hex()


def is_dark(color: Rgb) -> bool:
    """Whether white text reads better on this colour than black."""
    red, green, blue = color
    return 0.299 * red + 0.587 * green + 0.114 * blue < 130


@dataclass(frozen=True)
class ColorScale:
    """For the values from `low` to `high`. If they have both signs, it diverges from white at zero."""

    low: float
    high: float
    from_white: bool = False  # for counts, where a blank cell means none

    @property
    def diverges(self) -> bool:
        return self.low < 0 < self.high

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)

    @property
    def limits(self) -> tuple[float, float]:
        if self.low == self.high:
            return self.low - (self.largest or 1) / 10, self.high + (self.largest or 1) / 10
        return (-self.largest, self.largest) if self.diverges else (self.low, self.high)

    @property
    def stops(self) -> list[str]:
        stops = _BLUE_TO_RED if self.diverges else _BLUE_TO_RED[4::-1] if self.from_white else _VIRIDIS
        return [f"#{stop}" for stop in stops]

    def at(self, value: float) -> Rgb:
        (low, high), stops = self.limits, self.stops
        place = (value - low) / (high - low) * (len(stops) - 1)
        below = min(int(place), len(stops) - 2)
        red, green, blue = bytes.fromhex(stops[below][1:])
        return _blended((red, green, blue), bytes.fromhex(stops[below + 1][1:]), place - below)
