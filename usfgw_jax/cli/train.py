"""`usfgw train`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from usfgw_jax.alignment.config import Config
from usfgw_jax.cli.options import ClusterFlags, DatasetFlags, unset
from usfgw_jax.cli.settings import given_settings, settings_flags
from usfgw_jax.errors import InputError

if TYPE_CHECKING:
    SettingsFlags = Any
else:
    SettingsFlags = settings_flags(Config)


def train(
    dataset: Path,
    /,
    out: Path,
    options: DatasetFlags,
    settings: SettingsFlags,
    cluster: ClusterFlags,
    preset: Literal["default", "paper"] = "default",
    timed: Annotated[Path | None, unset()] = None,
    tier: Annotated[str | None, unset("NAME")] = None,
    subject: Annotated[str | None, unset("NAME")] = None,
    steps: Annotated[int | None, unset()] = None,
    resume: bool = False,
    overwrite: bool = False,
) -> None:
    """Learn to label frames from each video's actions. Only --timed opens frame labels.

    Args:
        dataset: A folder of features or videos, with the actions in each.
        out: The folder to keep the run in.
        preset: The most accurate recipe, or the method as published.
        timed: Times for some videos: anything that --truth reads, or a timestamp for each segment.
        tier: The ELAN tier or BORIS category that holds the actions.
        subject: The BORIS subject whose behaviour counts.
        steps: Updates of the optimiser. By default they grow with the data.
        resume: Continue the run in --out.
        overwrite: Replace the run in --out.
    """
    changes = given_settings(settings)
    if steps is not None:
        if steps < 1:
            raise InputError(f"--steps must be at least 1, not {steps}")
        if changes.keys() & {"min_steps", "epochs"}:
            raise InputError("--steps replaces --min-steps and --epochs: give one or the other")
        changes |= {"min_steps": steps, "epochs": 0}
    config = Config.preset(preset, **changes)
    cluster.join()

    from usfgw_jax.alignment.pipeline import train as training
    from usfgw_jax.alignment.pipeline.sources import open_for_training
    from usfgw_jax.data.timed import read_timed
    from usfgw_jax.runtime.hosts import is_first_host

    videos = open_for_training(dataset, **asdict(options), tier=tier, subject=subject)
    times = None if timed is None else read_timed(timed, videos, tier=tier, subject=subject)
    training.train(videos, config, out=out, timed=times, resume=resume, overwrite=overwrite)
    if is_first_host():
        with_times = f", {len(times)} of them timed" if times else ""
        print(f"Trained on {len(videos.videos)} videos{with_times}. The run is in {out}")
