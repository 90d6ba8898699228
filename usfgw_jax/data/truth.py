"""True frame labels, for scoring. Training and alignment never import this."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from usfgw_jax.data.boris import is_boris, read_boris
from usfgw_jax.data.elan import read_elan
from usfgw_jax.data.labels import label_files, read_labels
from usfgw_jax.data.layouts import survey
from usfgw_jax.data.names import video_name
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.segment_table import read_segment_table
from usfgw_jax.data.segments import find_runs
from usfgw_jax.data.settings import Orientation, Settings, read_settings
from usfgw_jax.data.spans import Span, label_frames
from usfgw_jax.data.splits import Part, read_part
from usfgw_jax.data.tables import TABLE_SUFFIXES, find_table
from usfgw_jax.data.vocabulary import build_vocabulary, choose_background, read_mapping
from usfgw_jax.errors import InputError


class NoTruthError(InputError):
    """The dataset has no truth at all, which only scoring minds."""


class Truth(dict[str, np.ndarray]):
    """By video name, an array with each frame's action name."""

    def __init__(
        self, labels: Mapping[str, np.ndarray], background: str, fps: float | None
    ) -> None:
        super().__init__(sorted(labels.items()))
        self.background = background
        self.fps = fps


def read_truth(
    path: Path | str,
    *,
    source: Path | None = None,
    split: int = 1,
    part: Part = "all",
    lengths: Mapping[str, int] | None = None,
    fps: float | None = None,
    background: str | None = None,
    orientation: Orientation | None = None,
    tier: str | None = None,
    subject: str | None = None,
) -> Truth:
    """The truth of those videos of a dataset's part that have any.

    Args:
        path: a dataset folder, a folder of frame labels, or one annotation file.
        source: annotations kept elsewhere, to read in place of the dataset's own.
        lengths: frames by video, such as those of the predictions. Annotations in seconds do not
            say how long a video is; without this or features, it ends with its last annotation.
        tier, subject: which ELAN tier or BORIS subject, where there are several.
    """
    path = Path(path)
    for given in path, source or path:
        if not given.exists():
            raise InputError(f"{given}: no such file or folder")
    folder = path.parent if path.is_file() or path.name == "groundTruth" else path
    settings = read_settings(folder, fps=fps, background=background, orientation=orientation)
    source = source or path
    if (source / "groundTruth").is_dir():
        source /= "groundTruth"
    annotations = _annotation_files(source)
    if annotations:
        return _from_annotations(folder, annotations, settings, split, part, lengths, tier, subject)
    return _from_frame_labels(folder, source, settings, split, part)


def _annotation_files(source: Path) -> list[Path]:
    """A segment table, else ELAN files, else the tables that BORIS exported."""
    if source.is_file():
        return [source] if source.suffix.lower() in (".eaf", *TABLE_SUFFIXES) else []
    if source.name == "groundTruth":
        return []
    if table := find_table(source, "segments"):
        return [table]
    places = [source, source / "annotations", source / "videos"]
    files = [file for place in places for file in sorted(place.glob("[!.~]*"))]
    elan = [file for file in files if file.suffix.lower() == ".eaf"]
    return elan or [file for file in files if is_boris(file)]


def _from_frame_labels(
    folder: Path, source: Path, settings: Settings, split: int, part: Part
) -> Truth:
    if source.is_file():
        files = {video_name(source.name): source}
    else:
        files = {} if _is_dataset(source) else label_files(source)
    if not files:
        raise NoTruthError(
            f"{source}: no truth here: no groundTruth/, segments.csv, ELAN or BORIS files"
        )
    problems, labels = Problems(), {}
    for name in read_part(folder, split, part, files) or files:
        with problems.noted():
            if name in files:
                labels[name] = read_labels(files[name])
    problems.raise_any()
    names = read_mapping(folder) or sorted(
        {name for video in labels.values() for name in video[find_runs(video)[0]]}
    )
    return Truth(labels, choose_background(names, settings.background), settings.fps)


def _is_dataset(folder: Path) -> bool:
    marks = ("features", "videos", "transcripts", "mapping.txt")
    return any((folder / mark).exists() for mark in marks) or bool(find_table(folder, "actions"))


def _from_annotations(
    folder: Path,
    files: list[Path],
    settings: Settings,
    split: int,
    part: Part,
    given_lengths: Mapping[str, int] | None,
    tier: str | None,
    subject: str | None,
) -> Truth:
    lengths, idle, names = dict(given_lengths or {}), [], set[str]()
    if _is_dataset(folder):
        found = survey(folder, settings, split, "all", require_actions=False)
        lengths |= {name: features.shape[0] for name, features in found.features.items()}
        idle = [
            name for name, entry in found.labels.items() if set(entry.actions) <= {found.background}
        ]
        names = {action for entry in found.labels.values() for action in entry.actions}

    # A video that the sheet lists with no action has no segment to annotate.
    spans: dict[str, list[Span]] = {name: [] for name in idle if name in lengths}
    for file in files:
        for name, own in _read_spans(file, lengths, settings.fps, tier, subject).items():
            if spans.get(name):
                raise InputError(
                    f"{file}: video {name!r} is also annotated in {spans[name][0].place}"
                )
            spans[name] = own

    names |= {span.action for own in spans.values() for span in own}
    _, background = build_vocabulary(read_mapping(folder), names, settings.background)
    problems, labels = Problems(), {}
    for name in read_part(folder, split, part, spans) or spans:
        with problems.noted():
            if spans.get(name) or (name in spans and name in lengths):
                labels[name] = label_frames(
                    name, spans[name], lengths.get(name), settings.fps, background
                )
    problems.raise_any()
    return Truth(labels, background, settings.fps)


def _read_spans(
    file: Path, lengths: Mapping[str, int], fps: float | None, tier: str | None, subject: str | None
) -> dict[str, list[Span]]:
    if file.suffix.lower() == ".eaf":
        return {video_name(file.stem, lengths): read_elan(file, tier)}
    if is_boris(file):
        return read_boris(file, lengths, fps, subject)
    return read_segment_table(file, lengths, fps)
