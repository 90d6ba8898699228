"""True frame labels, for scoring. Training and alignment never import this."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from usfgw_jax.data.annotations.files import annotation_files, read_annotations
from usfgw_jax.data.annotations.frame_labels import read_labels
from usfgw_jax.data.annotations.spans import UNLABELLED, durations, label_frames, refuse_strangers
from usfgw_jax.data.features.folder import rate_of
from usfgw_jax.data.folder.labelled import NoTruthError as NoTruthError
from usfgw_jax.data.folder.labelled import dataset_folder as dataset_folder
from usfgw_jax.data.folder.labelled import label_source, truth_source
from usfgw_jax.data.folder.splits import Part, read_part
from usfgw_jax.data.folder.survey import Survey, survey
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import Orientation, read_settings
from usfgw_jax.data.tables.rows import find_table
from usfgw_jax.data.vocabulary import (
    choose_background,
    read_mapping,
    refuse_case_twins,
    require_known,
)

_RECORDINGS = "features", "videos"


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
    source: Path | str | None = None,
    split: int = 1,
    part: Part = "all",
    lengths: Mapping[str, int] | None = None,
    fps: float | None = None,
    background: str | None = None,
    orientation: Orientation | None = None,
    tier: str | None = None,
    subject: str | None = None,
    problems: Problems | None = None,
) -> Truth:
    """Read the true frame labels of those videos of a dataset's part that have any.

    Args:
        path: A dataset's folder, a folder of frame labels, or one annotation file.
        source: Annotations kept elsewhere, to read in place of the dataset's own.
        split: Which pair of split files to use.
        part: `"train"`, `"test"` or `"all"`.
        lengths: Frames by video, such as those of the predictions. Annotations in seconds do not
            say how long a video is; without this or features, it ends with its last annotation.
        fps: Feature frames a second, which annotations in seconds need.
        background: The name of frames with no action, if not `SIL` or `background`.
        orientation: How the feature files are stored, where they leave it open.
        tier: The ELAN tier or BORIS category, where there are several.
        subject: The BORIS subject, where there are several.
        problems: A list in which to note the faults of single videos, instead of raising.

    Returns:
        A dictionary from each video's name to a `[frames]` array of action names. It also has
        the attributes `background` and `fps`.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("coded.csv").write_text("video,action,start_s,end_s\\nday1,cut,1,3\\n")
        >>> uf.read_truth("coded.csv", fps=1)["day1"].tolist()
        ['background', 'cut', 'cut']
    """
    folder, source = dataset_folder(Path(path)), truth_source(source or path)
    settings = read_settings(
        folder, fps=fps, background=background, orientation=orientation, tier=tier, subject=subject
    )
    mapping, annotations, found = read_mapping(folder), annotation_files(source), None
    if (annotations or not mapping) and any((folder / name).is_dir() for name in _RECORDINGS):
        found = survey(folder, split, "all", settings, require_actions=False)

    readers: dict[str, Callable[[], np.ndarray]]
    if annotations:
        features = found.open_features(settings) if found else {}
        settings = replace(settings, fps=settings.fps or rate_of(features.values()))
        lengths = {**(lengths or {}), **{name: each.shape[0] for name, each in features.items()}}
        spans = read_annotations(
            annotations, lengths, partial(durations, lengths, settings.fps), settings
        )
        if found and annotations == [find_table(folder, "segments")]:
            refuse_strangers(spans, {*found.names, *found.present})
        for name, entry in found.labels.items() if found else ():
            # A video in which nothing happens has no segment to annotate.
            if found and {*entry.actions} <= {found.background}:
                spans.setdefault(name, [])
        readers = {
            name: partial(label_frames, name, own, lengths.get(name), settings.fps, UNLABELLED)
            for name, own in spans.items()
            if own or name in lengths
        }
    else:
        readers = {name: partial(read_labels, file) for name, file in label_source(source).items()}

    faults, labels = Problems() if problems is None else problems, {}
    listed = read_part(folder, split, part, readers)
    for name in readers if listed is None or part == "all" else filter(readers.get, listed):
        with faults.noted():
            labels[name] = readers[name]()
    background = _share_names(labels, mapping, found, settings.background, source, faults)
    if problems is None:
        faults.raise_any()
    return Truth(labels, background, settings.fps)


def _share_names(
    labels: Mapping[str, np.ndarray],
    mapping: Mapping[str, str],
    found: Survey | None,
    given_background: str | None,
    source: Path,
    problems: Problems,
) -> str:
    """Make the truth call things what the dataset does, and return the background's name.

    A sheet that never names the background has it called `background`, even if the truth, which
    training must not look at, says `SIL`.
    """
    used = {name: set(frames.tolist()) for name, frames in labels.items()}
    in_truth = sorted(set().union(*used.values()) - {UNLABELLED})
    sets = found.labels.values() if found else ()
    vocabulary = mapping or sorted({name for entry in sets for name in entry.actions})
    background = choose_background(vocabulary or in_truth, given_background)
    background = mapping.get(background, background)
    idle = {UNLABELLED, choose_background(in_truth, None)} - {*(vocabulary or in_truth)}
    renamed = {**mapping, **dict.fromkeys(idle, background)}

    for name, frames in labels.items():
        for old in used[name]:
            if renamed.get(old, old) != old:
                frames[frames == old] = renamed[old]
        if mapping:
            with problems.noted():
                actions = sorted(used[name] - idle - {background})
                require_known(actions, mapping, f"{source}, video {name!r}")
    if not mapping:
        with problems.noted():
            refuse_case_twins(sorted({*vocabulary, *in_truth} - idle))
    return background
