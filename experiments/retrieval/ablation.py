"""What each part of the retrieval model adds, on sentences held out from the training part.

uv run python -m experiments.retrieval.ablation DATASET
"""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from data_prep.command import run
from experiments.retrieval.accuracy import in_percent
from experiments.trials import write_csv
from usfgw_jax.retrieval.captions import open_captions
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.parts import hold_out, number_sentences
from usfgw_jax.retrieval.training import train_retrieval

VARIANTS = {
    "pooled cosine": RetrievalConfig(score="pooled", word_loss=0, transport="none"),
    "token-wise scores": RetrievalConfig(word_loss=0, transport="none"),
    "token transport": RetrievalConfig(word_loss=0),
    "word loss": RetrievalConfig(transport="none"),
    "word loss, Gaussians": RetrievalConfig(gaussian=True, transport="none"),
    "word loss, Gaussians, sample transport": RetrievalConfig(gaussian=True, transport="samples"),
    "word loss, Gaussians, token transport": RetrievalConfig(gaussian=True),
    "word loss, token transport (the default)": RetrievalConfig(),
}


def main(
    dataset: Path,
    /,
    variants: tuple[str, ...] = tuple(VARIANTS),
    seeds: tuple[int, ...] = (0,),
    steps: int | None = None,
    out: Path = Path("results/retrieval"),
) -> None:
    """Train each variant. The test part is never read.

    Args:
        dataset: A retrieval dataset. A tenth of its training sentences are scored.
        variants: Which to train.
        seeds: A run for each.
        steps: A shorter schedule than the default one.
        out: Where the table goes.
    """
    videos = open_captions(dataset, ["train"])
    training, validation = hold_out(videos, len(set(number_sentences(videos))) // 10, seed=0)
    rows = []
    for seed in seeds:
        for variant in variants:
            began = time.process_time()
            config = replace(VARIANTS[variant], seed=seed, steps=steps)
            retriever = train_retrieval(training + validation, config)
            seconds = time.process_time() - began
            metrics = in_percent(retriever.evaluate(validation))
            recall = np.mean([value for key, value in metrics.items() if "r@" in key])
            labels = {"variant": variant, "seed": seed, "cpu_seconds": seconds}
            rows.append({**labels, **metrics, "mean_recall": recall})
            write_csv(out / f"{dataset.resolve().name}-ablation.csv", rows)
            print(f"{variant}, seed {seed}: mean recall {recall:.1f}", flush=True)


if __name__ == "__main__":
    run(main)
