"""The default preset under each kind of weak label."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from experiments.trials import Benchmark, Row, Trial
from usfgw_jax.alignment.config import Config, Given
from usfgw_jax.data.dataset import Dataset

Measure = Callable[[Benchmark, int], Row]


def trained(given: Given = "set", **settings: Any) -> Measure:
    return lambda benchmark, seed: benchmark.run(Trial(Config(seed=seed, **settings), given))


def background_unnamed(benchmark: Benchmark, seed: int) -> Row:
    def strip(dataset: Dataset) -> Dataset:
        videos = [
            replace(video, actions=tuple(sorted({*(video.actions or ())} - {dataset.background})))
            for video in dataset.videos
        ]
        return replace(dataset, videos=tuple(videos))

    stripped = replace(
        benchmark, training=strip(benchmark.training), scored=strip(benchmark.scored)
    )
    return trained()(stripped, seed)


def confidence(benchmark: Benchmark, seed: int) -> Row:
    """How many segments are mostly right, in the more and the less confident half."""
    alignments = benchmark.train(Config(seed=seed)).align_videos(benchmark.scored.videos)
    found = [
        (s.confidence, np.mean(benchmark.truth[name][s.start_frame : s.end_frame] == s.action))
        for name, alignment in alignments.items()
        for s in alignment.segments
    ]
    unsure, sure = np.array_split(np.array(sorted(found))[:, 1] > 0.5, 2)
    return {"sure": 100 * sure.mean(), "unsure": 100 * unsure.mean()}


VARIANTS: dict[str, Measure] = {
    "sets": trained(),
    "sets, nothing known at test time": trained("none"),
    "sets that never name the background": background_unnamed,
    "transcripts": trained("transcript", supervision="transcript"),
    "right segments: more / less confident half": confidence,
}
