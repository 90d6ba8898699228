"""A generated sign language: each word is a fixed pose, held for six frames."""

import numpy as np

from data_prep.captions import write_with_arrays
from usfgw_jax.retrieval.captions import Caption
from usfgw_jax.retrieval.config import RetrievalConfig

WORDS = ["rain", "snow", "wind", "north", "south", "today", "облако", "雨", "雪", "ήλιος"]
HOLD = 6
POSES = np.random.default_rng(0).normal(size=(len(WORDS), 8))
TINY = RetrievalConfig(
    steps=150, batch_size=16, width=16, layers=1, code_size=16, frames_per_clip=HOLD // 2
)


def perform(sentence, seed=0):
    poses = np.repeat(POSES[[WORDS.index(word) for word in sentence.split()]], HOLD, axis=0)
    return (poses + 0.2 * np.random.default_rng(seed).normal(size=poses.shape)).astype(np.float32)


def sentences(count):
    """No two have the same set of words."""
    rng, found = np.random.default_rng(1), {}
    while len(found) < count:
        words = rng.choice(WORDS, rng.integers(2, 5), replace=False)
        found.setdefault(frozenset(words), " ".join(words))
    return list(found.values())


def write_signs(folder, splits=("train",) * 60 + ("validation",) * 10 + ("test",) * 20):
    rows = enumerate(zip(splits, sentences(len(splits)), strict=True))
    captions = [Caption(f"v{number:02}", split, text) for number, (split, text) in rows]
    arrays = {row.name: perform(row.text, seed) for seed, row in enumerate(captions)}
    write_with_arrays(folder, captions, arrays, fps=None)
    return folder
