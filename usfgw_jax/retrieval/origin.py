"""What made a run's features. Those of another extractor would give meaningless matches."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from usfgw_jax.data.settings import read_settings
from usfgw_jax.errors import InputError
from usfgw_jax.video.extraction import video_features
from usfgw_jax.video.model_name import same_model


class Origin(NamedTuple):
    """Known only for features from `usfgw extract`."""

    extractor: str | None
    fps: float | None

    @classmethod
    def of(cls, folder: Path) -> "Origin":
        settings = read_settings(folder)
        return cls(settings.extractor, settings.fps)

    def require_same(self, folder: Path) -> None:
        other = Origin.of(folder)
        if not (self.extractor and other.extractor):
            return
        if not same_model(self.extractor, other.extractor) or self.fps != other.fps:
            raise InputError(
                f"{folder}: features of {other.extractor} at {other.fps} frames a second, but the "
                f"run's are of {self.extractor} at {self.fps}"
            )

    def extract(self, video: Path) -> np.ndarray:
        if not (self.extractor and self.fps):
            raise InputError(
                f"{video} is a video, but the run's features did not come from `usfgw extract`: "
                "give a feature file that was made as they were"
            )
        return video_features(video, model=self.extractor, fps=self.fps)


UNKNOWN = Origin(None, None)
