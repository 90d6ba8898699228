"""The palette of the figures and the report: one colour an action."""

import colorsys

BACKGROUND_COLOUR = "#e3e6ea"

# Neighbours in this list differ in lightness as well as in hue.
_CHOSEN = (
    "#3b76c4", "#f2a03d", "#3a9d6e", "#d9534f", "#8a63c7", "#6cc5d9", "#e583b5",
    "#a3c94f", "#8c5e3c", "#f3d55b", "#24457a", "#f7b9a1", "#1f6f6b", "#9c2f5d",
    "#b9b3ee", "#9adbb4", "#c4661f", "#6b7a2a", "#a9cdf5", "#5f6672",
)  # fmt: skip
_GOLDEN_TURN = 0.381966


def action_colours(count: int) -> list[str]:
    """Colours for `count` action ids; the first is the background's."""
    return [BACKGROUND_COLOUR, *_CHOSEN, *map(_spread, range(count - 1 - len(_CHOSEN)))][:count]


def ink_on(colour: str) -> str:
    """Black or white, whichever reads better on this colour."""
    red, green, blue = bytes.fromhex(colour[1:])
    return "#14181f" if 0.299 * red + 0.587 * green + 0.114 * blue > 140 else "#ffffff"


def _spread(index: int) -> str:
    lightness = (0.42, 0.72, 0.57)[index % 3]
    channels = colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, lightness, 0.55)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()
