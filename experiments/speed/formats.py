"""A dataset's features, sets and truth, saved again in each format that users bring."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.segments import Segment, find_runs
from usfgw_jax.data.truth import Truth, read_truth
from usfgw_jax.evaluation.predictions import exports
from usfgw_jax.files import write_text

Rows = Iterable[Sequence[object]]

_SCRAMBLED_SHARE = 0.3


def write_features(dataset: Path, path: Path, every: int) -> None:
    """`path` is like `features/*.csv`."""
    path.parent.mkdir()
    for video in open_dataset(dataset).videos[::every]:
        file, values = path.with_stem(video.name), video.features.read()
        if path.suffix == ".npz":
            np.savez_compressed(file, values)
        elif path.suffix == ".csv":
            header = ",".join(f"channel {number}" for number in range(values.shape[1]))
            np.savetxt(file, values, "%.6g", ",", header=header, comments="")
        else:
            np.savetxt(file, values)


def write_sets(dataset: Path, path: Path, every: int = 1) -> None:
    videos = open_dataset(dataset).videos[::every]
    rows = [(video.name, ", ".join(video.actions or ())) for video in videos]
    _write_table(path, [("video", "actions"), *rows])


def write_segment_table(dataset: Path, path: Path) -> None:
    _write_table(path, [("video", "action", "start_s", "end_s"), *_events(read_truth(dataset))])


def write_boris(dataset: Path, path: Path) -> None:
    header = "Observation id", "Behavior", "Start (s)", "Stop (s)", "Behavior type"
    _write_table(path, [header, *((*event, "STATE") for event in _events(read_truth(dataset)))])


def write_elan(dataset: Path, folder: Path) -> None:
    truth = read_truth(dataset)
    for video, labels in truth.items():
        write_text(folder / f"{video}.eaf", exports.elan(_segments(labels), truth.fps or 1))


def write_predictions(dataset: Path, folder: Path, *, fragmented: bool) -> None:
    """The truth a few frames late. If `fragmented`, many single frames get a random action."""
    truth, rng = read_truth(dataset), np.random.default_rng(0)
    vocabulary = np.array(open_dataset(dataset).vocabulary, dtype=object)
    for video, labels in truth.items():
        labels = np.roll(labels, 5)
        scrambled = rng.random(len(labels)) < _SCRAMBLED_SHARE * fragmented
        labels[scrambled] = rng.choice(vocabulary, scrambled.sum())
        write_text(folder / f"{video}.txt", "\n".join(labels) + "\n")


def _segments(labels: np.ndarray) -> list[Segment]:
    starts, ends = find_runs(labels)
    return list(map(Segment, labels[starts], starts.tolist(), ends.tolist()))


def _events(truth: Truth) -> Iterator[tuple[str, str, float, float]]:
    fps = truth.fps or 1
    for video, labels in truth.items():
        for segment in _segments(labels):
            yield video, segment.action, segment.start_frame / fps, segment.end_frame / fps


def _write_table(path: Path, rows: Rows) -> None:
    if path.suffix == ".xlsx":
        from openpyxl import Workbook  # slow, and every timed process imports this module

        workbook = Workbook()
        for row in rows:
            workbook.active.append(row)
        workbook.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
