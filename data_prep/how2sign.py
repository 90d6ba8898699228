"""How2Sign (Duarte et al. 2021): American Sign Language with English sentences."""

from pathlib import Path

from data_prep.captions import read_split_tables, write_with_links
from data_prep.command import run

_FILES = {
    "train": "how2sign_realigned_train.csv",
    "validation": "how2sign_realigned_val.csv",
    "test": "how2sign_realigned_test.csv",
}


def convert(release: Path, /, out: Path, features: Path | None = None) -> None:
    """Make a retrieval dataset from How2Sign's re-aligned annotations.

    Args:
        release: The folder with how2sign_realigned_train.csv, _val.csv and _test.csv.
        out: The dataset folder to make.
        features: A folder with a file for each sentence's clip, named by SENTENCE_NAME.
    """
    captions = read_split_tables(release, _FILES, "SENTENCE_NAME", "SENTENCE")
    write_with_links(out, captions, features)


if __name__ == "__main__":
    run(convert)
