"""What is known of one video's actions, as indices into the vocabulary."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from usfgw_jax.data.dataset import Video
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.vocabulary import require_known
from usfgw_jax.errors import InputError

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
    def occurrences(self) -> np.ndarray:
        """How often each action is known to occur."""
        if self.order is None:
            return np.ones(len(self.actions))
        return np.maximum(np.bincount(self.order, minlength=len(self.actions)), 1)

    @property
    def min_steps(self) -> int:
        return len(self.actions if self.order is None else self.order)


def count_occurrences(labels: Sequence[WeakLabel], vocabulary_size: int) -> np.ndarray:
    """`[videos, vocabulary]`."""
    counts = np.zeros((len(labels), vocabulary_size), np.float32)
    for row, label in zip(counts, labels, strict=True):
        row[label.actions] = label.occurrences
    return counts


def warn_of_ambiguity(
    labels: Sequence[WeakLabel], vocabulary: Sequence[str], background: str
) -> None:
    """Say what these training labels cannot teach."""
    present = count_occurrences(labels, len(vocabulary)) > 0
    by_videos = defaultdict(list)
    for name, videos in zip(vocabulary, present.T, strict=True):
        if name != background:
            by_videos[videos.tobytes()].append(name)
    if unseen := by_videos.pop(bytes(len(labels)), None):
        logger.warning("Warning: no training video has %s.", some_of(unseen))
    if any(label.order is not None for label in labels):
        return
    twins = [" and ".join(names) for names in by_videos.values() if len(names) > 1]
    if twins and list(by_videos) == [np.ones(len(labels), bool).tobytes()]:
        logger.warning(
            "Warning: every video has the same set of actions, so the sets cannot tell which is "
            "which. Cut the videos into clips with different sets, or train on transcripts."
        )
    elif twins:
        logger.warning(
            "Warning: sets cannot tell apart actions that always occur together: %s.",
            "; ".join(twins[:_SHOWN_TWINS]) + "; and more" * (len(twins) > _SHOWN_TWINS),
        )
