"""How2Sign (Duarte et al. 2021): American Sign Language with English sentences."""

from pathlib import Path

from data_prep.captions import tables_by_split, write_with_links
from data_prep.command import run
from usfgw_jax.data.captions import Caption
from usfgw_jax.data.tables import read_table

_SPLITS = {"train": "train", "validation": "val", "test": "test"}
_COLUMNS = {"name": ["SENTENCE_NAME"], "text": ["SENTENCE"]}


def convert(release: Path, /, out: Path, features: Path | None = None) -> None:
    """Make a retrieval dataset from How2Sign's re-aligned annotations.

    Args:
        release: The folder with how2sign_realigned_train.csv, _val.csv and _test.csv.
        out: The dataset folder to make.
        features: A folder with a file for each sentence's clip, named by SENTENCE_NAME.
    """
    captions = [
        Caption(row["name"], split, row["text"])
        for split, path in tables_by_split(release, "how2sign_realigned_{}.csv", _SPLITS).items()
        for row in read_table(path, _COLUMNS, prose=True)
    ]
    write_with_links(out, captions, features)


if __name__ == "__main__":
    run(convert)
