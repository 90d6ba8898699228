"""What is known of the videos' actions, as indices into the vocabulary."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from usfgw_jax.alignment.chain import Chain
from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.segments import Segment
from usfgw_jax.data.timed import Timed
from usfgw_jax.data.vocabulary import require_known
from usfgw_jax.errors import InputError
from usfgw_jax.runtime.batching import pad

logger = logging.getLogger(__name__)

_SHOWN_TWINS = 20


class Label(NamedTuple):
    """What is known of one video."""

    actions: np.ndarray  # sorted: the columns of the video's plan
    order: np.ndarray | None = None  # the transcript. An action that it lacks is the background
    spans: np.ndarray | None = None  # [timed segments, 3]: action, first frame, end
    stamps: np.ndarray | None = None  # a frame of each entry of the order
    wholly_timed: bool = False

    @classmethod
    def of(cls, video: Video, vocabulary: Sequence[str], given: str) -> "Label":
        """The video's "set" or "transcript"."""
        names = video.transcript if given == "transcript" else video.actions
        if names is None:
            raise InputError(f"{video.name}: its {given} of actions is not known")
        require_known(names, vocabulary, video.name)
        indices = np.array([vocabulary.index(name) for name in names], int)
        if given == "transcript" and len(indices) > video.features.shape[0]:
            raise InputError(
                f"{video.name}: {len(indices)} actions in order do not fit "
                f"{video.features.shape[0]} frames"
            )
        return cls(np.unique(indices), indices if given == "transcript" and len(indices) else None)

    @classmethod
    def timed(
        cls,
        video: Video,
        vocabulary: Sequence[str],
        given: str,
        background: int,
        segments: Sequence[Segment],
        stamps: bool,
    ) -> "Label":
        """Times correct the set or transcript where they cover the video, and else add to it."""
        spans = np.array(
            [(vocabulary.index(s.action), s.start_frame, s.end_frame) for s in segments]
        )
        if (spans[:, 2] - spans[:, 1]).sum() == video.features.shape[0]:
            return cls(np.unique(spans[:, 0]), spans=spans, wholly_timed=True)
        if stamps and video.actions is None:
            return cls(np.unique(spans[:, 0]), spans[:, 0], stamps=spans[:, 1])
        listed = cls.of(video, vocabulary, "set" if video.transcript is None else given)
        actions = np.union1d(spans[:, 0], listed.actions)

        def covers(order: np.ndarray) -> bool:
            return bool(np.isin(actions, [*order, background]).all())

        order = listed.order if listed.order is not None and covers(listed.order) else None
        # Stamps give the order, unless they have missed a segment that is known to be there.
        known_bouts = 0 if order is None else (order != background).sum()
        if stamps and covers(spans[:, 0]) and (spans[:, 0] != background).sum() >= known_bouts:
            return cls(actions, spans[:, 0], stamps=spans[:, 1])
        return cls(actions, order, spans)

    def including(self, background: int) -> "Label":
        return self._replace(actions=np.union1d(self.actions, [background]))

    @property
    def min_steps(self) -> int:
        return max(1, len(self.actions if self.order is None else self.order))

    @property
    def slots(self) -> np.ndarray:
        """The chain's actions: the set, or the order with room for pauses that it does not name."""
        if self.order is None:
            return self.actions
        for background in np.setdiff1d(self.actions, self.order):
            return np.insert(self.order, np.arange(len(self.order) + 1), background)
        return self.order

    def chain(self, size: int) -> Chain:
        slots, ordered = self.slots, self.order is not None
        optional = np.isin(slots, self.actions if self.order is None else self.order, invert=True)
        columns = np.searchsorted(self.actions, slots).astype(np.int32)
        return Chain(
            pad(columns, size), np.int32(len(slots)), np.bool_(ordered), pad(optional, size)
        )


@dataclass(frozen=True)
class Labels:
    """The labels of a training set."""

    videos: Sequence[Label]
    vocabulary_size: int
    background: int

    @classmethod
    def of(cls, dataset: Dataset, given: str, timed: Timed | None = None) -> "Labels":
        """A video with no action is all background."""
        vocabulary = dataset.vocabulary
        background = vocabulary.index(dataset.background)
        listed = [
            Label.timed(video, vocabulary, given, background, timed[video.name], timed.stamps)
            if timed and timed.get(video.name)
            else Label.of(video, vocabulary, given)
            for video in dataset.videos
        ]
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
        """Whether the sets list it beside an action. Times may name it where the sets do not."""
        untimed = [label.spans is None and label.stamps is None for label in self.videos]
        presence = self.presence[untimed] if any(untimed) else self.presence
        return bool((presence[:, self.background] & (presence.sum(1) > 1)).any())

    @property
    def are_guided(self) -> bool:
        """Whether any order or times say more than the sets do."""
        return any(label.order is not None or label.spans is not None for label in self.videos)

    def with_background(self) -> "Labels":
        return replace(self, videos=[label.including(self.background) for label in self.videos])


def warn_of_ambiguity(labels: Labels, vocabulary: Sequence[str]) -> None:
    """Say what these training labels cannot teach."""
    presence = (labels if labels.name_background else labels.with_background()).presence
    by_videos = defaultdict(list)
    for name, videos in zip(vocabulary, presence.T, strict=True):
        by_videos[videos.tobytes()].append(name)
    if unseen := by_videos.pop(bytes(len(presence)), None):
        logger.warning("Warning: no training video has %s.", some_of(unseen))
    if labels.are_guided:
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
