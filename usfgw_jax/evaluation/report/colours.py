"""The palette of the figures and the report: one colour an action, unlike those beside it."""

import colorsys
from collections.abc import Iterable
from itertools import product

import numpy as np

from usfgw_jax.evaluation.labels import BACKGROUND_ID, LabelIds

BACKGROUND_COLOUR = "#e3e6ea"

# Neighbours in this list differ in lightness as well as in hue.
_PREFERRED = (
    "#3b76c4", "#f2a03d", "#3a9d6e", "#d9534f", "#8a63c7", "#6cc5d9", "#e583b5",
    "#a3c94f", "#8c5e3c", "#f3d55b", "#24457a", "#f7b9a1", "#1f6f6b", "#9c2f5d",
    "#b9b3ee", "#9adbb4", "#c4661f", "#6b7a2a", "#a9cdf5", "#5f6672",
)  # fmt: skip
_CLEARLY_DIFFERENT = 0.15  # in Oklab, where 0.02 is just noticeable

# From linear sRGB to cone responses, and from their cube roots to Oklab (Ottosson 2020).
_TO_CONES = (0.4122, 0.5363, 0.0514), (0.2119, 0.6807, 0.1074), (0.0883, 0.2817, 0.6300)
_TO_OKLAB = (0.2105, 0.7936, -0.0041), (1.9780, -2.4286, 0.4506), (0.0259, 0.7828, -0.8087)


def action_colours(ids: LabelIds, spare: int = 0) -> list[str]:
    """A colour for each of `ids.actions`, and for `spare` more actions that occur nowhere.

    Greedy graph colouring: each action takes the first unused colour that is clearly different from
    those of all actions that share a video with it, or else the most different one.
    """
    companions: list[set[int]] = [{BACKGROUND_ID} for _ in range(len(ids.actions) + spare)]
    for video, predicted in ids.predicted.items():
        present = np.union1d(predicted, ids.true.get(video, predicted)).tolist()
        for action in present:
            companions[action].update(present)

    palette = [BACKGROUND_COLOUR, *_PREFERRED, *_colour_wheel()]
    places = _oklab(palette)
    distances = np.linalg.norm(places[:, None] - places, axis=-1).clip(max=_CLEARLY_DIFFERENT)
    chosen, uses = {BACKGROUND_ID: 0}, np.zeros(len(palette))
    uses[0] = np.inf
    for action in sorted(range(1, len(companions)), key=lambda a: -len(companions[a])):
        taken = [chosen[other] for other in companions[action] if other in chosen]
        chosen[action] = best = int(np.argmax(distances[taken].min(axis=0) - uses))
        uses[best] += 1
    return [palette[chosen[action]] for action in range(len(companions))]


def ink_on(colour: str) -> str:
    """Black or white, whichever reads better on this colour."""
    red, green, blue = bytes.fromhex(colour[1:])
    return "#14181f" if 0.299 * red + 0.587 * green + 0.114 * blue > 140 else "#ffffff"


def _colour_wheel() -> Iterable[str]:
    """Muted colours first."""
    for saturation, lightness, hue in product(
        (0.5, 0.7, 0.9), (0.5, 0.36, 0.64, 0.24, 0.76), range(0, 360, 10)
    ):
        channels = colorsys.hls_to_rgb(hue / 360, lightness, saturation)
        yield "#" + bytes(round(255 * channel) for channel in channels).hex()


def _oklab(colours: list[str]) -> np.ndarray:
    """Coordinates in which distance is how different two colours look."""
    srgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    linear = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    return np.cbrt(linear @ np.transpose(_TO_CONES)) @ np.transpose(_TO_OKLAB)
