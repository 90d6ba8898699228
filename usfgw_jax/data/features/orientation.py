"""Telling which axis of the stored matrices counts the frames."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from usfgw_jax.data.settings import Orientation
from usfgw_jax.errors import InputError

CHANNEL_AXIS: dict[Orientation, int] = {"frames-first": 1, "channels-first": 0}

Shape = tuple[int, int]


def infer_orientation(
    shapes: Iterable[Shape], width: int | None, frame_counts: Iterable[tuple[Shape, int]] = ()
) -> Orientation | None:
    """The orientation that the evidence favours, or None where it leaves both open.

    The channels are the axis of the model's `width`, else the axis on which more files agree,
    else the one further from the known frame counts.
    """
    shapes, frame_counts = list(shapes), list(frame_counts)

    def evidence(axis: int) -> tuple[int, int, int]:
        sizes = Counter(shape[axis] for shape in shapes)
        misfit = sum(abs(shape[1 - axis] - frames) for shape, frames in frame_counts)
        return sizes[width or 0], max(sizes.values(), default=0), -misfit

    frames_first, channels_first = evidence(1), evidence(0)
    if frames_first == channels_first:
        return None
    return "frames-first" if frames_first > channels_first else "channels-first"


def open_question(place: Path, shape: Shape) -> InputError:
    return InputError(
        f"{place}: cannot tell whether {shape[0]} x {shape[1]} is frames by channels or the "
        "reverse. Pass --orientation frames-first or --orientation channels-first."
    )


def width_problems(widths: Mapping[str, int], model_width: int | None) -> list[str]:
    """A message for each file whose width is not the model's, or else not the commonest."""
    if not widths:
        return []
    expected = model_width or Counter(widths.values()).most_common(1)[0][0]
    whose = "the model was trained on" if model_width else "the other videos have"
    return [
        f"{place}: has {width} channels a frame, but {whose} {expected}"
        for place, width in widths.items()
        if width != expected
    ]
