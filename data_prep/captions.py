"""What the converters of retrieval corpora share."""

import csv
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from data_prep.common import require_files
from usfgw_jax.data.captions import Caption, read_captions
from usfgw_jax.data.names import FEATURE_SUFFIXES
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.settings import Settings, write_settings
from usfgw_jax.data.writing import new_folder
from usfgw_jax.errors import InputError

logger = logging.getLogger(__name__)


def write_with_arrays(
    out: Path, captions: Iterable[Caption], arrays: Mapping[str, np.ndarray], fps: float | None
) -> None:
    """A dataset from frames-by-channels arrays."""
    with new_folder(out) as folder:
        (folder / "features").mkdir()
        for name, array in arrays.items():
            np.save(folder / "features" / f"{Path(name).name}.npy", array)
        write_settings(folder, Settings(fps=fps, orientation="frames-first"))
        _write_table(folder / "captions.tsv", captions)


def write_with_links(out: Path, captions: list[Caption], features: Path | None) -> None:
    """A dataset that links to the user's feature files, or only its captions if there are none."""
    with new_folder(out) as folder:
        (folder / "features").mkdir()
        if features is not None:
            files = require_files(features, *FEATURE_SUFFIXES)
            absent = [caption.name for caption in captions if caption.name not in files]
            if len(absent) == len(captions):
                raise InputError(f"{features}: no file is named after a video: {some_of(absent)}")
            if absent:
                logger.warning("Left out, with no file in %s: %s", features, some_of(absent))
            captions = [caption for caption in captions if caption.name in files]
            for path in {files[caption.name] for caption in captions}:
                (folder / "features" / path.name).symlink_to(path.resolve())
        _write_table(folder / "captions.tsv", captions)


def tables_by_split(folder: Path, pattern: str, splits: Mapping[str, str]) -> dict[str, Path]:
    """The annotation files that are present. `splits` maps our names to the release's."""
    paths = {split: folder / pattern.format(theirs) for split, theirs in splits.items()}
    if present := {split: path for split, path in paths.items() if path.is_file()}:
        return present
    raise InputError(f"{folder}: has none of {some_of(path.name for path in paths.values())}")


def _write_table(path: Path, captions: Iterable[Caption]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(["id", "split", "text"])
        writer.writerows([row.name, row.split, " ".join(row.text.split())] for row in captions)
    read_captions(path)  # refuses a video that is in two splits
