"""What made a run's features. Those of another extractor would give meaningless results."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from usfgw_jax.data.settings import read_settings
from usfgw_jax.errors import InputError
from usfgw_jax.video.extraction import video_features
from usfgw_jax.video.model_name import same_model


class Origin(NamedTuple):
    extractor: str | None  # known only for features from `usfgw extract`
    fps: float | None

    @classmethod
    def of(cls, folder: Path) -> "Origin":
        settings = read_settings(folder)
        return cls(settings.extractor, settings.fps)

    def require_same(self, other: "Origin", place: Path) -> None:
        """Refuse features that `usfgw extract` made otherwise than the run's."""
        if not other.extractor:
            return
        if self.extractor and not same_model(self.extractor, other.extractor):
            raise InputError(
                f"{place}: features of {other.extractor}, but the run's are of {self.extractor}"
            )
        if self.fps and other.fps and self.fps != other.fps:
            raise InputError(
                f"{place}: {other.fps:g} frames a second, but the run learnt from {self.fps:g}"
            )

    def extract(self, video: Path) -> np.ndarray:
        if not (self.extractor and self.fps):
            raise InputError(
                f"{video} is a video, but the run's features did not come from `usfgw extract`: "
                "give a feature file that was made as they were"
            )
        return video_features(video, model=self.extractor, fps=self.fps)


UNKNOWN = Origin(None, None)
