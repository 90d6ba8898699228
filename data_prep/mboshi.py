"""Mboshi (Godard et al. 2018): spoken sentences, their transcripts and French translations."""

import html
from pathlib import Path
from typing import Literal

import numpy as np

from data_prep.captions import write_with_arrays
from data_prep.command import run
from usfgw_jax.data.features.matrices import open_matrix
from usfgw_jax.data.tables.rows import read_table
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import Caption, split_name


def convert(
    release: Path, /, out: Path, text: Literal["translation", "transcript"] = "translation"
) -> None:
    """Make a retrieval dataset in which speech stands for video.

    Args:
        release: The folder with utterances.tsv and frames.npy, which holds all frames end to end.
        out: The dataset folder to make.
        text: Which column gives the captions.
    """
    columns = {name: [name] for name in ("id", "split", "frames", text)}
    rows = read_table(release / "utterances.tsv", columns, prose=True)
    for row in rows:
        if not row["frames"].isdecimal():
            raise InputError(f"{row.place}: {row['frames']!r} is not a number of frames")
    lengths = [int(row["frames"]) for row in rows]
    frames = open_matrix(release / "frames.npy").view()
    if sum(lengths) != len(frames):
        raise InputError(
            f"{release}: utterances.tsv counts {sum(lengths)} frames, frames.npy has {len(frames)}"
        )
    # The translations write an apostrophe as "&apos;".
    captions = [
        Caption(row["id"], split_name(row["split"], row.place), html.unescape(row[text]))
        for row in rows
    ]
    arrays = np.split(frames, np.cumsum(lengths)[:-1])
    names = [caption.name for caption in captions]
    write_with_arrays(out, captions, dict(zip(names, arrays, strict=True)), fps=25)


if __name__ == "__main__":
    run(convert)
