"""The same recordings at other speeds and lengths, and with no idling."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from experiments.accuracy.scores import Measure, trained
from experiments.trials import Benchmark, Row
from usfgw_jax.alignment.config import Config
from usfgw_jax.data.dataset import Dataset
from usfgw_jax.data.truth import read_truth

Clip = tuple[np.ndarray, np.ndarray]  # features and frame labels
Change = Callable[[list[Clip], str], list[Clip]]


def slowed(clips: list[Clip], _: str, factor: int = 8) -> list[Clip]:
    def stretch(features: np.ndarray) -> np.ndarray:
        times = (np.arange(factor * len(features)) + 0.5) / factor - 0.5
        return np.transpose([np.interp(times, np.arange(len(x)), x) for x in features.T])

    return [(stretch(features), np.repeat(labels, factor)) for features, labels in clips]


def hurried(clips: list[Clip], _: str, factor: int = 3) -> list[Clip]:
    return [(features[::factor], labels[::factor]) for features, labels in clips]


def repeated(clips: list[Clip], _: str, times: int = 6) -> list[Clip]:
    return [(np.tile(features, (times, 1)), np.tile(labels, times)) for features, labels in clips]


def never_idle(clips: list[Clip], background: str) -> list[Clip]:
    return [(x[labels != background], labels[labels != background]) for x, labels in clips]


def altered(benchmark: Benchmark, change: Change) -> Benchmark:
    """Frame labels are altered with their frames, and training gets only their sets."""
    background = benchmark.training.background

    def alter(dataset: Dataset) -> tuple[Dataset, dict[str, np.ndarray]]:
        clips = [(video.features.read(), labelled[video.name]) for video in dataset.videos]
        features, labels = zip(*change(clips, background), strict=True)
        names = [video.name for video in dataset.videos]
        videos = Dataset.from_arrays(features, list(map(set, labels)), names=names).videos
        return replace(dataset, videos=videos, fps=None), dict(zip(names, labels, strict=True))

    labelled = read_truth(benchmark.folder)
    scored, truth = alter(benchmark.scored)
    return replace(benchmark, training=alter(benchmark.training)[0], scored=scored, truth=truth)


def under(change: Change) -> Measure:
    return lambda benchmark, seed: trained()(altered(benchmark, change), seed)


def false_background(benchmark: Benchmark, seed: int) -> Row:
    busy = altered(benchmark, never_idle)
    alignments = busy.train(Config(seed=seed)).align_videos(busy.scored.videos)
    labels = np.concatenate([alignment.labels for alignment in alignments.values()])
    return {"share": 100 * np.mean(labels == busy.scored.background)}


VARIANTS: dict[str, Measure] = {
    "as recorded": trained(),
    "8 times the frame rate, interpolated": under(slowed),
    "a third of the frame rate": under(hurried),
    "each clip 6 times over": under(repeated),
    "idle frames cut out": under(never_idle),
    "percent of those labelled background": false_background,
}
