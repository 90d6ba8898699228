"""Where the labels are in a file or folder that is given as truth, or as times to train on."""

from pathlib import Path

from usfgw_jax.data.annotations.frame_labels import label_files
from usfgw_jax.data.folder.survey import is_dataset
from usfgw_jax.data.names import video_name
from usfgw_jax.data.unread import unread_files
from usfgw_jax.errors import InputError


class NoTruthError(InputError):
    """The dataset has no truth at all, which only scoring minds."""


def dataset_folder(path: Path) -> Path:
    """The dataset to which a path given as truth belongs."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    return path.parent if path.is_file() or path.name == "groundTruth" else path


def truth_source(path: Path | str) -> Path:
    frame_labels = dataset_folder(Path(path)) / "groundTruth"
    return frame_labels if Path(path).is_dir() and frame_labels.is_dir() else Path(path)


def label_source(source: Path) -> dict[str, Path]:
    """By video, the files of frame labels in a source that holds no other annotations."""
    if source.is_file():
        return {video_name(source.name): source}
    files = label_files(source / "annotations" if is_dataset(source) else source)
    # Bare names are only believed inside groundTruth/: elsewhere they could be any file.
    if source.name != "groundTruth":
        files = {name: file for name, file in files.items() if file.suffix.lower() == ".txt"}
    if not files:
        absent = f"{source}: no truth (groundTruth/, segments.csv, ELAN or BORIS files)"
        raise NoTruthError("\n".join([*unread_files(source), absent]))
    return files
