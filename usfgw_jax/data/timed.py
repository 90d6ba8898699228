"""The times that a user gives for training. What they leave out stays unknown."""

from collections.abc import Container, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from usfgw_jax.data.annotations.files import annotation_files, read_annotations
from usfgw_jax.data.annotations.frame_labels import read_labels
from usfgw_jax.data.annotations.spans import (
    UNLABELLED,
    Span,
    durations,
    label_frames,
    refuse_strangers,
)
from usfgw_jax.data.dataset import Dataset
from usfgw_jax.data.folder.labelled import dataset_folder, label_source, truth_source
from usfgw_jax.data.lengths import common_length
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.segments import Segment, find_runs
from usfgw_jax.data.settings import read_settings
from usfgw_jax.data.vocabulary import choose_background, read_mapping, require_known
from usfgw_jax.errors import InputError


class Timed(dict[str, tuple[Segment, ...]]):
    """By video, its annotated segments in order. They do not overlap."""

    stamps: bool = False  # whether each is one frame of a segment whose extent is not known


def read_timed(
    path: Path | str, dataset: Dataset, *, tier: str | None = None, subject: str | None = None
) -> Timed:
    """What any form of truth, or a table of timestamps, says about the videos of `dataset`."""
    source, folder = truth_source(path), dataset_folder(Path(path))
    lengths = {video.name: video.features.shape[0] for video in dataset.videos}
    known, timed = lengths.keys() | dataset.other_videos, Timed()
    if files := annotation_files(source):
        settings = replace(read_settings(folder, tier=tier, subject=subject), fps=dataset.fps)
        spans = read_annotations(files, known, partial(durations, lengths, dataset.fps), settings)
        refuse_strangers(spans, known)
        timed.stamps = any(span.is_stamp for own in spans.values() for span in own)
        for name in sorted(spans.keys() & lengths.keys()):
            timed[name] = _of_spans(name, spans[name], lengths[name], dataset.fps)
    else:
        timed.update(_of_frame_labels(source, lengths, known))

    mapping = read_mapping(folder)
    for name, segments in [*timed.items()]:
        actions = {segment.action for segment in segments}
        names = {action: mapping.get(action, action) for action in sorted(actions)}
        if (idle := choose_background(actions, None)) not in dataset.vocabulary:
            names[idle] = dataset.background
        require_known(names.values(), dataset.vocabulary, f"{path}, video {name!r}")
        timed[name] = tuple(replace(each, action=names[each.action]) for each in segments)
        if not segments:
            del timed[name]
    if not timed:
        raise InputError(f"{path}: it has times for none of the videos to train on")
    return timed


def _of_spans(video: str, spans: list[Span], frames: int, fps: float | None) -> tuple[Segment, ...]:
    if not any(span.is_stamp for span in spans):
        return _segments(label_frames(video, spans, frames, fps, UNLABELLED))
    stamps = {span.frames(fps)[0]: span for span in spans}
    if max(stamps) > frames:
        raise InputError(f"{stamps[max(stamps)].place}: past the {frames:,} frames of {video!r}")
    actions = {min(frame, frames - 1): span.action for frame, span in sorted(stamps.items())}
    return tuple(Segment(action, frame, frame + 1) for frame, action in actions.items())


def _of_frame_labels(
    source: Path, lengths: Mapping[str, int], known: Container[str]
) -> dict[str, tuple[Segment, ...]]:
    files, segments = label_source(source), {}
    if strangers := [name for name in files if name not in known]:
        raise InputError(f"{source}: video {some_of(strangers)} is not in the dataset")
    for name in sorted(files.keys() & lengths.keys()):
        labels = read_labels(files[name])
        frames = common_length(name, features=lengths[name], labels=len(labels))
        segments[name] = _segments(labels[:frames])
    return segments


def _segments(labels: np.ndarray) -> tuple[Segment, ...]:
    starts, ends = find_runs(labels)
    runs = map(Segment, labels[starts], starts.tolist(), ends.tolist())
    return tuple(run for run in runs if run.action != UNLABELLED)
