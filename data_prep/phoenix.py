"""PHOENIX-2014T (Camgoz et al. 2018): German Sign Language weather forecasts."""

from pathlib import Path

from data_prep.captions import tables_by_split, write_with_links
from data_prep.command import run
from usfgw_jax.data.captions import Caption
from usfgw_jax.data.tables import read_table

_SPLITS = {"train": "train", "validation": "dev", "test": "test"}
_COLUMNS = {"name": ["name"], "text": ["translation"]}


def convert(release: Path, /, out: Path, features: Path | None = None) -> None:
    """Make a retrieval dataset from PHOENIX-2014T's German translations.

    Args:
        release: The folder with PHOENIX-2014-T.train.corpus.csv, .dev. and .test.
        out: The dataset folder to make.
        features: A folder with a file for each video, named as in the corpus.
    """
    captions = [
        Caption(row["name"], split, row["text"])
        for split, path in tables_by_split(release, "PHOENIX-2014-T.{}.corpus.csv", _SPLITS).items()
        for row in read_table(path, _COLUMNS, prose=True)
    ]
    write_with_links(out, captions, features)


if __name__ == "__main__":
    run(convert)
