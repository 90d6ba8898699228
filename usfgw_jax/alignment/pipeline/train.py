"""`train`: from weakly labelled videos to an aligner."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import flax.linen as nn
import optax
from numpy.typing import ArrayLike

from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.losses import LOSSES, Loss
from usfgw_jax.alignment.pipeline.aligner import KIND, Aligner
from usfgw_jax.alignment.pipeline.calibration import first_stride
from usfgw_jax.alignment.pipeline.labels import Label, Labels, warn_of_ambiguity
from usfgw_jax.alignment.pipeline.sources import open_for_training
from usfgw_jax.alignment.pipeline.task import AlignmentTask
from usfgw_jax.alignment.pipeline.upgrade import as_begun, upgrade
from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.origin import Origin
from usfgw_jax.data.timed import Timed, read_timed
from usfgw_jax.errors import InputError
from usfgw_jax.evaluation.verdict import describe_validation
from usfgw_jax.runtime.hosts import is_first_host
from usfgw_jax.training.loop import fit
from usfgw_jax.training.model import Description
from usfgw_jax.training.run.fingerprint import Example
from usfgw_jax.training.run.folder import REPLACEMENT

logger = logging.getLogger(__name__)

InMemory = tuple[Sequence[ArrayLike], Sequence[Iterable[str]]]

_REPLACED_SETTINGS = {
    "encoder": ("context", "dropout"),
    "optimizer": ("learning_rate", "annealed", "momentum", "weight_decay"),
}


def train(
    dataset: str | PathLike[str] | Dataset | InMemory,
    config: Config | str = "default",
    *,
    out: str | Path | None = None,
    timed: str | PathLike[str] | Timed | None = None,
    loss: Loss | None = None,
    encoder: nn.Module | None = None,
    optimizer: optax.GradientTransformation | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Aligner:
    """Learn to label frames from videos whose actions are known, but not when they happen.

    Args:
        dataset: A folder (its training part is used), a `Dataset`, or a pair of lists: each
            video's `[frames, channels]` features, and each video's action names.
        config: A `Config`, or the name of a preset.
        out: A folder to keep the run in, for `load` and `resume`.
        timed: Times for any number of the videos: anything that `read_truth` reads, or a table of
            `video,action,frame` or `video,action,time_s` with a row for each segment. What it
            leaves out stays unknown. Without it, training never opens frame labels.
        loss: Your own `loss(video, config)` in place of `config.loss`: see `EncodedVideo`.
        encoder: A Linen module in place of `config.context`. It is called as
            `module(steps, mask, training)` on `[steps, channels]`, and returns `[steps, width]`.
        optimizer: An optax transformation in place of AdamW.
        resume: Continue the run in `out`.
        overwrite: Replace the run in `out`, once the new one is finished.

    Returns:
        The trained aligner. Its `validation` says whether to trust it.

    Example:
        >>> folder = uf.generate_dataset("videos", videos=32, frames=50)
        >>> uf.train(folder, uf.Config(min_steps=150)).stride
        1
    """
    config = config if isinstance(config, Config) else Config.preset(config)
    _check_parts(config, timed, loss, encoder, optimizer)
    dataset = _as_dataset(dataset, config)
    if timed is not None and not isinstance(timed, Timed):
        timed = read_timed(Path(timed), dataset)
    begun = Path(out) if resume and out is not None else None
    task, description = prepare(dataset, config, timed, loss, encoder, optimizer, begun)
    run = fit(task, description, out, resume=resume, overwrite=overwrite)
    aligner = Aligner(run, None if out is None or not is_first_host() else Path(out), encoder)
    if is_first_host():
        _say_what_was_found(aligner, task.labels)
    return aligner


def prepare(
    dataset: Dataset,
    config: Config,
    timed: Timed | None = None,
    loss: Loss | None = None,
    encoder: nn.Module | None = None,
    optimizer: optax.GradientTransformation | None = None,
    begun: Path | None = None,
) -> tuple[AlignmentTask, Description]:
    """What the training loop takes. `begun` is the folder of a run to resume."""
    labels = Labels.of(dataset, config.supervision, timed)
    if config.has_background is False and labels.presence[:, labels.background].any():
        raise InputError(f"the labels name {dataset.background!r}, against `has_background=False`")
    warn_of_ambiguity(labels, dataset.vocabulary)
    about = {
        "vocabulary": dataset.vocabulary,
        "background": dataset.background,
        "origin": Origin.of(dataset.videos).to_json(),
        "own_loss": None if loss is None else getattr(loss, "__qualname__", type(loss).__name__),
        "own_encoder": None if encoder is None else type(encoder).__name__,
        "timed": sorted(name for name, segments in (timed or {}).items() if segments),
    }
    if begun is not None:
        begun = begun / REPLACEMENT if (begun / REPLACEMENT).is_dir() else begun
        config, about = as_begun(begun, config, about)
    data = [
        Example(video.name, video.features, _as_json(video, label, config))
        for video, label in zip(dataset.videos, labels.videos, strict=True)
    ]
    stride = first_stride(dataset, labels, config)
    loss = loss or LOSSES[config.loss]
    task = AlignmentTask(dataset, labels, config, stride, loss, encoder, optimizer)
    return task, Description(KIND, asdict(config), about, data, upgrade)


def _as_json(video: Video, label: Label, config: Config) -> Any:
    if label.spans is None and label.stamps is None:
        return video.transcript if config.supervision == "transcript" else video.actions
    parts = label.actions, label.order, label.spans, label.stamps
    return [None if part is None else part.tolist() for part in parts]


def _say_what_was_found(aligner: Aligner, labels: Labels) -> None:
    stride, priors = aligner.stride, aligner.model.priors
    logger.info(
        "A step is %d frame%s, and the mean segment %.0f frames.",
        stride,
        "s" * (stride > 1),
        stride * priors.segment_steps,
    )
    if aligner.config.warm_start_rounds and not labels.name_background:
        share = priors.steps[labels.background] / priors.steps.sum()
        idle = f"{share:.0%} of the frames fit none of their video's actions: they are background."
        logger.info(idle if share else "No idle frames stand out: every frame gets an action.")
    if found := aligner.validation:
        level = logging.INFO if found.learned else logging.WARNING
        logger.log(level, "%s", describe_validation(found._asdict()))
        width = max(map(len, found.by_action))
        for name, own in found.by_action.items():
            figures = 100 * own["agreement"], 100 * own["chance"]
            logger.info("  %-*s %3.0f%%, chance %3.0f%%", width, name, *figures)


def _check_parts(config: Config, timed: Any, loss: Any, encoder: Any, optimizer: Any) -> None:
    if timed is not None and not isinstance(timed, str | PathLike | Timed):
        raise InputError(f"`timed` must be a path, not {type(timed).__name__}")
    if timed is not None and not config.warm_start_rounds:
        raise InputError("only the warm start learns from `timed`: use the default preset")
    if loss is not None and not callable(loss):
        raise InputError(f"loss must be a function. For a built-in one, use Config(loss={loss!r})")
    if encoder is not None and not isinstance(encoder, nn.Module):
        raise InputError(f"`encoder` must be an instance of a Linen module, not {encoder!r}")
    if optimizer is not None and not isinstance(optimizer, optax.GradientTransformation):
        raise InputError(f"`optimizer` must be an optax transformation, not {optimizer!r}")
    for part, given in ("encoder", encoder), ("optimizer", optimizer):
        for name in () if given is None else _REPLACED_SETTINGS[part]:
            if getattr(config, name) not in (getattr(Config, name), getattr(Config.paper(), name)):
                raise InputError(f"`{name}` has no effect beside your own `{part}`")


def _as_dataset(dataset: str | PathLike[str] | Dataset | InMemory, config: Config) -> Dataset:
    if isinstance(dataset, Dataset):
        return dataset
    if isinstance(dataset, str | PathLike):
        return open_for_training(Path(dataset))
    if not isinstance(dataset, tuple | list) or len(dataset) != 2:
        raise InputError("give a folder, a Dataset, or a pair of lists: (features, actions)")
    features, actions = dataset
    if config.supervision == "transcript":
        return Dataset.from_arrays(features, transcripts=actions)
    return Dataset.from_arrays(features, actions)
