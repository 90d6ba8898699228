"""Generated inputs, each made when it is first asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import usfgw_jax as uf
from data_prep import transcript_captions
from experiments.speed import formats
from usfgw_jax.data.folder.write import Recording, new_folder, write_dataset
from usfgw_jax.data.settings import Settings
from usfgw_jax.files import folder_contents
from usfgw_jax.video.extraction import DEFAULT_MODEL

SEED = 2718
RETRIEVAL_STEPS = 5  # for each unit of scale: one epoch


@dataclass(frozen=True)
class Inputs:
    work: Path
    scale: int  # 1 is the small size

    def dataset(self) -> Path:
        return self._generated("dataset", videos=100 * self.scale, actions=20, frames=1000)

    def many_actions(self) -> Path:
        return self._generated("many-actions", videos=400, actions=50 * self.scale, frames=200)

    def run(self, dataset: Path) -> Path:
        return self._made(f"run-{dataset.name}", lambda out: uf.train(dataset, out=out))

    def long_video(self) -> Path:
        """A dataset of one video: all of `dataset`, end to end."""

        def join(folder: Path) -> None:
            videos = uf.open_dataset(self.dataset()).videos
            truth = uf.read_truth(self.dataset())
            labels = np.concatenate([truth[video.name] for video in videos])
            features = np.concatenate([video.features.read() for video in videos])
            recording = Recording("long", features, labels, {})
            write_dataset(folder, [recording], sorted(set(labels)), Settings(fps=truth.fps))

        return self._made("long-video", join)

    def features_as(self, suffix: str) -> Path:
        """A dataset of every tenth video."""

        def write(folder: Path) -> None:
            formats.write_features(self.dataset(), folder / "features" / f"*{suffix}", every=10)
            formats.write_sets(self.dataset(), folder / "actions.csv", every=10)

        return self._made(f"features{suffix}", write)

    def sets_in(self, source: str) -> Path:
        """A dataset of the features and this one source of sets."""

        def write(folder: Path) -> None:
            (folder / "features").symlink_to(self.dataset() / "features")
            if Path(source).suffix:
                formats.write_sets(self.dataset(), folder / source)
            else:
                (folder / source).symlink_to(self.dataset() / source)

        return self._made(f"sets-in-{source}", write)

    def truth_as(self, name: str, write: Callable[[Path, Path], None]) -> Path:
        return self._made(f"truth-{name}", lambda out: write(self.dataset(), out / name)) / name

    def predictions(self, dataset: Path, *, fragmented: bool = False) -> Path:
        return self._made(
            f"{'fragmented' if fragmented else 'predictions'}-{dataset.name}",
            lambda out: formats.write_predictions(dataset, out, fragmented=fragmented),
        )

    def video(self) -> Path:
        from experiments.pan_video import render_pan

        seconds = self.scale
        return self._made("video", lambda out: render_pan(out / "pan.mp4", seconds)) / "pan.mp4"

    def backbone(self) -> Path:
        """A folder, so that the network is not timed."""

        def link(folder: Path) -> None:
            from huggingface_hub import hf_hub_download

            from usfgw_jax.video.checkpoint import FILES

            for file in FILES:
                (folder / file).symlink_to(hf_hub_download(DEFAULT_MODEL, file))

        return self._made("backbone", link)

    def captions(self) -> Path:
        def caption(out: Path) -> None:
            size = {"videos": 200 * self.scale, "actions": 100, "frames": 60, "width": 1024}
            transcript_captions.convert(self._generated("uncaptioned", **size), out=out)

        return self._made("captions", caption)

    def retrieval_steps(self) -> int:
        return RETRIEVAL_STEPS * self.scale

    def retrieval_run(self) -> Path:
        config = uf.RetrievalConfig(steps=RETRIEVAL_STEPS)
        return self._made(
            "run-captions", lambda out: uf.train_retrieval(self.captions(), config, out=out)
        )

    def _generated(self, name: str, width: int = 64, **size: Any) -> Path:
        return self._made(
            name, lambda out: uf.generate_dataset(out, width=width, seed=SEED, **size)
        )

    def _made(self, name: str, make: Callable[[Path], object]) -> Path:
        folder = self.work / f"times-{self.scale}" / name
        if not folder_contents(folder):
            with new_folder(folder) as scratch:
                make(scratch)
        return folder
