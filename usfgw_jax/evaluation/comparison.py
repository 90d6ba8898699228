"""Predictions beside their truth: what the scores, the tables and the report are made from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from usfgw_jax.evaluation.labels import BACKGROUND_ID, LabelIds, LabelsByVideo
from usfgw_jax.evaluation.metrics import Scores, Tally, pool, tally_video, tally_videos


@dataclass(frozen=True)
class Comparison:
    """Predicted frame labels beside the true ones.

    Attributes:
        predictions: By video, a label for each frame, or an `Alignment`.
        truth: The same for those of the videos that have any, at the same lengths.
        background: The label of frames with no action.
        fps: The predictions' frames a second.
        title: What the report is called.
        part: "test", "train" or "all"; None where the dataset is not split.
        unpredicted: Videos of the part that have no prediction.
        confidences: By video, a value for each frame.
        media: By video, a file to play.
        vocabulary: Every action that the run or the dataset knows.
        validation: The run's `Aligner.validation`, where the predictions record it.
        trained: Those of the videos that the run learnt from.
        timed: Those of them whose times it was given too.
        left_out: Videos listed for testing that are not here, since the run learnt from them.

    Example:
        >>> uf.Comparison({"clip": ["-", "cut"]}, {"clip": ["cut", "cut"]}, "-").scores.mof
        0.5
    """

    predictions: LabelsByVideo
    truth: LabelsByVideo
    background: str
    fps: float | None = None
    title: str = "Predictions"
    part: str | None = None
    unpredicted: Sequence[str] = ()
    confidences: Mapping[str, np.ndarray] = field(default_factory=dict)
    media: Mapping[str, Path] = field(default_factory=dict)
    vocabulary: Sequence[str] = ()
    validation: Mapping[str, Any] | None = None
    trained: Collection[str] = ()
    timed: Collection[str] = ()
    left_out: Sequence[str] = ()

    @cached_property
    def ids(self) -> LabelIds:
        return LabelIds.of(self.predictions, self.truth, self.background)

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        return tally_videos(self.ids)

    @cached_property
    def scores(self) -> Scores:
        """Of the videos that have truth, as `score` gives them."""
        return pool(self.tallies.values())

    @cached_property
    def baseline(self) -> Scores:
        """The scores of predicting the background everywhere."""
        return pool(
            [tally_video(np.full_like(ids, BACKGROUND_ID), ids) for ids in self.ids.true.values()]
        )
