"""What the converters of retrieval corpora share."""

import csv
import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from data_prep.common import require_files
from usfgw_jax.data.folder.write import new_folder
from usfgw_jax.data.names import FEATURE_SUFFIXES
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.settings import Settings, write_settings
from usfgw_jax.data.tables.rows import read_table
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import Caption

logger = logging.getLogger(__name__)


def write_with_arrays(
    out: Path, captions: list[Caption], arrays: Mapping[str, np.ndarray], fps: float | None
) -> None:
    """A dataset from frames-by-channels arrays."""
    _require_sentences(captions)
    with new_folder(out) as folder:
        (folder / "features").mkdir()
        for name, array in arrays.items():
            np.save(folder / "features" / f"{Path(name).name}.npy", array)
        write_settings(folder, Settings(fps=fps, orientation="frames-first"))
        _write_table(folder / "captions.tsv", captions)


def write_with_links(out: Path, captions: list[Caption], features: Path | None) -> None:
    """A dataset that links to the user's feature files, or only its captions if there are none."""
    _require_sentences(captions)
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


def read_split_tables(
    folder: Path, files: Mapping[str, str], name_column: str, text_column: str
) -> list[Caption]:
    """The captions of a release with one file for each split. Not every file need be there."""
    captions = []
    for split, file in files.items():
        if not (folder / file).is_file():
            continue
        columns = {"name": [name_column], "text": [text_column]}
        for row in read_table(folder / file, columns, prose=True):
            if not row["name"]:
                raise InputError(f"{row.place}: {name_column} is empty")
            if row["text"]:
                captions.append(Caption(row["name"], split, row["text"]))
            else:
                logger.warning("%s: left out, as %s is empty", row.place, text_column)
    if not captions:
        raise InputError(f"{folder}: found no sentences in {some_of(files.values())}")
    return captions


def _require_sentences(captions: list[Caption]) -> None:
    if not captions:
        raise InputError("the release's tables list no videos")
    if not any(caption.text.strip() for caption in captions):
        raise InputError("the release's tables list videos, but the text of every one is empty")


def _write_table(path: Path, captions: list[Caption]) -> None:
    counts = Counter(caption.name for caption in set(captions))
    if twice := sorted(name for name, count in counts.items() if count > 1):
        raise InputError(f"listed with two sentences or in two splits: {some_of(twice)}")
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(["id", "split", "text"])
        writer.writerows([row.name, row.split, " ".join(row.text.split())] for row in captions)
