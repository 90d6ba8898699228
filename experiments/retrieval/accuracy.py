"""Recalls and CPU time of the retrieval model, or of variants that each change one ingredient.

    uv run python -m experiments.retrieval.accuracy DATASET
    uv run python -m experiments.retrieval.accuracy DATASET --part validation --variants paper

Settings are chosen with `--part validation`, which never reads the test part.
"""

import time
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from data_prep.command import run
from experiments.trials import write_csv
from usfgw_jax.retrieval.captions import open_captions
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.metrics import format_metrics
from usfgw_jax.retrieval.parts import hold_out, number_sentences
from usfgw_jax.retrieval.training import train_retrieval

VARIANTS = {
    "default": RetrievalConfig(),
    "paper": RetrievalConfig.paper(),
    "paper-without-transport": RetrievalConfig.paper(transport="none"),
    "pooled": RetrievalConfig(score="pooled", word_loss=0),
    "token-transport": RetrievalConfig(transport="tokens", logit_scale=25, transport_scale=25),
    "no-word-loss": RetrievalConfig(word_loss=0),
    "no-frame-convolution": RetrievalConfig(frame_window=0),
    "no-shrinkage": RetrievalConfig(rare_word_count=0),
    "no-hubness-correction": RetrievalConfig(bank_size=0),
}


def main(
    datasets: list[Path],
    /,
    part: Literal["test", "validation"] = "test",
    variants: tuple[str, ...] = ("default",),
    seeds: tuple[int, ...] = (0, 1, 2),
    steps: int | None = None,
    out: Path = Path("results/retrieval"),
) -> None:
    """Train and score each variant on each dataset.

    Args:
        datasets: Retrieval datasets.
        part: Score the test part, or a tenth of the training sentences that training leaves out.
        variants: Names from VARIANTS in this file.
        seeds: A run for each.
        steps: A shorter schedule than the default one.
        out: Where the runs and a table for each dataset go.
    """
    configs = {variant: VARIANTS[variant] for variant in variants}
    for dataset in datasets:
        name, rows = f"{dataset.resolve().name}-{part}", []
        for variant, config in configs.items():
            trials = []
            for seed in seeds:
                folder = out / f"{name}-{variant}-{seed}"
                trials.append(trial(dataset, part, replace(config, seed=seed, steps=steps), folder))
                percent = {k: 100 * v if "r@" in k else v for k, v in trials[-1].items()}
                rows.append({"variant": variant, "seed": seed, **percent})
                write_csv(out / f"{name}.csv", rows)
            means = {key: float(np.mean([each[key] for each in trials])) for key in trials[0]}
            print(f"{name}, {variant}, seeds {seeds}: {means['cpu_seconds']:.0f} CPU seconds a run")
            print(format_metrics(means), flush=True)


def trial(dataset: Path, part: str, config: RetrievalConfig, out: Path) -> dict[str, float]:
    videos = open_captions(dataset, ["train"] if part == "validation" else ["train", "validation"])
    if part == "validation":
        training, held = hold_out(videos, len(set(number_sentences(videos))) // 10, seed=0)
        videos = training + held
    began = time.process_time()
    retriever = train_retrieval(videos, config, out=out, overwrite=True)
    seconds = time.process_time() - began
    return {
        "cpu_seconds": seconds,
        **retriever.evaluate(dataset if part == "test" else videos, part),
    }


if __name__ == "__main__":
    run(main)
