"""Which videos a browser plays as they are, and an H.264 copy of those that it does not."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer

from usfgw_jax.errors import InputError
from usfgw_jax.files import atomic_path
from usfgw_jax.video.decoding import as_fraction, clock_origin, open_video, sample_pictures

# By suffix, the picture and sound codecs that all current browsers play in that container.
_MP4 = {"h264"}, {"aac", "mp3", "mp3float"}
_WEBM = {"vp8", "vp9"}, {"opus", "vorbis"}
_PLAYABLE = {".mp4": _MP4, ".m4v": _MP4, ".mov": _MP4, ".webm": _WEBM}
_PIXEL_FORMATS = ("yuv420p", "yuvj420p")

_LONGEST_SIDE = 854
_HIGHEST_RATE = 60
_SOUND_RATE = 48_000


def plays_in_browsers(path: Path) -> bool:
    """Judged from the file's header. One that cannot be opened does not."""
    if path.suffix.lower() not in _PLAYABLE:
        return False
    pictures, sounds = _PLAYABLE[path.suffix.lower()]
    with suppress(InputError), open_video(path) as container:
        videos = [stream.codec_context for stream in container.streams.video]
        audios = [stream.codec_context for stream in container.streams.audio]
        return (
            container.format.name.startswith(("mov", "matroska"))  # a suffix can lie
            and len(videos) == 1
            and all(v and v.name in pictures and v.pix_fmt in _PIXEL_FORMATS for v in videos)
            and all(audio and audio.name in sounds for audio in audios[:1])
        )
    return False


def write_playable_copy(source: Path, target: Path) -> None:
    """Write a small MP4 of the very pictures, upright and on the clock, that features come from."""
    with open_video(source) as original, atomic_path(target) as scratch:
        try:
            _transcode(source, original, scratch)
        except av.FFmpegError as error:  # those of reading are InputErrors by now
            raise InputError(f"{source}: its copy cannot be written: {error.strerror}") from error


def _transcode(source: Path, original: InputContainer, target: Path) -> None:
    with av.open(str(target.absolute()), "w", options={"movflags": "faststart"}) as copy:
        best = original.streams.best("video")
        guessed = isinstance(best, av.VideoStream) and best.guessed_rate
        rate = min(as_fraction(guessed or 25), Fraction(_HIGHEST_RATE))
        rate = rate.limit_denominator(1001)
        pictures = sample_pictures(source, float(rate))
        first = next(pictures)
        stream = _add_picture_stream(copy, first[0].size, rate)
        sound = _Sound(original, copy)
        count = 0
        for picture, repeats in chain([first], pictures):
            frame = av.VideoFrame.from_image(picture).reformat(
                stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt
            )
            for _ in range(repeats):
                frame.pts, frame.time_base = count, 1 / rate
                copy.mux(stream.encode(frame))
                count += 1
            sound.copy_until(count / rate)
        copy.mux(stream.encode())
        sound.finish()


def _add_picture_stream(
    copy: OutputContainer, size: tuple[int, int], rate: Fraction
) -> av.VideoStream:
    # A key frame each second keeps seeking quick.
    options = {"preset": "veryfast", "crf": "26", "g": str(max(1, round(rate)))}
    stream = copy.add_stream("h264", rate, options)
    shrink = min(1, _LONGEST_SIDE / max(size))
    stream.cctx.width, stream.cctx.height = (2 * max(1, round(side * shrink / 2)) for side in size)
    stream.cctx.pix_fmt = "yuv420p"
    return stream


class _Sound:
    """The first sound track, if any, copied in step with the pictures."""

    def __init__(self, original: InputContainer, copy: OutputContainer) -> None:
        self._copy = copy
        self._frames = _sound_frames(original)
        self._next = next(self._frames, None)
        self._stream = self._next and copy.add_stream("aac", _SOUND_RATE, layout="stereo")

    def copy_until(self, seconds: Fraction) -> None:
        while self._stream and self._next and (self._next.time or 0) < seconds:
            self._copy.mux(self._stream.encode(self._next))
            self._next = next(self._frames, None)

    def finish(self) -> None:
        if self._stream:
            self._copy.mux(self._stream.encode())


def _sound_frames(original: InputContainer) -> Iterator[av.AudioFrame]:
    """End to end from the track's start. Sound that cannot be decoded must not cost the picture."""
    if not original.streams.audio or not original.streams.audio[0].codec_context:
        return
    track = original.streams.audio[0]
    delay = (track.start_time or 0) * (track.time_base or 0) - clock_origin(original)
    samples = max(0, round(delay * _SOUND_RATE))
    resampler = av.AudioResampler("fltp", "stereo", _SOUND_RATE)
    with suppress(av.FFmpegError, ValueError):
        for packet in original.demux(track):
            try:
                pieces = track.decode(packet)
            except av.FFmpegError:  # a cut file often begins with half a packet
                samples += round((packet.duration or 0) * packet.time_base * _SOUND_RATE)
                continue
            for piece in pieces:
                piece.pts = None
                for frame in resampler.resample(piece):
                    frame.pts, frame.time_base = samples, Fraction(1, _SOUND_RATE)
                    samples += frame.samples
                    yield frame
