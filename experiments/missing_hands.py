"""What boston104 loses when a tracker misses a tenth of its hand positions, in bursts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro

import usfgw_jax as uf
from usfgw_jax.data.features.files import array_features

SHARE, BURST_FRAMES = 0.1, 8


def main(boston104: Path, /, seeds: int = 3) -> None:
    """Print the test IoU after training and testing on whole features and on gappy ones.

    Args:
        boston104: The dataset's folder.
        seeds: How many to try, for the gaps and for training.
    """
    truth = uf.read_truth(boston104, part="test")
    whole = uf.open_dataset(boston104, part="train"), uf.open_dataset(boston104, part="test")

    def iou(aligner: uf.Aligner, test: uf.Dataset) -> float:
        labels = {name: each.labels for name, each in aligner.align_videos(test.videos).items()}
        return 100 * uf.score(labels, truth, truth.background).iou

    rows: dict[str, list[float]] = {"no gaps": [], "gaps in test": [], "gaps in both": []}
    for seed in range(seeds):
        random, config = np.random.default_rng(seed), uf.Config(seed=seed)
        training, test = (_with_gaps(part, random) for part in whole)
        aligner = uf.train(whole[0], config)
        rows["no gaps"].append(iou(aligner, whole[1]))
        rows["gaps in test"].append(iou(aligner, test))
        rows["gaps in both"].append(iou(uf.train(training, config), test))
    for name, scores in rows.items():
        print(f"{name}: {np.mean(scores):.1f} ({', '.join(f'{each:.1f}' for each in scores)})")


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
