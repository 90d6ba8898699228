"""Predictions beside their truth: what the scores, the tables and the report are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from usfgw_jax.evaluation.labels import BACKGROUND_ID, LabelIds, LabelsByVideo
from usfgw_jax.evaluation.metrics import Scores, Tally, pool, tally_video, tally_videos


@dataclass(frozen=True)
class Comparison:
    predictions: LabelsByVideo
    truth: LabelsByVideo  # of those predicted videos that have any, at the same lengths
    background: str
    fps: float | None = None
    title: str = "Predictions"
    part: str | None = None  # None where the dataset is not split
    unpredicted: Sequence[str] = ()  # videos of the part that the scores leave out
    confidences: Mapping[str, np.ndarray] = field(default_factory=dict)  # a value a frame
    media: Mapping[str, Path] = field(default_factory=dict)  # video files, for playing

    @cached_property
    def ids(self) -> LabelIds:
        return LabelIds.of(self.predictions, self.truth, self.background)

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        return tally_videos(self.ids)

    @cached_property
    def scores(self) -> Scores:
        return pool(self.tallies.values())

    @cached_property
    def baseline(self) -> Scores:
        """The scores of predicting the background everywhere."""
        return pool(
            [tally_video(np.full_like(ids, BACKGROUND_ID), ids) for ids in self.ids.true.values()]
        )
