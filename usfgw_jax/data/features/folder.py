"""The feature files of a dataset, opened together so that they settle each other's orientation."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from usfgw_jax.data.features.columns import reordered_columns
from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.data.features.matrices import Matrix, open_matrix
from usfgw_jax.data.features.orientation import infer_orientation, open_question, width_problems
from usfgw_jax.data.names import FEATURE_SUFFIXES, files_by_video
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import Orientation


def feature_files(folder: Path) -> dict[str, Path]:
    """By video, the files in a dataset's `features/`, or else the arrays in the folder itself."""
    if (folder / "features").is_dir():
        return files_by_video(folder / "features", FEATURE_SUFFIXES)
    if folder.name == "features":
        return files_by_video(folder, FEATURE_SUFFIXES)
    return files_by_video(folder, (".npy", ".npz"), recursive=False)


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
