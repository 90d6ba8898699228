"""A video file as upright pictures at a steady rate, chosen by timestamp."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from PIL import Image
from tqdm import tqdm

from usfgw_jax.errors import InputError

MAX_SAMPLES = 2_000_000
_AVI_UNKNOWN_COUNT = 2**30  # in the header of a file that was written to a pipe
_SLACK_SECONDS = 1  # by which the times in an undamaged file may disagree
_JUMPING_FORMATS = "mpegts", "mpeg"  # their clock may jump, and no browser plays them
_LONGEST_GAP_SECONDS = 10  # FFmpeg closes longer ones in those formats


def sample_pictures(path: Path, fps: float) -> Iterator[tuple[Image.Image, int]]:
    """Yield the pictures on screen at (i + 1/2) / fps seconds, for i = 0, 1, ...

    Sample i so stands for the time from i / fps to (i + 1) / fps. A picture comes once, with the
    number of samples in a row that it fills.
    """
    with open_video(path) as container:
        yield from _sample(container, path, Fraction(str(fps)))


@contextmanager
def open_video(path: Path) -> Iterator[InputContainer]:
    try:
        # An absolute path, or FFmpeg would read what precedes a colon as a protocol.
        with av.open(str(path.absolute())) as container:
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be read as a video: {error.strerror}") from error


def clock_origin(container: InputContainer) -> Fraction:
    """The timestamp that a player calls 0. A browser keeps the file's own clock."""
    is_for_browsers = {"mp4", "matroska"}.intersection(container.format.name.split(","))
    return Fraction(0) if is_for_browsers else _seconds(container.start_time)


def _sample(
    container: InputContainer, path: Path, fps: Fraction
) -> Iterator[tuple[Image.Image, int]]:
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or Disposition.attached_pic in stream.disposition:
        raise InputError(f"{path}: it has no video track")
    stream.codec_context.thread_type = "AUTO"
    pixel_shape = as_fraction(stream.sample_aspect_ratio or 1)
    expected = round(_seconds(container.duration) * fps) or None
    taken = 0
    with tqdm(total=expected, desc=path.name, unit="frame", leave=False, disable=None) as progress:
        for frame, until in _frames_until(container, stream, path):
            due = math.ceil(until * fps - Fraction(1, 2))
            if due > MAX_SAMPLES:
                raise InputError(f"{path}: over {MAX_SAMPLES:,} frames at this rate; lower --fps")
            if due > taken:
                yield _upright(frame, pixel_shape), due - taken
                progress.update(due - taken)
                taken = due
    if not taken:  # shorter than half a sample
        yield _upright(frame, pixel_shape), 1


def as_fraction(ratio: av.AVRational | int) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def _frames_until(
    container: InputContainer, stream: av.VideoStream, path: Path
) -> Iterator[tuple[av.VideoFrame, Fraction]]:
    """Each frame, with the time on a player's clock at which it leaves the screen."""
    origin, tick = clock_origin(container), stream.time_base or Fraction(0)
    usual_length = 1 / as_fraction(stream.guessed_rate or 25)
    # AVI stores no presentation times, and FFmpeg's guesses are out of order for H.264.
    in_decoding_time = container.format.name == "avi"
    may_jump = container.format.name in _JUMPING_FORMATS
    longest_gap = _LONGEST_GAP_SECONDS if may_jump else math.inf
    shown, end = None, Fraction(0)
    for frame in _decode(container, stream, path):
        stamp = frame.dts if in_decoding_time else frame.pts
        if in_decoding_time and shown is None:
            origin = (stamp or 0) * tick
        start = end if stamp is None else stamp * tick - origin
        if shown is not None:
            if not -_SLACK_SECONDS <= start - end <= longest_gap:  # recordings joined end to end
                origin, start = origin + start - end, end
            yield shown, start
        shown, end = frame, start + (frame.duration * tick or usual_length)
    if shown is None:
        raise InputError(f"{path}: its video track has no frames")
    yield shown, end


def _decode(
    container: InputContainer, stream: av.VideoStream, path: Path
) -> Iterator[av.VideoFrame]:
    """FFmpeg ends a half-copied file without complaint, so see how far its tracks reach."""
    reached = 0.0
    for packet in container.demux():
        if (time := packet.pts or packet.dts) is not None:
            reached = max(reached, float((time + (packet.duration or 0)) * packet.time_base))
        if packet.stream is stream:
            yield from stream.decode(packet)
    stated = float(_seconds(container.duration))
    # FFmpeg scales an AVI's duration to what is left of the file, but not its count of frames.
    if container.format.name == "avi" and stream.frames != _AVI_UNKNOWN_COUNT:
        stated = float(stream.frames * (stream.time_base or 0))
    if reached < stated - _SLACK_SECONDS:
        raise InputError(f"{path}: it breaks off after {reached:.1f} of {stated:.1f} seconds")


def _upright(frame: av.VideoFrame, pixel_shape: Fraction) -> Image.Image:
    """The picture as a player shows it. Phones store it sideways, with a matrix that turns it."""
    pixels = frame.to_ndarray(width=round(frame.width * pixel_shape), format="rgb24")
    picture = Image.fromarray(pixels)
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return picture
    (across, x_to_y), (y_to_x, down) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]
    if abs(x_to_y) > abs(across):
        picture, across, down = picture.transpose(Image.Transpose.TRANSPOSE), y_to_x, x_to_y
    if across < 0:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM) if down < 0 else picture


def _seconds(microseconds: int | None) -> Fraction:
    return Fraction(microseconds or 0, av.time_base)
