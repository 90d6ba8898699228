"""Frame labels as small integers, which are quick to compare and count."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from usfgw_jax.data.arguments import require_by_video
from usfgw_jax.errors import InputError


class Labelled(Protocol):
    @property
    def labels(self) -> np.ndarray: ...


Labels = np.ndarray | Sequence[Any]  # one action a frame, by name or by number
LabelsByVideo = Mapping[str, Labels | Labelled]

BACKGROUND_ID = 0


class LabelIds(NamedTuple):
    """Predictions and truth, with each label replaced by its place in `actions`."""

    actions: list[Any]  # the background, then every other action that occurs, in order of name
    predicted: dict[str, np.ndarray]
    true: dict[str, np.ndarray]

    @classmethod
    def of(cls, predictions: LabelsByVideo, truth: LabelsByVideo, background: Any) -> "LabelIds":
        predictions, truth = by_video(predictions, "predictions"), by_video(truth, "truth")
        used = actions_in([*predictions.values(), *truth.values()]) - {background}
        _require_one_kind(used)
        actions = [background, *sorted(used, key=str)]
        return cls(actions, _encode(predictions, actions), _encode(truth, actions))


def by_video(videos: Mapping[str, Any], what: str) -> dict[str, np.ndarray]:
    """A caller's dictionary of frame labels or of `Alignment`s, as arrays."""
    require_by_video(videos, what)
    arrays = {}
    for video, entry in videos.items():
        # As objects, so that NumPy does not turn the numbers among names into text.
        arrays[video] = labels = np.asarray(getattr(entry, "labels", entry), dtype=object)
        if labels.ndim != 1 or not len(labels) or not np.isscalar(labels[0]):
            raise InputError(f"{video}: give its {what} as a list with one label for each frame")
    return arrays


def actions_in(videos: Iterable[Labels]) -> set[Any]:
    return set().union(*videos)


def _require_one_kind(actions: set[Any]) -> None:
    """A number never equals a name, which would only show as a low score."""
    names = [action for action in actions if isinstance(action, str)]
    if others := [action for action in actions if not isinstance(action, str)]:
        if any(action is None or action != action for action in others):
            raise InputError("a frame's label is None or NaN: give it the background's")
        if names:
            raise InputError(
                f"the labels mix names, such as {names[0]!r}, with numbers, such as {others[0]}"
            )


def _encode(videos: Mapping[str, Labels], actions: Sequence[Any]) -> dict[str, np.ndarray]:
    ids = {action: index for index, action in enumerate(actions)}
    return {
        video: np.fromiter(map(ids.__getitem__, labels), np.int32, len(labels))
        for video, labels in videos.items()
    }
