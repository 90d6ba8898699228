"""CSL-Daily (Zhou et al. 2021): Chinese Sign Language with Chinese sentences."""

import logging
from pathlib import Path

from data_prep.captions import write_with_links
from data_prep.command import run
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.tables.rows import read_table
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import Caption, split_name

logger = logging.getLogger(__name__)

_MOST_UNANNOTATED = 1


def convert(release: Path, /, out: Path, features: Path | None = None) -> None:
    """Make a retrieval dataset from CSL-Daily's sentences.

    Args:
        release: The folder with split_1.txt and video_map.txt.
        out: The dataset folder to make.
        features: A folder with a file for each video, named as in the corpus.
    """
    video_map = release / "video_map.txt"
    sentences = {
        row["name"]: "".join(row["characters"].split())
        for row in read_table(video_map, {"name": ["name"], "characters": ["char"]}, prose=True)
    }
    rows = read_table(release / "split_1.txt", {"name": ["name"], "split": ["split"]})
    captions = [
        Caption(row["name"], split_name(row["split"], row.place), sentences[row["name"]])
        for row in rows
        if row["name"] in sentences
    ]
    # The release's split file lists S000005_P0004_T00, which its annotations lack.
    if absent := [row["name"] for row in rows if row["name"] not in sentences]:
        if len(absent) > _MOST_UNANNOTATED:
            raise InputError(f"{video_map}: it lacks {some_of(absent)}, which split_1.txt lists")
        logger.warning("Left out, with no sentence in %s: %s", video_map, some_of(absent))
    write_with_links(out, captions, features)


if __name__ == "__main__":
    run(convert)
