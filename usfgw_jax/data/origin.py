"""What a model was trained on, and the one check of whether other features suit it."""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from usfgw_jax.data.dataset import Features, Video
from usfgw_jax.data.features.columns import match_columns
from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.data.features.model_name import same_model
from usfgw_jax.data.features.video_sources import VideoSources, video_fingerprint
from usfgw_jax.data.names import FEATURE_SUFFIXES, VIDEO_SUFFIXES, name_of_file
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.settings import require_rate
from usfgw_jax.data.units import Units, peaks_of
from usfgw_jax.errors import InputError

_SAMPLED_FRAMES = 64  # of a video. Stored fingerprints depend on it.
_MOST_SAMPLES, _MOST_SAMPLED_VALUES = 512, 2**23  # for measuring training's units


class Source(NamedTuple):
    """What the result for one recording was made from."""

    features: str  # their fingerprint
    video: str | None = None  # the fingerprint of the video file behind them, if that is known
    file: Path | None = None
    fps: float | None = None  # None where the features came without a rate
    trained_as: str | None = None  # its name in training, if the model learnt from it

    def is_same_recording(self, other: "Source") -> bool:
        return self.features == other.features or bool(self.video and self.video == other.video)


@dataclass(frozen=True, eq=False)
class Origin:
    """The features that a model learnt from."""

    units: Units
    fps: float | None = None
    extractor: str | None = None  # known only for features from `usfgw extract`
    columns: tuple[str, ...] = ()  # known only for tables with headings
    videos: Mapping[str, Sequence[str]] = field(default_factory=dict)  # fingerprints, by name

    @classmethod
    def of(cls, videos: Sequence[Video]) -> Self:
        """Describe the training videos, from a few frames of each."""
        notes = cache(VideoSources)
        sources = [_identify(video, _sample(video.features), notes) for video in videos]
        fingerprints = {
            video.name: [source.features, *filter(None, [source.video])]
            for video, source in zip(videos, sources, strict=True)
        }
        columns = next(filter(None, map(_columns, videos)), ())
        units = Units.measure(_training_samples(videos))
        return cls(units, common_rate(sources), videos[0].extractor, columns, fingerprints)

    def to_json(self) -> dict[str, Any]:
        """For a run to keep as `about["origin"]`."""
        return vars(replace(self)) | {"units": self.units.to_json()}

    @classmethod
    def of_run(
        cls, about: Mapping[str, Any], mean: np.ndarray, scale: np.ndarray, folder: Path | None
    ) -> Self:
        """The origin that a run kept. One of format 1 is pieced together from its scaler's `mean`
        and `scale`, and from the list of videos in its `folder`."""
        kept = about.get("origin", about)
        columns = tuple(kept.get("columns", about.get("columns", ())))
        if "units" in kept:
            units, videos = Units.from_json(kept["units"]), kept["videos"]
        else:
            deviation = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
            # The scaler saw means of `stride` frames, which vary less than frames do.
            units = Units.of_moments(mean, deviation, math.sqrt(about.get("stride", 1)))
            videos = _shapes_in_training(folder)
        return cls(units, kept["fps"], kept["extractor"], columns, videos)

    @property
    def width(self) -> int:
        return len(self.units.usual)

    def check(
        self, videos: Sequence[Video], *, fps: float | None = None, insist: bool = False
    ) -> tuple[list[Video], list[Source]]:
        """The videos as the model must read them, and what each one is; or else a refusal.

        Args:
            videos: All that will be read together: some units show only across several.
            fps: The rate of those videos that do not know their own.
            insist: Let pass features that seem to be in other units.
        """
        matched, notes = [self.match(video, fps) for video in videos], cache(VideoSources)
        sources, peaks = [], []
        for video in matched:
            sample = _sample(video.features)
            source = _identify(video, sample, notes)
            sources.append(source._replace(trained_as=self._training_name(video.name, source)))
            # One extractor gives one kind of unit, however new the scene.
            if not (
                insist or source.features in self._names or (self.extractor and video.extractor)
            ):
                self._refuse_units(self.units.strange_channels(sample), _place(video), sample)
                peaks.append(peaks_of(sample))
        if peaks:
            shrunk = self.units.shrunk_channels(np.max(peaks, axis=0), len(peaks))
            place = f"{_place(matched[0])} and the other videos"
            self._refuse_units(shrunk, place, np.array(peaks))
        return matched, sources

    def match(self, video: Video, fps: float | None = None) -> Video:
        """The part of `check` that reads no frames."""
        place = _place(video)
        if video.features.shape[1] != self.width:
            raise InputError(
                f"{place}: {video.features.shape[1]} feature channels, but the model takes "
                f"frames by {self.width} channels"
            )
        if self.extractor and video.extractor and not same_model(self.extractor, video.extractor):
            raise InputError(
                f"{place}: features of {video.extractor}, but the run's are of {self.extractor}"
            )
        features = match_columns(video.features, self.columns)
        fps = _agreed_rate(_own_rate(video), require_rate(fps), place)
        return replace(video, features=features, fps=fps)

    def _refuse_units(self, channels: np.ndarray, place: object, frames: np.ndarray) -> None:
        if len(channels):
            names: list[Any] = [self.columns[at] if self.columns else int(at) for at in channels]
            first = channels[0]
            raise InputError(
                f"{place}: channel{'s' * (len(names) > 1)} {some_of(names)} cannot be in "
                f"training's units: channel {names[0]!r} reaches {peaks_of(frames)[first]:.3g} "
                f"here, and about {self.units.usual[first]:.3g} in training. Convert the features, "
                "or go on regardless with `insist=True`."
            )

    def _training_name(self, name: str, source: Source) -> str | None:
        if _shape_of(source.features) in self.videos.get(name, ()):  # all that format 1 knows
            return name
        return self._names.get(source.features) or self._names.get(source.video or "")

    @cached_property
    def _names(self) -> dict[str, str]:
        return {each: name for name, fingerprints in self.videos.items() for each in fingerprints}


