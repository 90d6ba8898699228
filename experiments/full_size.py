"""Time whole commands on a workload of Breakfast's size: its real labels, with generated features.

The features are generated, so this measures speed and memory, and says nothing of accuracy.

    uv run python -m experiments.full_size BREAKFAST
"""

import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal
from unittest import mock

import numpy as np
from scipy.signal import lfilter

from data_prep.command import run
from experiments.commands import Commands
from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.truth import read_truth

Check = Literal["paper", "default", "memory", "scaling"]

MEMORY_CAP = 2 * 10**9


def main(
    labels: Path,
    /,
    checks: tuple[Check, ...] = ("paper", "default", "memory", "scaling"),
    work: Path = Path("results/full_size"),
) -> None:
    """Time training and alignment at full size.

    Args:
        labels: A folder with Breakfast's groundTruth/ and split files.
        checks: Time either preset; train on more features than fit a memory cap (Linux); or
            time an epoch of some videos and of ten times as many.
        work: Where the generated features are kept between runs. They take 7 GB.
    """
    for check in checks:
        if check == "memory":
            stream_wide_features(generate(labels, work / "wide", width=2048, every=5))
        elif check == "scaling":
            compare_epochs(generate(labels, work / "narrow", width=64))
        else:
            time_commands(generate(labels, work / "narrow", width=64), check)


def generate(labels: Path, folder: Path, width: int, every: int = 1) -> Path:
    """An action is a point, blurred by an offset for each video and by noise that drifts.

    The noise has unit variance, and loses its correlation as fast as Breakfast's real features do.
    """
    if folder.exists():
        return folder
    truth, tested = read_truth(labels), read_truth(labels, part="test")
    vocabulary = sorted({action for frames in truth.values() for action in frames})
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(len(vocabulary), width)) * 4 / width**0.5

    def recordings() -> Iterator[Recording]:
        for name in sorted(truth)[::every]:
            frames = truth[name]
            noise = lfilter([0.34], [1, -0.94], rng.normal(size=(width, len(frames)))).T
            signal = centres[np.searchsorted(vocabulary, frames)] + rng.normal(0, 0.5, width)
            part = "test" if name in tested else "train"
            yield Recording(name, (signal + 2 * noise).astype(np.float32), frames, {1: part})

    write_dataset(folder, recordings(), vocabulary, Settings(fps=15, background=truth.background))
    return folder


def train_and_align(usfgw: Commands, dataset: Path, preset: str) -> None:
    seconds = usfgw.time(f"{preset}: train", "train", dataset, "--out", "run", "--preset", preset)
    seconds += usfgw.time(
        f"{preset}: align the test part", "align", "run", dataset, "--out", "test"
    )
    print(f"{preset + ': both':48}{seconds:6.1f} s")


def time_commands(dataset: Path, preset: str) -> None:
    dataset = dataset.resolve()
    videos = sorted(open_dataset(dataset).videos, key=lambda video: video.features.shape)
    median = videos[len(videos) // 2]
    file, actions = dataset / "features" / f"{median.name}.npy", ",".join(median.actions or ())
    with tempfile.TemporaryDirectory() as scratch:
        usfgw = Commands(Path(scratch))
        train_and_align(usfgw, dataset, preset)
        title = f"{preset}: align all {len(videos)} videos"
        usfgw.time(title, "align", "run", dataset, "--out", "all", "--part", "all")
        for state in "cold", "warm":
            arguments = "align", "run", str(file), "--out", state, "--actions", actions
            usfgw.time(f"{preset}: align one file, {state} cache", *arguments, cache="one file")


def stream_wide_features(dataset: Path) -> None:
    """The cap is on what a process allocates, which leaves out the system's file cache."""
    size = sum(path.stat().st_size for path in (dataset / "features").glob("*.npy"))
    print(f"{size / 1e9:.1f} GB of 2,048-channel features under a cap of {MEMORY_CAP / 1e9:g} GB")
    with tempfile.TemporaryDirectory() as scratch:
        train_and_align(Commands(Path(scratch), MEMORY_CAP), dataset.resolve(), "default")


def compare_epochs(folder: Path) -> None:
    """Every tenth video, and the same ten times over, so that only their number differs."""
    whole = open_dataset(folder, part="train")
    tenth = whole.videos[::10]
    copies = [replace(video, name=f"{video.name}_{i}") for i in range(10) for video in tenth]
    for preset in "paper", "default":
        few, many = time_epoch(whole, tenth, preset, 20), time_epoch(whole, copies, preset, 2)
        print(
            f"{preset}: an epoch of {len(tenth)} videos {few:.2f} s, "
            f"of {len(copies)} videos {many:.2f} s: {many / few:.1f} times"
        )


def time_epoch(whole: Dataset, videos: Sequence[Video], preset: str, epochs: int) -> float:
    """The mean time of the second half of the epochs.

    The first half compiles. And steps cost more late in training, so both sizes time the same ones.

    A small dataset would get a finer stride and fewer padded shapes, and so flatter the comparison.
    It is given those of the `whole`.
    """
    # Imported late: a process that has started JAX must not fork the timed commands.
    from usfgw_jax.alignment.calibration import choose_stride

    from usfgw_jax.alignment.config import Config
    from usfgw_jax.alignment.pipeline.train import prepare
    from usfgw_jax.training.loop import fit

    dataset = replace(whole, videos=tuple(videos))
    config = Config.preset(preset, epochs=epochs, min_steps=0)
    with mock.patch("usfgw_jax.alignment.examples._STEPS_PER_SHAPE", 1):
        task, description = prepare(dataset, replace(config, stride=choose_stride(whole, config)))
    load, times = task.load, []

    def timed_load(*arguments: Any) -> Any:
        times.append(time.perf_counter())
        return load(*arguments)

    with mock.patch.object(task, "load", timed_load):
        fit(task, description)
    return (times[-1] - times[task.steps // 2 - 1]) / (epochs / 2)


if __name__ == "__main__":
    run(main)
