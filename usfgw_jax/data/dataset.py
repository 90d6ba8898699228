"""What training and alignment see of a dataset: features and weak labels, never frame labels."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

DEFAULT_BACKGROUND = "background"


class Features(Protocol):
    """A frames-by-channels matrix that may still be on disk."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def read(self, frames: slice | np.ndarray = ...) -> np.ndarray:
        """These frames (all by default) as finite float32, or an error that names the place."""
        ...


@dataclass(frozen=True)
class Video:
    name: str
    features: Features
    actions: tuple[str, ...] | None = None  # sorted, each once; None where nothing is known
    transcript: tuple[str, ...] | None = None  # in order, repeats included


@dataclass(frozen=True)
class Dataset:
    videos: tuple[Video, ...]
    vocabulary: tuple[str, ...]  # always holds `background`, whether or not any set does
    background: str = DEFAULT_BACKGROUND
    fps: float | None = None
    extractor: str | None = None  # the model that made the features, where it is recorded
