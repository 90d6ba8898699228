"""Opening a dataset folder, in any of the layouts of docs/data.md."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.features import MatrixFeatures
from usfgw_jax.data.matrices import Matrix, open_matrix
from usfgw_jax.data.names import FEATURE_SUFFIXES, VIDEO_SUFFIXES, files_by_video
from usfgw_jax.data.orientation import infer_orientation, open_question, width_problems
from usfgw_jax.data.problems import Problems, some_of
from usfgw_jax.data.settings import Orientation, Settings, read_settings
from usfgw_jax.data.splits import Part, read_part
from usfgw_jax.data.vocabulary import build_vocabulary, read_mapping, require_known
from usfgw_jax.data.weak_labels import WeakLabels, find_source, read_weak_labels
from usfgw_jax.errors import InputError


@dataclass(frozen=True)
class Survey:
    """What could be read of a dataset, whatever is wrong with the rest."""

    names: list[str]
    features: dict[str, MatrixFeatures]
    labels: dict[str, WeakLabels]
    unextracted: list[str]  # in videos/, with no features yet
    vocabulary: tuple[str, ...]
    background: str
    problems: Problems


def open_dataset(
    path: Path | str,
    *,
    split: int = 1,
    part: Part = "all",
    fps: float | None = None,
    background: str | None = None,
    orientation: Orientation | None = None,
    width: int | None = None,
    require_actions: bool = True,
) -> Dataset:
    """One part of the dataset in a folder, sorted by video name. Features stay on disk.

    Args:
        split: which pair of split files to use. A dataset with none is all one part.
        fps, background, orientation: these override `dataset.toml`.
        width: the channels that a trained model expects, which settles the orientation.
        require_actions: whether a video without an action set is an error.
    """
    folder = Path(path)
    settings = read_settings(folder, fps=fps, background=background, orientation=orientation)
    found = survey(folder, settings, split, part, width=width, require_actions=require_actions)
    if found.unextracted:
        found.problems.append(
            f"{folder / 'videos'}: no features yet for {some_of(found.unextracted)}. "
            "`usfgw extract` makes them."
        )
    found.problems.raise_any()
    videos = tuple(
        Video(name, found.features[name], labels.actions, labels.transcript)
        if (labels := found.labels.get(name))
        else Video(name, found.features[name])
        for name in found.names
    )
    return Dataset(videos, found.vocabulary, found.background, settings.fps, settings.extractor)


def survey(
    folder: Path,
    settings: Settings,
    split: int,
    part: Part,
    *,
    width: int | None = None,
    require_actions: bool = True,
) -> Survey:
    """Read a dataset's lists, sets and feature headers, noting problems as they come."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such dataset folder")
    problems = Problems()
    files = feature_files(folder)
    known = files.keys() | files_by_video(folder / "videos", VIDEO_SUFFIXES)
    listed = read_part(folder, split, part, known)

    mapping, source, labels = None, None, {}
    with problems.noted():
        mapping = read_mapping(folder)
    with problems.noted():
        # Without a mapping the vocabulary comes from the sets of every part, so that parts agree.
        wanted = set(listed or known) if mapping and (listed or known) else None
        if source := find_source(folder):
            labels = read_weak_labels(source, known, wanted, mapping or (), problems)
    # A sheet's row that matches no file is a slip; a spare file in a label folder is not.
    from_sheet = labels if source and source.is_file() else {}
    names = listed or sorted(known.union(from_sheet)) or sorted(labels)
    if not names:
        problems.raise_any()
        raise InputError(f"{folder}: not a dataset; it has no files in features/ or videos/")
    if require_actions and not problems:
        problems += _missing_sets(folder, source, [name for name in names if name not in labels])

    vocabulary, background = _vocabulary(mapping, labels, names, settings.background, problems)
    if absent := [name for name in names if name not in known]:
        where = f" ({labels[absent[0]].place})" if absent[0] in from_sheet else ""
        problems.append(f"{folder / 'features'}: no file for video {some_of(absent)}{where}")
    features = _open_features(files, names, labels, settings.orientation, width, problems)
    unextracted = [name for name in names if name in known and name not in files]
    return Survey(names, features, labels, unextracted, vocabulary, background, problems)


def feature_files(folder: Path) -> dict[str, Path]:
    """The files in `features/`, or the arrays in the folder itself where it holds only those."""
    if (folder / "features").is_dir():
        return files_by_video(folder / "features", FEATURE_SUFFIXES)
    arrays = files_by_video(folder, (".npy", ".npz"))
    return {name: path for name, path in arrays.items() if path.parent == folder}


def _missing_sets(folder: Path, source: Path | None, names: list[str]) -> list[str]:
    if source is None:
        return [f"{folder}: no action sets. Add actions.csv, with the columns video and actions."]
    advice = "" if source.is_dir() else ". Give each a row, with an empty cell if it has no action."
    return [f"{source}: no action set for video {some_of(names)}{advice}"] if names else []


def _vocabulary(
    mapping: tuple[str, ...] | None,
    labels: Mapping[str, WeakLabels],
    names: Collection[str],
    given_background: str | None,
    problems: Problems,
) -> tuple[tuple[str, ...], str]:
    used = {name: entry.actions + (entry.transcript or ()) for name, entry in labels.items()}
    every = {action for actions in used.values() for action in actions}
    vocabulary, background = tuple(sorted(every)), ""
    with problems.noted():
        vocabulary, background = build_vocabulary(mapping, every, given_background)
    allowed = set(vocabulary)
    for name in names:
        if not allowed.issuperset(used.get(name, ())):
            with problems.noted():
                require_known(used[name], allowed, labels[name].place)
    return vocabulary, background


def _open_features(
    files: Mapping[str, Path],
    names: Collection[str],
    labels: Mapping[str, WeakLabels],
    orientation: Orientation | None,
    width: int | None,
    problems: Problems,
) -> dict[str, MatrixFeatures]:
    matrices = _open_matrices(files, names, problems)
    if not matrices:
        return {}
    shapes = [matrix.shape for matrix in matrices.values()]
    orientation = orientation or infer_orientation(shapes, width)
    if orientation is None:
        # Other parts may settle it, and so may frame labels where the sets come from them anyway.
        others = _open_matrices(files, files.keys() - matrices.keys(), Problems())
        frame_counts = [
            (matrices[name].shape, entry.frames)
            for name, entry in labels.items()
            if entry.frames and name in matrices
        ]
        every_shape = shapes + [matrix.shape for matrix in others.values()]
        orientation = infer_orientation(every_shape, width, frame_counts)
    if orientation is None:
        problems.append(str(open_question(files[next(iter(matrices))], shapes[0])))
        return {}
    features = {}
    for name, matrix in matrices.items():
        with problems.noted():
            features[name] = MatrixFeatures(str(files[name]), matrix, orientation)
    problems += width_problems({entry.place: entry.shape[1] for entry in features.values()}, width)
    return features


def _open_matrices(
    files: Mapping[str, Path], names: Collection[str], problems: Problems
) -> dict[str, Matrix]:
    matrices = {}
    for name in names:
        if name in files:
            with problems.noted():
                matrices[name] = open_matrix(files[name])
    return matrices
