"""The default preset with one ingredient taken out or replaced."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.special import softmax

from experiments.accuracy.scores import Measure, trained
from experiments.trials import Benchmark, Row, Trial
from usfgw_jax.alignment import clustering, descriptors, neighbours, task
from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.pipeline.steps import Sampling
from usfgw_jax.alignment.pipeline.train import train
from usfgw_jax.alignment.warm_start import Start
from usfgw_jax.data.truth import read_truth
from usfgw_jax.runtime.solve_many import solve_many

Patch = Callable[[Benchmark], AbstractContextManager[Any]]


def aligned(**settings: Any) -> Measure:
    """The default run, aligning under other settings."""
    return lambda benchmark, seed: benchmark.run(Trial(Config(seed=seed), aligning=settings))


def patched(name: str, change: Patch) -> Measure:
    """For what is not a setting, because no user would want it otherwise."""

    def measure(benchmark: Benchmark, seed: int) -> Row:
        def run() -> Row:
            with change(benchmark):
                aligner = train(benchmark.training, Config(seed=seed))
            alignments = aligner.align_videos(benchmark.scored.videos)
            return benchmark.score({video: each.labels for video, each in alignments.items()})

        return benchmark.remember([name, asdict(Config(seed=seed))], run)

    return measure


def without_structure(config: Config) -> dict[str, Any]:
    """`beta = 0`. The other weights keep their ratio to the scores, whose own is `1 - beta`."""
    scale = 1 / (1 - config.beta)
    return {
        "beta": 0.0,
        "epsilon": scale * config.epsilon,
        "tau": (math.inf, scale * config.tau[1]),
    }


def own_video_included(_: Benchmark) -> AbstractContextManager[Any]:
    return patch.object(clustering.Tally, "held_out", lambda tally, *totals: totals[:2])


def true_targets(benchmark: Benchmark) -> AbstractContextManager[Any]:
    """Full supervision: the frame labels in place of the warm start's plans."""
    truth, dataset = read_truth(benchmark.folder, part="train"), benchmark.training

    def start(self: task.AlignmentTask, _: Any) -> Start:
        shares = {}
        for index, video in enumerate(dataset.videos):
            actions = np.array(dataset.vocabulary)[self.labels.videos[index].actions]
            labels = truth[video.name][_middles(self.samplings[index])]
            shares[index] = (labels[:, None] == actions).astype(np.float32)
        return Start.of(self.labels, shares)

    return patch.object(task.AlignmentTask, "warm_start", start)


def _middles(sampling: Sampling) -> np.ndarray:
    return (sampling.edges[:-1] + sampling.edges[1:]) // 2


def asot(benchmark: Benchmark, seed: int) -> Row:
    """ASOT's objective (Xu and Gould, CVPR 2024) at its test settings, on our model's beliefs.

    It charges for different actions within a band, which under an exact frame marginal is the
    same as rewarding equal ones.
    """
    alpha, radius, relaxation, entropy = 0.6, 0.04, 0.01, 0.04
    aligner, videos = benchmark.train(Config(seed=seed)), benchmark.scored.videos
    readings, problems = aligner.read(videos), []
    for reading in readings:
        steps, actions = reading.evidence.scores.shape
        lag = np.abs(np.arange(steps)[:, None] - np.arange(steps))
        band = ((lag > 0) & (lag <= steps * radius)) / radius
        problems.append((softmax(reading.evidence.scores, axis=1), band / 2, np.eye(actions)))
    solutions = solve_many(problems, beta=alpha, tau=(math.inf, relaxation), epsilon=entropy)
    labels = {}
    for video, reading, solution in zip(videos, readings, solutions, strict=True):
        names = np.array(aligner.vocabulary)[reading.label.actions]
        chosen = names[np.argmax(solution.log_plan, axis=1)]
        labels[video.name] = np.repeat(chosen, np.diff(reading.sampling.edges))
    return benchmark.score(labels)


VARIANTS: dict[str, Measure] = {
    "the default": trained(),
    "plain argmax in place of the plan": aligned(inference="nearest"),
    "ASOT's objective in place of the plan": asot,
    "`beta = 0` in alignment": aligned(**without_structure(Config())),
    "`beta = 0` in the warm start": patched(
        "beta = 0",
        lambda _: patch.object(
            clustering, "_TRANSPORT", Config(**without_structure(clustering._TRANSPORT))
        ),
    ),
    "full supervision": patched("full supervision", true_targets),
    "no reconstruction": trained(reconstruction_weight=0.0),
    "one warm start": trained(warm_starts=1),
    "one round of the warm start": trained(warm_start_rounds=1),
    "a video scored by prototypes that include it": patched("not held out", own_video_included),
    "no Fourier features": patched("no waves", lambda _: patch.object(descriptors, "_WAVES", 0)),
    "no votes of neighbours": patched(
        "no votes", lambda _: patch.object(neighbours, "_MOST_STEPS", 0)
    ),
    "no bonus for the background": patched(
        "no bonus", lambda _: patch.object(clustering, "_BACKGROUND_BONUS", 0.0)
    ),
    "no position prior": trained(position_weight=0.0),
    "no jitter or dropout": trained(jitter=0.0, dropout=0.0),
}
