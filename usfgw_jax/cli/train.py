"""`usfgw train`"""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import tyro

from usfgw_jax.alignment.config import Config, Supervision
from usfgw_jax.cli.options import DatasetFlags
from usfgw_jax.training.hosts import Cluster


def train(
    dataset: Path,
    /,
    out: Path,
    options: DatasetFlags,
    cluster: tyro.conf.OmitArgPrefixes[Cluster],
    preset: Literal["default", "paper"] = "default",
    supervision: Supervision = "set",
    seed: int = 0,
    stride: int | None = None,
    steps: int | None = None,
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
        resume: Continue the run in OUT.
        overwrite: Replace the run in OUT.
    """
    changes: dict[str, Any] = {} if steps is None else {"min_steps": steps, "epochs": 0}
    config = Config.preset(preset, seed=seed, supervision=supervision, stride=stride, **changes)
    cluster.join()

    from usfgw_jax.alignment import training
    from usfgw_jax.alignment.sources import open_for_training
    from usfgw_jax.training.hosts import is_first_host

    videos = open_for_training(dataset, **asdict(options))
    training.train(videos, config, out=out, resume=resume, overwrite=overwrite)
    if is_first_host():
        print(f"Trained on {len(videos.videos)} videos. The run is in {out}")
