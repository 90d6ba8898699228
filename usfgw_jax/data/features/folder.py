"""The feature files of a dataset, opened together so that they settle each other's orientation."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from usfgw_jax.data.dataset import Video
from usfgw_jax.data.features.columns import reordered_columns
from usfgw_jax.data.features.files import MatrixFeatures, open_features
from usfgw_jax.data.features.matrices import Matrix, open_matrix
from usfgw_jax.data.features.orientation import infer_orientation, open_question, width_problems
from usfgw_jax.data.features.video_sources import outdated_features
from usfgw_jax.data.names import FEATURE_SUFFIXES, files_by_video, find_file, name_of_file
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import SETTINGS_FILE, Orientation, read_settings
from usfgw_jax.files import reading_folder


def feature_files(folder: Path) -> dict[str, Path]:
    """By video, the files in a dataset's `features/`, or else the arrays in the folder itself."""
    folder = folder / "features" if (folder / "features").is_dir() else folder
    with reading_folder(folder):
        if folder.name == "features":
            return files_by_video(folder, FEATURE_SUFFIXES)
        return files_by_video(folder, (".npy", ".npz"), recursive=False)


def open_feature_file(
    path: Path, width: int, fps: float | None = None, orientation: Orientation | None = None
) -> Video:
    """One file, with the rate and the extractor of the dataset or folder that it lies in."""
    with reading_folder(path.parent):
        settings = read_settings(_settings_folder(path), fps=fps, orientation=orientation)
        features = open_features(path, orientation=settings.orientation, width=width)
        Problems(outdated_features({name_of_file(path): path})).raise_any()
    return Video(name_of_file(path), features, fps=settings.fps, extractor=settings.extractor)


def _settings_folder(file: Path) -> Path:
    folder = Path(os.path.normpath(file.absolute())).parent
    if folder.name != "features" and find_file(folder, SETTINGS_FILE):
        return folder
    datasets = (above.parent for above in (folder, *folder.parents) if above.name == "features")
    return next(datasets, folder)


def open_feature_files(
    files: Mapping[str, Path],
    names: Iterable[str],
    problems: Problems,
    *,
    orientation: Orientation | None = None,
    width: int | None = None,
    frame_counts: Mapping[str, int] | None = None,
) -> dict[str, MatrixFeatures]:
    """The features of those named videos whose files can be opened."""
    matrices = _open_matrices(files, names, problems)
    if not matrices:
        return {}
    problems += outdated_features({name: files[name] for name in matrices})
    shapes = [matrix.shape for matrix in matrices.values()]
    favoured = infer_orientation(shapes, width)
    if orientation and favoured and favoured != orientation:
        place = files[next(iter(matrices))].parent
        problems.append(f"{place}: said to be {orientation}, but their shapes show {favoured}")
        return {}
    orientation = orientation or favoured
    if orientation is None:
        every = matrices | _open_matrices(files, files.keys() - matrices.keys(), Problems())
        counts = frame_counts or {}
        counted = [(every[name].shape, counts[name]) for name in every if name in counts]
        orientation = infer_orientation((matrix.shape for matrix in every.values()), width, counted)
    if orientation is None:
        problems.append(str(open_question(files[next(iter(matrices))], shapes[0])))
        return {}
    features = {}
    for name, matrix in matrices.items():
        with problems.noted():
            features[name] = MatrixFeatures(str(files[name]), matrix, orientation)
    problems += reordered_columns(features.values())
    problems += width_problems({entry.place: entry.shape[1] for entry in features.values()}, width)
    return features


def _open_matrices(
    files: Mapping[str, Path], names: Iterable[str], problems: Problems
) -> dict[str, Matrix]:
    matrices = {}
    for name in names:
        if name in files:
            with problems.noted():
                matrices[name] = open_matrix(files[name])
    return matrices
