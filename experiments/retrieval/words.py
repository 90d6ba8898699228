"""Whether `search` puts words on their true frames.

    uv run python -m experiments.retrieval.words DATASET

Retrieval never sees frame labels, so the training videos are scored and the test part is not read.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_prep import transcript_captions
from data_prep.command import run
from experiments.retrieval.accuracy import VARIANTS
from usfgw_jax.data.truth import read_truth
from usfgw_jax.retrieval.captions import CaptionedVideo, open_captions
from usfgw_jax.retrieval.retriever import Retriever
from usfgw_jax.retrieval.search import SearchIndex
from usfgw_jax.retrieval.tokenizer import normalise
from usfgw_jax.retrieval.training import train_retrieval


def main(
    dataset: Path, /, variants: tuple[str, ...] = ("default",), seeds: tuple[int, ...] = (0, 1)
) -> None:
    """Train on a dataset's transcripts as captions, and compare the words' frames with its truth.

    Args:
        dataset: An alignment dataset whose actions are words, such as boston104.
        variants: Names from VARIANTS in accuracy.py.
        seeds: A run for each.
    """
    truth = read_truth(dataset, part="train")
    with tempfile.TemporaryDirectory() as scratch:
        transcript_captions.convert(dataset, out=Path(scratch))
        videos = open_captions(scratch, ["train"])
        for seed in seeds:
            for variant in variants:
                retriever = train_retrieval(videos, replace(VARIANTS[variant], seed=seed))
                words = [
                    word for video in videos for word in judge(retriever, video, truth[video.name])
                ]
                hit, iou, chance = 100 * np.mean(words, axis=0)
                print(
                    f"{variant}, seed {seed}: {hit:.1f}% of {len(words)} words are centred on a "
                    f"true frame (chance: {chance:.1f}%); IoU {iou:.1f}%",
                    flush=True,
                )


def judge(
    retriever: Retriever, video: CaptionedVideo, labels: np.ndarray
) -> Iterator[tuple[float, float, float]]:
    """For each word: whether its middle frame is true, its IoU, and the share of true frames."""
    [match] = SearchIndex(retriever, [video]).find_videos(video.text)
    for span in match.words:
        true = np.array([span.word in normalise(label).split() for label in labels])
        both = true[span.start : span.end].sum()
        either = true.sum() + span.end - span.start - both
        yield float(true[(span.start + span.end) // 2]), both / either, true.mean()


if __name__ == "__main__":
    run(main)
