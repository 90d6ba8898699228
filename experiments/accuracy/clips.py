"""Recordings in memory with their frame labels, and what training may be told of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

import usfgw_jax as uf
from usfgw_jax.data.segments import Segment, find_runs
from usfgw_jax.data.timed import Timed


class Clip(NamedTuple):
    name: str
    features: np.ndarray
    labels: np.ndarray

    @property
    def segments(self) -> tuple[Segment, ...]:
        starts, ends = (edges.tolist() for edges in find_runs(self.labels))
        return tuple(Segment(str(self.labels[a]), a, b) for a, b in zip(starts, ends, strict=True))

    def taken(self, frames: np.ndarray | slice) -> "Clip":
        return Clip(self.name, self.features[frames], self.labels[frames])


Change = Callable[[list[Clip], str], list[Clip]]
"""From clips and the background's name."""


@dataclass(frozen=True, eq=False)
class Corpus:
    name: str
    train: list[Clip]
    test: list[Clip]
    vocabulary: tuple[str, ...]
    background: str

    @classmethod
    def open(cls, folder: Path) -> Self:
        truth = uf.read_truth(folder)
        parts = uf.open_dataset(folder, part="train"), uf.open_dataset(folder, part="test")
        train, test = (
            [Clip(v.name, v.features.read(), np.asarray(truth[v.name])) for v in part.videos]
            for part in parts
        )
        return cls(folder.resolve().name, train, test, parts[0].vocabulary, parts[0].background)

    def changed(self, change: Change) -> Self:
        train, test = (change(clips, self.background) for clips in (self.train, self.test))
        return replace(self, train=train, test=test)

    def dataset(self, clips: list[Clip], name_background: bool = True) -> uf.Dataset:
        """With the sets and transcripts of the frame labels, and no times."""
        transcripts = [
            [s.action for s in clip.segments if name_background or s.action != self.background]
            for clip in clips
        ]
        names, features, _ = zip(*clips, strict=True)
        videos = uf.Dataset.from_arrays(features, transcripts=transcripts, names=names).videos
        return uf.Dataset(videos, self.vocabulary, self.background)


def timed(clips: list[Clip]) -> Timed:
    return Timed({clip.name: clip.segments for clip in clips})


def stamped(clips: list[Clip], random: np.random.Generator) -> Timed:
    """One random frame of each segment."""

    def stamp(segment: Segment) -> Segment:
        frame = int(random.integers(segment.start_frame, segment.end_frame))
        return Segment(segment.action, frame, frame + 1)

    stamps = Timed({clip.name: tuple(map(stamp, clip.segments)) for clip in clips})
    stamps.stamps = True
    return stamps
