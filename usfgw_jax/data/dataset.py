"""What training and alignment see of a dataset: features and weak labels, never frame labels."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from usfgw_jax.data.arguments import one_a_video
from usfgw_jax.data.features.files import array_features
from usfgw_jax.data.features.orientation import width_problems
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.text import clean_name
from usfgw_jax.data.vocabulary import DEFAULT_BACKGROUND, build_vocabulary
from usfgw_jax.errors import InputError


class Features(Protocol):
    """A frames-by-channels matrix that may still be on disk."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def read(self, frames: slice | np.ndarray = ...) -> np.ndarray:
        """These frames (all by default) as float32, with missing values filled in time.

        Only a channel that has no value in the whole recording is NaN.
        """
        ...


@dataclass(frozen=True)
class Video:
    name: str
    features: Features
    actions: tuple[str, ...] | None = None  # sorted, each once; None where nothing is known
    transcript: tuple[str, ...] | None = None  # in order, repeats included
    fps: float | None = None  # this and the next are its dataset's
    extractor: str | None = None


@dataclass(frozen=True)
class Dataset:
    """Videos with their weak labels. It holds no frame labels.

    Attributes:
        videos: Each has a `name`, `features`, its set of `actions` and perhaps a `transcript`.
        vocabulary: The names of all actions, always with the background among them.
        background: The name of frames with no action.
        fps: Feature frames a second, if known.
        extractor: The model that made the features, where it is recorded.
        other_videos: The names of the videos in the other parts of its folder.

    Example:
        >>> videos = uf.open_dataset(uf.generate_dataset("small", videos=8, width=4)).videos
        >>> videos[0].name, videos[0].features.read().shape[1]
        ('generated_000', 4)
    """

    videos: tuple[Video, ...]
    vocabulary: tuple[str, ...]
    background: str = DEFAULT_BACKGROUND
    fps: float | None = None
    extractor: str | None = None
    other_videos: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        videos = tuple(
            replace(video, fps=self.fps or video.fps, extractor=self.extractor or video.extractor)
            for video in self.videos
        )
        object.__setattr__(self, "videos", videos)

    @classmethod
    def from_arrays(
        cls,
        features: Sequence[ArrayLike],
        actions: Sequence[Iterable[str]] | None = None,
        *,
        transcripts: Sequence[Iterable[str]] | None = None,
        names: Sequence[str] | None = None,
        background: str | None = None,
        fps: float | None = None,
    ) -> Self:
        """Make a dataset in memory. The arrays are not copied.

        Args:
            features: For each video, an array `[frames, channels]` or `[frames, keypoints,
                coordinates]`. NaN is a missing value.
            actions: For each video, the names of its actions. By default those of `transcripts`.
            transcripts: For each video, its actions in order.
            names: The videos' names. By default they are numbered.
            background: The name of frames with no action, if not `SIL` or `background`.
            fps: Feature frames a second.

        Returns:
            A dataset whose vocabulary is the background and then the other names, sorted.

        Example:
            >>> arrays = [np.zeros((50, 3)), np.ones((80, 3))]
            >>> uf.Dataset.from_arrays(arrays, [["pour", "cut"], []]).vocabulary
            ('background', 'cut', 'pour')
        """
        settings = Settings(fps=fps, background=background)
        features = one_a_video(features, "features")
        actions = None if actions is None else one_a_video(actions, "actions")
        transcripts = None if transcripts is None else one_a_video(transcripts, "transcripts")
        names = None if names is None else list(map(str, one_a_video(names, "names")))
        if any(isinstance(order, Set) for order in transcripts or ()):
            raise InputError("a transcript must be a list, since a set has no order")
        count = len(features)
        if count == 0:
            raise InputError("a dataset needs at least one video")
        for what, given in ("actions", actions), ("transcripts", transcripts), ("names", names):
            if given is not None and len(given) != count:
                raise InputError(f"{count} feature arrays but {len(given)} entries in `{what}`")
        if names is None:
            names = [f"video{index:0{len(str(count - 1))}}" for index in range(count)]
        if len(set(names)) != count:
            raise InputError("two videos have the same name")

        videos = []
        for index, name in enumerate(names):
            order = None if transcripts is None else action_names(transcripts[index], name)
            listed = order if actions is None else action_names(actions[index], name)
            action_set = None if listed is None else tuple(sorted(set(listed)))
            videos.append(Video(name, array_features(features[index], name), action_set, order))
        widths = {video.name: video.features.shape[1] for video in videos}
        Problems(width_problems(widths, None)).raise_any()
        used = [
            name for video in videos for name in (video.actions or ()) + (video.transcript or ())
        ]
        return cls(tuple(videos), *build_vocabulary({}, used, settings.background), settings.fps)


def action_names(actions: Iterable[str], video: str) -> tuple[str, ...]:
    """A caller's list of action names, spelt as names read from files are."""
    names = (
        tuple(actions) if isinstance(actions, Iterable) and not isinstance(actions, str) else None
    )
    if names is None or not all(isinstance(name, str) and name.strip() for name in names):
        raise InputError(f"{video}: actions must be a list of names, not {actions!r}")
    return tuple(map(clean_name, names))
