"""Time and memory of searching a large collection, made by repeating a dataset's videos.

    uv run python -m experiments.retrieval.search RUN DATASET

The first call makes and encodes the collection. Call it again to see a program that finds the codes
on disk. It measures speed only: a repeated collection says nothing about accuracy.
"""

import resource
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from data_prep.captions import write_with_arrays
from data_prep.command import run
from usfgw_jax.retrieval.captions import Caption, open_captions
from usfgw_jax.retrieval.retriever import load_retriever
from usfgw_jax.retrieval.search import SearchIndex

QUERIES = 10


def main(
    trained: Path, dataset: Path, /, videos: int = 30_000, out: Path = Path("results/retrieval")
) -> None:
    """Time queries in both directions.

    Args:
        trained: A folder from `usfgw retrieval train`.
        dataset: The dataset to repeat.
        videos: The size of the collection.
        out: Where the collection goes.
    """
    collection = out / f"{dataset.resolve().name}-{videos}-videos"
    if not collection.exists():
        _repeat(dataset, videos, collection)

    began = time.perf_counter()
    index = SearchIndex(load_retriever(trained), collection)
    print(f"opening the run and {videos} videos: {time.perf_counter() - began:.1f} s")
    asked = index.videos[:: max(1, videos // QUERIES)]
    _time("sentence", [partial(index.find_videos, video.text) for video in asked])
    _time("video", [partial(index.find_sentences, video.features.read()) for video in asked])
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10:.0f} MiB")


def _repeat(dataset: Path, count: int, out: Path) -> None:
    """Each copy gets a number in its caption, so that all sentences differ."""
    originals = [(video.text, video.features.read()) for video in open_captions(dataset)]
    captions, arrays = [], {}
    for number, (text, frames) in enumerate(islice(cycle(originals), count)):
        captions.append(Caption(f"copy{number}", "test", f"{text} {number}"))
        arrays[f"copy{number}"] = frames
    write_with_arrays(out, captions, arrays, fps=None)


def _time(kind: str, queries: list[Callable[[], object]]) -> None:
    seconds = []
    for query in queries:
        began = time.perf_counter()
        query()
        seconds.append(time.perf_counter() - began)
    first, *rest = seconds
    print(f"by {kind}: first {first:.2f} s, median {np.median(rest):.2f} s, most {max(rest):.2f} s")


if __name__ == "__main__":
    run(main)
