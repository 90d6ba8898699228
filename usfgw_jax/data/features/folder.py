"""The feature files of a dataset, opened together so that they settle each other's orientation."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from usfgw_jax.data.dataset import Video
from usfgw_jax.data.features.columns import match_columns
from usfgw_jax.data.features.files import MatrixFeatures, open_features, settings_folder
from usfgw_jax.data.features.matrices import open_matrix
from usfgw_jax.data.features.matrix import Matrix
from usfgw_jax.data.features.orientation import infer_orientation, open_question, width_problems
from usfgw_jax.data.features.video_sources import outdated_features
from usfgw_jax.data.names import FEATURE_SUFFIXES, files_by_video, name_of_file
from usfgw_jax.data.problems import Problems
from usfgw_jax.data.settings import Orientation, read_settings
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
        settings = read_settings(settings_folder(path), fps=fps, orientation=orientation)
        features = open_features(path, orientation=orientation, width=width, fps=fps)
        Problems(outdated_features({name_of_file(path): path})).raise_any()
    fps = settings.fps or features.fps
    return Video(name_of_file(path), features, fps=fps, extractor=settings.extractor)


def open_feature_files(
    files: Mapping[str, Path],
    names: Iterable[str],
    problems: Problems,
    *,
    orientation: Orientation | None = None,
    width: int | None = None,
    fps: float | None = None,
    frame_counts: Mapping[str, int] | None = None,
) -> dict[str, MatrixFeatures]:
    """The features of those named videos whose files can be opened."""
    matrices = _open_matrices(files, names, problems)
    if not matrices:
        return {}
    problems += outdated_features({name: files[name] for name in matrices})
    favoured = infer_orientation(matrices.values(), width)
    if orientation and favoured and favoured != orientation:
        place = files[next(iter(matrices))].parent
        problems.append(f"{place}: said to be {orientation}, but their shapes show {favoured}")
        return {}
    orientation = orientation or favoured
    if orientation is None:
        every = matrices | _open_matrices(files, files.keys() - matrices.keys(), Problems())
        counts = frame_counts or {}
        counted = [(every[name].shape, counts[name]) for name in every if name in counts]
        orientation = infer_orientation(every.values(), width, counted)
    if orientation is None:
        name = next(iter(matrices))
        problems.append(str(open_question(files[name], matrices[name].shape)))
        return {}
    model_file, model = _model_table(files, matrices)
    fps = fps or model.fps
    features = {}
    for name, matrix in matrices.items():
        with problems.noted():
            opened = MatrixFeatures(str(files[name]), matrix, orientation, fps)
            features[name] = match_columns(opened, model.columns, model_file)
    problems += width_problems({entry.place: entry.shape[1] for entry in features.values()}, width)
    return features


def rate_of(features: Iterable[MatrixFeatures]) -> float | None:
    """The frame rate of files that were opened together, if they have a time column."""
    return next((each.fps for each in features if each.fps), None)


def _model_table(files: Mapping[str, Path], matrices: dict[str, Matrix]) -> tuple[Path, Matrix]:
    """The table whose order of columns and rate the others take: the same one for every part."""
    if any(matrix.columns for matrix in matrices.values()) and min(files) not in matrices:
        matrices = _open_matrices(files, [min(files)], Problems()) | matrices
    name = next((name for name, matrix in matrices.items() if matrix.columns), min(matrices))
    return files[name], matrices[name]


def _open_matrices(
    files: Mapping[str, Path], names: Iterable[str], problems: Problems
) -> dict[str, Matrix]:
    matrices = {}
    for name in names:
        if name in files:
            with problems.noted():
                matrices[name] = open_matrix(files[name])
    return matrices
