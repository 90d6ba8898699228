"""An alignment dataset as a retrieval one: each video's actions, in order, are its caption."""

from pathlib import Path

from data_prep.captions import write_with_arrays
from data_prep.command import run
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import Caption


def convert(dataset: Path, /, out: Path, split: int = 1) -> None:
    """Caption videos with their transcripts, without the background.

    Args:
        dataset: An alignment dataset with transcripts and split files, such as boston104.
        out: The dataset folder to make.
        split: Which of its train/test splits to use.
    """
    captions, arrays = [], {}
    for part in "train", "test":
        source = open_dataset(dataset, split=split, part=part)
        for video in source.videos:
            if video.name in arrays:
                raise InputError(f"{dataset}: video {video.name!r} is in both train and test")
            if video.transcript is None:
                raise InputError(f"{dataset}: video {video.name!r} has no transcript")
            words = [action for action in video.transcript if action != source.background]
            captions.append(Caption(video.name, part, " ".join(words)))
            arrays[video.name] = video.features.read()
    write_with_arrays(out, captions, arrays, source.fps)


if __name__ == "__main__":
    run(convert)
