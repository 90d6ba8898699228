"""PHOENIX-2014T (Camgoz et al. 2018): German Sign Language weather forecasts."""

from pathlib import Path

from data_prep.captions import read_split_tables, write_with_links
from data_prep.command import run

_FILES = {
    "train": "PHOENIX-2014-T.train.corpus.csv",
    "validation": "PHOENIX-2014-T.dev.corpus.csv",
    "test": "PHOENIX-2014-T.test.corpus.csv",
}


def convert(release: Path, /, out: Path, features: Path | None = None) -> None:
    """Make a retrieval dataset from PHOENIX-2014T's German translations.

    Args:
        release: The folder with PHOENIX-2014-T.train.corpus.csv, .dev. and .test.
        out: The dataset folder to make.
        features: A folder with a file for each video, named as in the corpus.
    """
    captions = read_split_tables(release, _FILES, "name", "translation")
    write_with_links(out, captions, features)


if __name__ == "__main__":
    run(convert)
