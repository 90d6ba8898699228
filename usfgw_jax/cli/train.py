"""`usfgw train`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from usfgw_jax.alignment.config import Config, Supervision
from usfgw_jax.cli.options import ClusterFlags, DatasetFlags, unset
from usfgw_jax.errors import InputError


def train(
    dataset: Path,
    /,
    out: Path,
    options: DatasetFlags,
    cluster: ClusterFlags,
    preset: Literal["default", "paper"] = "default",
    supervision: Supervision = "set",
    seed: int = 0,
    stride: Annotated[int | None, unset()] = None,
    steps: Annotated[int | None, unset()] = None,
    resume: bool = False,
    overwrite: bool = False,
) -> None:
    """Learn to label frames from each video's actions. Frame labels are never used.

    Args:
        dataset: A folder of features or videos, with the actions in each.
        out: The folder to keep the run in.
        preset: The most accurate recipe, or the method as published.
        supervision: Learn from unordered sets, or from transcripts in order.
        seed: One seed gives one result.
        stride: Frames to a step of the model. By default it follows from the data.
        steps: Optimiser steps. By default they grow with the data.
        resume: Continue the run in --out.
        overwrite: Replace the run in --out.
    """
    if steps is not None and steps < 1:
        raise InputError(f"--steps must be at least 1, not {steps}")
    changes: dict[str, Any] = {} if steps is None else {"min_steps": steps, "epochs": 0}
    config = Config.preset(preset, seed=seed, supervision=supervision, stride=stride, **changes)
    cluster.join()

    from usfgw_jax.alignment import training
    from usfgw_jax.alignment.sources import open_for_training
    from usfgw_jax.runtime.hosts import is_first_host

    videos = open_for_training(dataset, **asdict(options))
    training.train(videos, config, out=out, resume=resume, overwrite=overwrite)
    if is_first_host():
        print(f"Trained on {len(videos.videos)} videos. The run is in {out}")
