"""`train`: from weakly labelled videos to an aligner."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from usfgw_jax.alignment.aligner import KIND, Aligner
from usfgw_jax.alignment.calibration import choose_stride
from usfgw_jax.alignment.config import Config
from usfgw_jax.alignment.losses import LOSSES, Loss
from usfgw_jax.alignment.sources import open_for_training
from usfgw_jax.alignment.task import AlignmentTask
from usfgw_jax.alignment.weak_labels import Labels, warn_of_ambiguity
from usfgw_jax.data.dataset import Dataset
from usfgw_jax.data.origin import Origin
from usfgw_jax.errors import InputError
from usfgw_jax.training.loop import fit
from usfgw_jax.training.model import Description
from usfgw_jax.training.run.fingerprint import Example

InMemory = tuple[Sequence[ArrayLike], Sequence[Iterable[str]]]


def train(
    dataset: str | PathLike[str] | Dataset | InMemory,
    config: Config | str = "default",
    *,
    out: str | Path | None = None,
    loss: Loss | None = None,
    resume: bool = False,
    overwrite: bool = False,
) -> Aligner:
    """Learn to label frames from videos whose actions are known, but not when they happen.

    Args:
        dataset: A folder (its training part is used), a `Dataset`, or a pair of lists: each
            video's `[frames, channels]` features, and each video's action names.
        config: A `Config`, or the name of a preset.
        out: A folder to keep the run in, for `load` and `resume`.
        loss: Your own `loss(video, config)` in place of `config.loss`: see `EncodedVideo`.
        resume: Continue the run in `out`.
        overwrite: Replace the run in `out`.
    """
    config = config if isinstance(config, Config) else Config.preset(config)
    if loss is not None and not callable(loss):
        raise InputError(f"loss must be a function. For a built-in one, use Config(loss={loss!r})")
    task, description = prepare(_as_dataset(dataset, config), config, loss)
    return Aligner(fit(task, description, out, resume=resume, overwrite=overwrite))


def prepare(
    dataset: Dataset, config: Config, loss: Loss | None = None
) -> tuple[AlignmentTask, Description]:
    """What the training loop takes."""
    labels = Labels.of(dataset, config.supervision)
    warn_of_ambiguity(labels, dataset.vocabulary)
    stride = choose_stride(dataset, config)
    about = {
        "vocabulary": dataset.vocabulary,
        "background": dataset.background,
        "width": dataset.videos[0].features.shape[1],
        "stride": stride,
        "fps": dataset.fps,
        "extractor": dataset.extractor,
        "own_loss": None if loss is None else getattr(loss, "__qualname__", type(loss).__name__),
        "origin": Origin.of(dataset.videos).to_json(),
    }
    ordered = config.supervision == "transcript"
    data = [
        Example(video.name, video.features, video.transcript if ordered else video.actions)
        for video in dataset.videos
    ]
    task = AlignmentTask(dataset, labels, config, stride, loss or LOSSES[config.loss])
    return task, Description(KIND, asdict(config), about, data)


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
