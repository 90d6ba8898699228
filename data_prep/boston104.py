"""RWTH-BOSTON-104: sentences of American Sign Language, as hand positions and word boundaries."""

from pathlib import Path

import numpy as np

from data_prep.command import run
from data_prep.common import BACKGROUND
from usfgw_jax.data.folder.write import Recording, write_dataset
from usfgw_jax.data.settings import Settings
from usfgw_jax.data.tables.rows import Row, read_table

_POINTS = ("left-x", "left-y", "right-x", "right-y", "nose-x", "nose-y")


def convert(release: Path, /, out: Path) -> None:
    """Rebuild boston104 from github.com/udacity/AIND-Recognizer.

    Args:
        release: Its folder with hands_condensed.csv, train_words.csv and test_words.csv.
        out: The dataset folder to make.
    """
    hands = _by_video(release / "hands_condensed.csv", "frame", *_POINTS)
    recordings = []
    for part in "train", "test":
        sentences = _by_video(release / f"{part}_words.csv", "word", "startframe", "endframe")
        for video, words in sentences.items():
            features = _hand_features(hands[video])
            labels = np.full(len(features), BACKGROUND, dtype=object)
            for word in words:
                labels[int(word["startframe"]) : int(word["endframe"]) + 1] = word["word"]
            recordings.append(Recording(f"asl{video:03}", features, labels, {1: part}))
    signs = {label for recording in recordings for label in recording.labels} - {BACKGROUND}
    write_dataset(out, recordings, [BACKGROUND, *sorted(signs)], Settings())


def _by_video(path: Path, *columns: str) -> dict[int, list[Row]]:
    videos: dict[int, list[Row]] = {}
    for row in read_table(path, {column: [column] for column in ("video", *columns)}):
        videos.setdefault(int(row["video"]), []).append(row)
    return videos


def _hand_features(rows: list[Row]) -> np.ndarray:
    """Both hands as seen from the nose, then their speeds."""
    in_order = sorted(rows, key=lambda row: int(row["frame"]))
    points = np.array([[float(row[point]) for point in _POINTS] for row in in_order])
    positions = points[:, :4] - np.tile(points[:, 4:], 2)
    return np.hstack([positions, np.gradient(positions, axis=0)]).astype(np.float16)


if __name__ == "__main__":
    run(convert)
