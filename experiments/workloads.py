"""Generated datasets for timing. They say nothing of accuracy."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from data_prep.captions import write_with_arrays
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.truth import read_truth
from usfgw_jax.files import folder_contents
from usfgw_jax.retrieval.captions import Caption

BREAKFAST_VIDEOS, _BREAKFAST_TESTED = 1712, 252


def breakfast_sized(labels: Path | None, folder: Path, width: int = 64, every: int = 1) -> Path:
    """Generated features for every so many of Breakfast's `labels`, or of generated ones like them.

    An action is a point, blurred by an offset for each video and by noise that drifts. The noise
    has unit variance, and loses its correlation as fast as Breakfast's real features do.
    """
    if folder_contents(folder):
        return folder.resolve()
    truth: Mapping[str, np.ndarray] = read_truth(labels) if labels else _generated_labels()
    tested = read_truth(labels, part="test") if labels else sorted(truth)[:_BREAKFAST_TESTED]
    vocabulary = sorted({str(action) for frames in truth.values() for action in np.unique(frames)})
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(len(vocabulary), width)) * 4 / width**0.5

    def recordings() -> Iterator[Recording]:
        for name in sorted(truth)[::every]:
            frames = truth[name]
            noise = lfilter([0.34], [1, -0.94], rng.normal(size=(width, len(frames)))).T
            signal = centres[np.searchsorted(vocabulary, frames)] + rng.normal(0, 0.5, width)
            part = "test" if name in tested else "train"
            yield Recording(name, (signal + 2 * noise).astype(np.float32), frames, {1: part})

    write_dataset(folder, recordings(), vocabulary, Settings(fps=15, background="SIL"))
    return folder.resolve()


def _generated_labels() -> dict[str, np.ndarray]:
    """Each video is some of 47 actions in turn, between two stretches of background."""
    rng = np.random.default_rng(0)
    names = np.array([f"action{number}" for number in range(47)], object)
    labels = {}
    for video in range(BREAKFAST_VIDEOS):
        frames = int(np.clip(rng.lognormal(7.3, 0.85), 150, 9750))
        actions = np.array(["SIL", *rng.choice(names, rng.integers(2, 9), False), "SIL"], object)
        shares = rng.dirichlet([1, *[4] * (len(actions) - 2), 1])
        labels[f"video{video:04}"] = np.repeat(actions, 1 + rng.multinomial(frames, shares))
    return labels


def median_file(dataset: Path) -> Sequence[object]:
    """The arguments of `usfgw align` for the test video of median length."""
    videos = sorted(open_dataset(dataset, part="test").videos, key=lambda v: v.features.shape)
    video = videos[len(videos) // 2]
    return dataset / "features" / f"{video.name}.npy", "--actions", ",".join(video.actions or ())


def captioned(folder: Path, videos: int) -> Path:
    """Each word is a pose, held for some frames. Eight in ten videos are for training."""
    rng = np.random.default_rng(0)
    poses = rng.normal(size=(40, 64))
    captions, arrays = [], {}
    for video in range(videos):
        name, words = f"video{video}", rng.choice(len(poses), rng.integers(3, 9), replace=False)
        part = {0: "test", 1: "validation"}.get(video % 10, "train")
        captions.append(Caption(name, part, " ".join(f"word{word}" for word in words)))
        held = np.repeat(poses[words], rng.integers(4, 10, len(words)), axis=0)
        arrays[name] = (held + rng.normal(size=held.shape)).astype(np.float32)
    write_with_arrays(folder, captions, arrays, fps=None)
    return folder.resolve()
