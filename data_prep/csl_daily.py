"""CSL-Daily (Zhou et al. 2021): Chinese Sign Language with Chinese sentences."""

from pathlib import Path

from data_prep.captions import write_with_links
from data_prep.command import run
from usfgw_jax.data.tables.rows import read_table
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import Caption, split_name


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
    captions = []
    for row in read_table(release / "split_1.txt", {"name": ["name"], "split": ["split"]}):
        if row["name"] not in sentences:
            raise InputError(f"{row.place}: video {row['name']!r} is not in {video_map}")
        split = split_name(row["split"], row.place)
        captions.append(Caption(row["name"], split, sentences[row["name"]]))
    write_with_links(out, captions, features)


if __name__ == "__main__":
    run(convert)
