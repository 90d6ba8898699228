"""Which videos are for training and which for testing."""

import re
from collections.abc import Container
from itertools import product
from pathlib import Path
from typing import Literal, get_args

from usfgw_jax.data.names import VideoNames
from usfgw_jax.data.text import read_lines
from usfgw_jax.errors import InputError

Part = Literal["train", "test", "all"]

_LIST_NAMES = (
    re.compile(r"split(?P<split>\d+)\.(?P<part>train|test)(\.txt)?"),  # NN-Viterbi
    re.compile(r"(?P<part>train|test)\.split(?P<split>\d+)\.bundle"),  # MS-TCN
    re.compile(r"(?P<part>train|test)(?P<split>)\.txt"),
)


def split_files(folder: Path) -> dict[tuple[int, str], Path]:
    """The dataset's lists of videos, by split number and part."""
    in_splits = sorted(folder.glob("splits/[!.]*"))
    paths = [*sorted(folder.iterdir()), *in_splits]
    files: dict[tuple[int, str], Path] = {}
    for pattern, path in product(_LIST_NAMES, paths):
        if match := pattern.fullmatch(path.name.lower()):
            files.setdefault((int(match["split"] or 1), match["part"]), path)
    # Taking such a dataset for one part would train on its test videos.
    if in_splits and not files:
        raise InputError(f"{in_splits[0]}: name the lists split1.train and split1.test")
    return files


def read_part(folder: Path, split: int, part: Part, known: Container[str]) -> list[str] | None:
    """The sorted names of a part's videos, or None where the dataset is all one part."""
    if part not in get_args(Part):
        raise InputError(f"part must be train, test or all, not {part!r}")
    files = split_files(folder)
    if not files and split == 1:
        return None
    wanted = [path for key, path in files.items() if key[0] == split and part in (key[1], "all")]
    if not wanted:
        present = ", ".join(path.name for path in files.values()) or "no split files"
        raise InputError(f"{folder}: no list of {part} videos for split {split}; it has {present}")
    lines = [line for path in wanted for _, line in read_lines(path) if line.lower() != "#bundle"]
    if not lines:
        raise InputError(f"{wanted[0]}: lists no videos")
    name_of = VideoNames(known)
    return sorted({name_of(line, wanted[0]) for line in lines})
