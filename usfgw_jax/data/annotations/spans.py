"""Annotated stretches of time, and the frame labels that they amount to."""

import math
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from usfgw_jax.data.lengths import MAX_FRAMES, common_length
from usfgw_jax.data.problems import Problems
from usfgw_jax.errors import InputError

UNLABELLED = ""  # for the gaps between annotations: no action has this name
# A clock time, or two numbers in a row.
_NUMBER = r"\d+(?:[.,]\d+)?"
_TIMES = re.compile(rf"\d:\d\d|(?<![\w.]){_NUMBER} ?s?[\s,;\u2013-]+{_NUMBER} ?s?(?![\w.])")


@dataclass(frozen=True)
class Span:
    action: str
    start: float
    end: float  # exclusive
    place: str  # where it was read, for messages
    in_seconds: bool = True  # or else in frames
    is_stamp: bool = False  # one moment of the action, and not its extent

    def __post_init__(self) -> None:
        if not 0 <= self.start <= self.end:
            raise InputError(f"{self.place}: cannot run from {self.start:g} to {self.end:g}")

    def frames(self, fps: float | None) -> tuple[int, int]:
        """The first frame whose middle lies in the span, and the first one after the span."""
        rate = fps if self.in_seconds else 1
        if rate is None:
            raise InputError(
                f"{self.place}: times in seconds need the frame rate of the features. "
                "Give `fps`, or put fps in dataset.toml."
            )
        if self.end * rate > MAX_FRAMES:
            raise InputError(f"{self.place}: ends past the limit of {MAX_FRAMES:,} frames")
        if self.is_stamp:  # the frame on screen, even if rounding put the time just before it
            return (first := math.floor(self.start * rate + 1e-3)), first + 1
        return math.ceil(self.start * rate - 0.5), math.ceil(self.end * rate - 0.5)


def holds_times(text: str) -> bool:
    """Whether what should be a name is rather a name with its times, as `cut 1.5 4.0` is."""
    return bool(_TIMES.search(text)) and not re.fullmatch(r"\d+-\d+", text)


def parse_seconds(text: str, place: str) -> float:
    """Seconds from `83.5`, `83,5`, `1:23.5` or `0:01:23.5`."""
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    if not re.fullmatch(r"(\d+:){0,2}(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text):
        raise InputError(f"{place}: {text!r} is not a time, such as 83.5 or 0:01:23.5")
    fields = reversed(text.replace(",", ".").split(":"))
    return sum(float(field) * 60**power for power, field in enumerate(fields))


def durations(lengths: Mapping[str, int], fps: float | None) -> dict[str, float]:
    return {video: frames / fps for video, frames in lengths.items()} if fps else {}


def refuse_strangers(spans: Mapping[str, list[Span]], known: Container[str]) -> None:
    """An unknown video is a slip that would lose its segments."""
    Problems(
        f"{own[0].place}: video {name!r} is not in the dataset"
        for name, own in spans.items()
        if own and name not in known
    ).raise_any()


def paint(spans: Iterable[Span], frames: int, fps: float | None, background: str) -> np.ndarray:
    """A label for each frame. Gaps are background; where spans overlap, the later start wins."""
    labels = np.empty(frames, dtype=object)
    labels.fill(background)
    for span in sorted(spans, key=lambda span: span.start):
        labels[slice(*span.frames(fps))] = span.action
    return labels


def label_frames(
    video: str, spans: list[Span], frames: int | None, fps: float | None, background: str
) -> np.ndarray:
    """Paint a video's spans, refusing those that contradict each other or the video's length."""
    last_end, last = 0, None
    for span in sorted(spans, key=lambda span: span.start):
        start, end = span.frames(fps)
        if span.is_stamp:
            raise InputError(f"{span.place}: a timestamp, where a start and an end are needed")
        # Rounding alone can make neighbours share a frame.
        if last and last.action != span.action and min(end, last_end) - start > 1:
            raise InputError(
                f"{span.place}: {span.action!r} overlaps {last.action!r} ({last.place}), "
                "but a frame has one true label. In BORIS files, `tier` picks one category."
            )
        if end > last_end:
            last_end, last = end, span
    if frames is not None and last_end > frames:
        common_length(video, annotations=last_end, recording=frames)
    return paint(spans, last_end if frames is None else frames, fps, background)