def common_rate(sources: Iterable[Source], fps: float | None = None) -> float | None:
    """The one frame rate of these recordings, which `fps` may supply but not contradict."""
    fps = require_rate(fps)
    for source in sources:
        fps = _agreed_rate(source.fps, fps, source.file or "a video")
    return fps


def _agreed_rate(own: float | None, given: float | None, place: object) -> float | None:
    if own and given and not same_rate(own, given):
        raise InputError(
            f"{place} has {own:g} frames a second, not {given:g}. "
            "Leave `fps` out, and give videos of one rate at a time."
        )
    return own or given


def same_rate(first: float, second: float) -> bool:
    """But for rounding, as 29.97 is 30000 / 1001."""
    return math.isclose(first, second, rel_tol=1e-5)


def has_fingerprint(features: Features, fingerprint: str) -> bool:
    same_shape = _shape_of(fingerprint) == "{}x{}".format(*features.shape)
    return same_shape and _fingerprint(features, _sample(features)) == fingerprint


def _fingerprint(features: Features, sample: np.ndarray) -> str:
    """The shape and a spread of frames: quick, and the same in a copy or the other orientation."""
    if isinstance(features, MatrixFeatures) and features.order:
        sample = sample[:, np.argsort(features.order)]  # as stored, whatever reads it
    digest = hashlib.sha256(np.ascontiguousarray(sample, "<f4").data).hexdigest()[:16]
    return "{}x{} {}".format(*features.shape, digest)


def _shape_of(fingerprint: str) -> str:
    return fingerprint.partition(" ")[0]


def _place(video: Video) -> str:
    """Its file, or else its name."""
    return video.features.place if isinstance(video.features, MatrixFeatures) else video.name


def _own_rate(video: Video) -> float | None:
    return video.fps or (video.features.fps if isinstance(video.features, MatrixFeatures) else None)


def _columns(video: Video) -> tuple[str, ...]:
    return video.features.columns if isinstance(video.features, MatrixFeatures) else ()


def _identify(video: Video, sample: np.ndarray, notes: Callable[[Path], VideoSources]) -> Source:
    source = Source(_fingerprint(video.features, sample), fps=_own_rate(video))
    file = Path(_place(video))
    if file.suffix.lower() in VIDEO_SUFFIXES and file.is_file():
        return source._replace(file=file, video=video_fingerprint(file))
    if file.suffix.lower() in FEATURE_SUFFIXES and file.is_file():
        return source._replace(file=file, video=notes(file.parent).fingerprint(name_of_file(file)))
    return source


def _sample(features: Features, count: int = _SAMPLED_FRAMES) -> np.ndarray:
    return features.read(_spread(features.shape[0], count))


def _training_samples(videos: Sequence[Video]) -> list[np.ndarray]:
    """Each is like the one that `check` takes of a video, so that their peaks compare."""
    affordable = _MOST_SAMPLED_VALUES // (_SAMPLED_FRAMES * videos[0].features.shape[1])
    wanted, samples = min(max(affordable, 8), _MOST_SAMPLES), []
    for index in _spread(len(videos), wanted):
        frames = _sample(videos[index].features, _SAMPLED_FRAMES * max(1, wanted // len(videos)))
        count = max(1, len(frames) // _SAMPLED_FRAMES)
        samples += [frames[start::count] for start in range(count)]
    return samples


def _spread(size: int, count: int) -> np.ndarray:
    count = min(size, count)
    return (2 * np.arange(count) + 1) * size // (2 * count)


def _shapes_in_training(folder: Path | None) -> dict[str, list[str]]:
    if folder is None or not (path := folder / "data.json").exists():
        return {}
    try:
        examples = json.loads(path.read_bytes())
        return {example["name"]: [_shape_of(example["features"])] for example in examples}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
