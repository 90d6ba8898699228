"""Retrieval datasets: `captions.tsv`, `features/` and perhaps `text_features/`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from usfgw_jax.data.arguments import one_a_video
from usfgw_jax.data.features.files import MatrixFeatures, array_features
from usfgw_jax.data.features.folder import feature_files, open_feature_files
from usfgw_jax.data.names import FEATURE_SUFFIXES, files_by_video, video_name
from usfgw_jax.data.problems import Problems, some_of
from usfgw_jax.data.settings import Orientation, read_settings
from usfgw_jax.data.tables.rows import VIDEO_HEADINGS, find_table, read_table
from usfgw_jax.data.text import clean_name
from usfgw_jax.errors import InputError

SPLITS = ("train", "validation", "test")
_SPLIT_SPELLINGS = {"val": "validation", "valid": "validation", "dev": "validation"}
_COLUMNS = {
    "id": ("id", *VIDEO_HEADINGS),
    "split": ("split",),
    "text": ("text", "caption", "sentence"),
}


@dataclass(frozen=True)
class Caption:
    """One row of `captions.tsv`."""

    name: str
    split: str  # one of SPLITS
    text: str  # empty where the video has no caption


@dataclass(frozen=True)
class CaptionedVideo(Caption):
    features: MatrixFeatures
    text_features: MatrixFeatures | None = None  # a row a token, from a pretrained text model


InMemory = Sequence[CaptionedVideo] | tuple[Sequence[ArrayLike], Sequence[str]]


def split_name(spelling: str, place: str) -> str:
    split = _SPLIT_SPELLINGS.get(spelling.lower(), spelling.lower())
    if split not in SPLITS:
        raise InputError(f"{place}: the split is {spelling!r}, not train, validation or test")
    return split


def read_captions(path: Path, known: Collection[str] = ()) -> list[Caption]:
    """The rows of a captions table, sorted by video. `known` names may look like file names."""
    captions: dict[str, Caption] = {}
    for row in read_table(path, _COLUMNS, prose=True):
        name = video_name(row["id"], known)
        if not name:
            raise InputError(f"{row.place}: the id is empty")
        caption = Caption(name, split_name(row["split"], row.place), clean_name(row["text"]))
        if captions.setdefault(name, caption) != caption:
            raise InputError(f"{row.place}: video {name!r} already has another split or text")
    return [captions[name] for name in sorted(captions)]


def open_captions(
    folder: str | Path,
    splits: Collection[str] = SPLITS,
    *,
    orientation: Orientation | None = None,
    width: int | None = None,
) -> list[CaptionedVideo]:
    """The videos of these splits, sorted by name. Features stay on disk.

    `width`, the channels that a trained model expects, settles the orientation.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: no such dataset folder")
    table = find_table(folder, "captions")
    if table is None:
        raise InputError(f"{folder}: no captions.tsv, with the columns id, split and text")
    files = feature_files(folder)
    captions = [caption for caption in read_captions(table, files) if caption.split in splits]
    if not captions:
        raise InputError(f"{table}: no row has the split {' or '.join(splits)}")

    orientation = read_settings(folder, orientation=orientation).orientation
    names = [caption.name for caption in captions]
    features = _open_all(folder / "features", files, names, orientation, width)
    text_features = {}
    if (text_folder := folder / "text_features").is_dir():
        text_files = files_by_video(text_folder, FEATURE_SUFFIXES)
        captioned = [caption.name for caption in captions if caption.text]
        text_features = _open_all(text_folder, text_files, captioned, "frames-first", None)
    return [
        CaptionedVideo(row.name, row.split, row.text, features[name], text_features.get(name))
        for name, row in zip(names, captions, strict=True)
    ]


def captioned_videos(
    features: Sequence[ArrayLike],
    texts: Sequence[str],
    *,
    split: str = "train",
    text_features: Sequence[ArrayLike] | None = None,
) -> list[CaptionedVideo]:
    """Videos and their sentences in memory. Join such lists to make a dataset of several parts.

    Args:
        features: Each video's [frames, channels].
        texts: Each video's sentence.
        split: The part that they belong to: "train", "validation" or "test".
        text_features: Each sentence's [tokens, channels] from a pretrained text model. In
            training they replace the tokenizer.

    Returns:
        The videos, in order.

    Example:
        >>> [video.name for video in uf.captioned_videos([np.ones((9, 2))], ["rain"], split="test")]
        ['test_0']
    """
    features, texts = one_a_video(features, "features"), one_a_video(texts, "texts")
    text_features = None if text_features is None else one_a_video(text_features, "text_features")
    for others in (texts, features if text_features is None else text_features):
        if len(others) != len(features):
            raise InputError(f"there are {len(features)} videos, but {len(others)} texts")
    split = split_name(split, "captioned_videos")
    videos = []
    for index, (frames, text) in enumerate(zip(features, texts, strict=True)):
        name = f"{split}_{index}"
        if not isinstance(text, str):
            raise InputError(f"{name}: its text must be one string, not {text!r}")
        tokens = None if text_features is None else array_features(text_features[index], name)
        videos.append(
            CaptionedVideo(name, split, clean_name(text), array_features(frames, name), tokens)
        )
    return videos


def in_memory(dataset: InMemory) -> Sequence[CaptionedVideo]:
    """The videos of a list from `captioned_videos`, or of a pair `(features, texts)`."""
    if isinstance(dataset, list | tuple):
        if all(isinstance(video, CaptionedVideo) for video in dataset):
            return dataset
        if len(dataset) == 2:
            return captioned_videos(*dataset)
    raise InputError(
        "give a dataset's folder, a pair of lists (features, texts), or videos from "
        "`captioned_videos`"
    )


def _open_all(
    folder: Path,
    files: dict[str, Path],
    names: list[str],
    orientation: Orientation | None,
    width: int | None,
) -> dict[str, MatrixFeatures]:
    problems = Problems()
    if absent := [name for name in names if name not in files]:
        problems.append(f"{folder}: no file for {some_of(absent)}, named in the captions")
    opened = open_feature_files(files, names, problems, orientation=orientation, width=width)
    problems.raise_any()
    return opened
