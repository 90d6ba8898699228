"""What boston104 loses when a tracker misses a tenth of its hand positions, in bursts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro

import usfgw_jax as uf
from usfgw_jax.data.features.files import array_features

SHARE, BURST_FRAMES = 0.1, 8


def main(boston104: Path, /, seed: int = 0) -> None:
    """Train and test twice, on whole features and on gappy ones.

    Args:
        boston104: The dataset's folder.
        seed: For the gaps and for training.
    """
    random, truth = np.random.default_rng(seed), uf.read_truth(boston104, part="test")
    whole = uf.open_dataset(boston104, part="train"), uf.open_dataset(boston104, part="test")
    gappy = tuple(_with_gaps(part, random) for part in whole)
    for name, (training, test) in ("whole", whole), ("a tenth missing", gappy):
        aligner = uf.train(training, uf.Config(seed=seed))
        labels = {v.name: aligner.align(v.features.read(), v.actions).labels for v in test.videos}
        scores = uf.score(labels, truth, truth.background)
        print(f"{name}: MoF {100 * scores.mof:.1f}, IoU {100 * scores.iou:.1f}")


def _with_gaps(dataset: uf.Dataset, random: np.random.Generator) -> uf.Dataset:
    """The channels are each hand's x and y, then their speeds, which a gap also takes away."""
    positions = [video.features.read()[:, :4] for video in dataset.videos]
    hands = np.concatenate(positions).reshape(-1, 2, 2)
    while np.isnan(hands).mean() < SHARE:
        start = random.integers(len(hands))
        hands[start : start + BURST_FRAMES, random.integers(2)] = np.nan
    ends = np.cumsum([len(each) for each in positions])
    videos = []
    for video, own in zip(dataset.videos, np.split(hands.reshape(-1, 4), ends[:-1]), strict=True):
        speeds = np.where(np.isnan(own), np.nan, np.gradient(own, axis=0))
        videos.append(replace(video, features=array_features(np.hstack([own, speeds]), video.name)))
    return replace(dataset, videos=tuple(videos))


if __name__ == "__main__":
    tyro.cli(main)
