"""Frame labels as small integers, which are quick to compare and count."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from usfgw_jax.data.segments import find_runs

Labels = np.ndarray | Sequence[Any]  # one action a frame, by name or by number
LabelsByVideo = Mapping[str, Labels]

BACKGROUND_ID = 0


def list_actions(videos: Iterable[Labels], background: Any) -> list[Any]:
    """The background, then every other action that occurs, in order of name."""
    found = set()
    for labels in map(np.asarray, videos):
        found.update(labels[find_runs(labels)[0]].tolist())
    return [background, *sorted(found - {background}, key=str)]


def encode(videos: LabelsByVideo, actions: Sequence[Any]) -> dict[str, np.ndarray]:
    """Replace each label by its place in `actions`."""
    ids = {action: index for index, action in enumerate(actions)}
    encoded = {}
    for video, labels in videos.items():
        names = np.asarray(labels)
        starts, ends = find_runs(names)
        run_ids = np.array([ids[name] for name in names[starts].tolist()], dtype=np.int32)
        encoded[video] = np.repeat(run_ids, ends - starts)
    return encoded
