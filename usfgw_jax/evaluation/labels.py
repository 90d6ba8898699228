"""Frame labels as small integers, which are quick to compare and count."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

Labels = np.ndarray | Sequence[Any]  # one action a frame, by name or by number
LabelsByVideo = Mapping[str, Labels]

BACKGROUND_ID = 0


def actions_in(videos: Iterable[Labels]) -> set[Any]:
    return set().union(*map(_as_list, videos))


def list_actions(videos: Iterable[Labels], background: Any) -> list[Any]:
    """The background, then every other action that occurs, in order of name."""
    return [background, *sorted(actions_in(videos) - {background}, key=str)]


def encode(videos: LabelsByVideo, actions: Sequence[Any]) -> dict[str, np.ndarray]:
    """Replace each label by its place in `actions`."""
    ids = {action: index for index, action in enumerate(actions)}
    return {
        video: np.fromiter(map(ids.__getitem__, _as_list(labels)), np.int32, len(labels))
        for video, labels in videos.items()
    }


def _as_list(labels: Labels) -> list[Any]:
    return np.asarray(labels).tolist()
