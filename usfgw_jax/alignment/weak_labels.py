"""What is known of the videos' actions, as indices into the vocabulary."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.vocabulary import require_known
from usfgw_jax.errors import InputError
from usfgw_jax.runtime.hosts import sum_hosts

logger = logging.getLogger(__name__)

_SHOWN_TWINS = 20


class WeakLabel(NamedTuple):
    actions: np.ndarray  # sorted: the columns of the video's plan
    order: np.ndarray | None = None  # the transcript, as columns. Any it lacks is the background

    @classmethod
    def of(cls, video: Video, vocabulary: Sequence[str], given: str) -> "WeakLabel":
        """The video's "set" or "transcript"."""
        names = video.transcript if given == "transcript" else video.actions
        if names is None:
            raise InputError(f"{video.name}: its {given} of actions is not known")
        require_known(names, vocabulary, video.name)
        indices = np.array([vocabulary.index(name) for name in names], int)
        actions, order = np.unique(indices, return_inverse=True)
        if given == "transcript" and len(order) > video.features.shape[0]:
            raise InputError(
                f"{video.name}: {len(order)} actions in order do not fit "
                f"{video.features.shape[0]} frames"
            )
        return cls(actions, order if given == "transcript" and len(order) else None)

    def including(self, background: int) -> "WeakLabel":
        actions = np.union1d(self.actions, [background])
        if self.order is None:
            return WeakLabel(actions)
        return WeakLabel(actions, np.searchsorted(actions, self.actions[self.order]))

    @property
    def min_steps(self) -> int:
        return len(self.actions if self.order is None else self.order)


@dataclass(frozen=True)
class Labels:
    """The weak labels of a training set."""

    videos: Sequence[WeakLabel]
    vocabulary_size: int
    background: int

    @classmethod
    def of(cls, dataset: Dataset, given: str) -> "Labels":
        """A video with no action is all background."""
        vocabulary = dataset.vocabulary
        background = vocabulary.index(dataset.background)
        listed = [WeakLabel.of(video, vocabulary, given) for video in dataset.videos]
        if not any((label.actions != background).any() for label in listed):
            raise InputError("no training video lists an action")
        videos = [label if len(label.actions) else label.including(background) for label in listed]
        return cls(videos, len(vocabulary), background)

    @cached_property
    def presence(self) -> np.ndarray:
        """`[videos, vocabulary]` booleans."""
        presence = np.zeros((len(self.videos), self.vocabulary_size), bool)
        for row, label in zip(presence, self.videos, strict=True):
            row[label.actions] = True
        return presence

    @property
    def name_background(self) -> bool:
        """Whether any video lists it beside an action."""
        return bool((self.presence[:, self.background] & (self.presence.sum(1) > 1)).any())

    def with_background(self) -> "Labels":
        return replace(self, videos=[label.including(self.background) for label in self.videos])

    def total(self, parts: Mapping[int, np.ndarray]) -> np.ndarray:
        """Add up `[actions, ...]` arrays, by video on each host, into `[vocabulary, ...]`."""
        total: Any = 0.0  # a host may have no videos
        if parts:
            total = np.zeros((self.vocabulary_size, *next(iter(parts.values())).shape[1:]))
            for index, part in parts.items():
                total[self.videos[index].actions] += part
        return sum_hosts(total)


def warn_of_ambiguity(labels: Labels, vocabulary: Sequence[str]) -> None:
    """Say what these training labels cannot teach."""
    presence = (labels if labels.name_background else labels.with_background()).presence
    by_videos = defaultdict(list)
    for name, videos in zip(vocabulary, presence.T, strict=True):
        by_videos[videos.tobytes()].append(name)
    if unseen := by_videos.pop(bytes(len(presence)), None):
        logger.warning("Warning: no training video has %s.", some_of(unseen))
    if any(label.order is not None for label in labels.videos):
        return
    twins = [" and ".join(names) for names in by_videos.values() if len(names) > 1]
    if (presence == presence[0]).all():
        logger.warning(
            "Warning: every video has the same set of actions, so the sets cannot tell which is "
            "which. Cut the videos into clips with different sets, or train on transcripts."
        )
    elif twins:
        logger.warning(
            "Warning: sets cannot tell apart actions that always occur together: %s.",
            "; ".join(twins[:_SHOWN_TWINS]) + "; and more" * (len(twins) > _SHOWN_TWINS),
        )
