"""Telling which axis of the stored matrices counts the frames."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from usfgw_jax.data.features.matrix import Matrix
from usfgw_jax.data.settings import Orientation
from usfgw_jax.errors import InputError

_FEWEST_FRAMES = 16  # an axis that is shorter in every file does not count their frames

Shape = tuple[int, int]


def infer_orientation(
    matrices: Iterable[Matrix], width: int | None, frame_counts: Iterable[tuple[Shape, int]] = ()
) -> Orientation | None:
    """The orientation that the evidence favours, or None where it leaves both open.

    Unless a file tells, the channels are the axis of the model's `width`, else the axis on which
    the files agree, else the one further from the known frame counts.
    """
    matrices, frame_counts = list(matrices), list(frame_counts)
    if any(matrix.frames_first for matrix in matrices):
        return "frames-first"
    sizes = [Counter(matrix.shape[axis] for matrix in matrices) for axis in (0, 1)]
    commonest = [each.most_common(1)[0] for each in sizes]
    (size, _), (_, runner_up) = sorted(commonest, key=lambda pair: -pair[1])
    # Clips of one length with a stray width look like one width with a stray length.
    in_doubt = size >= _FEWEST_FRAMES and runner_up >= max(2, 2 / 3 * len(matrices))

    def evidence(axis: int) -> tuple[int, int, int]:
        misfit = sum(abs(shape[1 - axis] - frames) for shape, frames in frame_counts)
        return sizes[axis][width or 0], 0 if in_doubt else commonest[axis][1], -misfit

    if evidence(1) == evidence(0):
        return None
    return "frames-first" if evidence(1) > evidence(0) else "channels-first"


def open_question(place: Path, shape: Shape) -> InputError:
    return InputError(
        f"{place}: cannot tell whether {shape[0]} x {shape[1]} is frames by channels or the "
        "reverse. Give `orientation`, as frames-first or channels-first."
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
