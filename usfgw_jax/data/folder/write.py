"""Writing labelled recordings as a dataset folder, in the NN-Viterbi layout."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from usfgw_jax.data.settings import Settings, write_settings
from usfgw_jax.errors import InputError
from usfgw_jax.files import folder_contents, update_folder, write_text


@dataclass(frozen=True)
class Recording:
    name: str
    features: np.ndarray  # frames by channels
    labels: Sequence[str] | np.ndarray  # one a frame
    parts: Mapping[int, str]  # by split number, "train" or "test"


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder whose files move to `folder`, new or empty, only on success."""
    _require_empty(folder)  # before a lock is left in someone else's folder
    is_new = not folder.exists()
    try:
        with update_folder(folder) as update:
            _require_empty(folder)
            yield update.new
    finally:
        if is_new and folder.is_dir() and not folder_contents(folder):
            shutil.rmtree(folder)


def _require_empty(folder: Path) -> None:
    if folder.is_file() or folder_contents(folder):
        raise InputError(f"{folder}: already exists. Choose a new or empty folder.")


def write_dataset(
    folder: Path, recordings: Iterable[Recording], vocabulary: Sequence[str], settings: Settings
) -> None:
    """Write a new dataset, with one recording in memory at a time."""
    with new_folder(folder) as scratch:
        _fill(scratch, recordings, vocabulary, settings)


def _fill(
    folder: Path, recordings: Iterable[Recording], vocabulary: Sequence[str], settings: Settings
) -> None:
    (folder / "features").mkdir()
    lists: dict[str, list[str]] = {}
    for recording in recordings:
        name, labels = recording.name, recording.labels
        features = folder / "features" / f"{name}.npy"
        if Path(name).name != name or features.exists():
            raise InputError(f"video {name!r}: its name holds a folder, or is used twice")
        np.save(features, np.ascontiguousarray(recording.features.T))
        _write_lines(folder / "groundTruth" / f"{name}.txt", labels)
        _write_lines(folder / "transcripts" / f"{name}.txt", (key for key, _ in groupby(labels)))
        for split, part in recording.parts.items():
            lists.setdefault(f"split{split}.{part}", []).append(name)
    if not any((folder / "features").iterdir()):
        raise InputError("found no recordings to write")
    for file, names in lists.items():
        _write_lines(folder / file, names)
    _write_lines(folder / "mapping.txt", (f"{at} {name}" for at, name in enumerate(vocabulary)))
    write_settings(folder, replace(settings, orientation="channels-first"))


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))
