"""Training a retrieval model."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from usfgw_jax.data.origin import Origin
from usfgw_jax.data.settings import Orientation
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import CaptionedVideo, in_memory, open_captions
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.inputs import require_width
from usfgw_jax.retrieval.parts import training_and_validation
from usfgw_jax.retrieval.retriever import Collection, Retriever, as_videos, checksum, settings_of
from usfgw_jax.retrieval.task import RetrievalTask
from usfgw_jax.retrieval.upgrade import upgrade, with_defaults_of
from usfgw_jax.runtime.hosts import on_first_host
from usfgw_jax.training.loop import fit
from usfgw_jax.training.model import Description
from usfgw_jax.training.run.fingerprint import Example
from usfgw_jax.training.run.record import RECORD, read_record
from usfgw_jax.training.run.upgrade import Stored, up_to_date

logger = logging.getLogger(__name__)


def train_retrieval(
    dataset: Collection,
    config: RetrievalConfig | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    orientation: Orientation | None = None,
) -> Retriever:
    """Learn to match videos with sentences.

    It trains on the `train` videos and chooses a model on the `validation` ones. With no
    validation part, 5% of the training sentences (at most 1,000) are held out, unless that makes
    fewer than 20. It never reads the `test` videos.

    Args:
        dataset: A folder with captions.tsv and features/, a pair of lists `(features, texts)`
            with each video [frames, channels], or videos from `captioned_videos`.
        config: By default `RetrievalConfig()`.
        out: A folder for checkpoints and the finished run, which `load_retriever` opens.
        resume: Continue the run in `out`.
        overwrite: Replace the run in `out`.
        orientation: How a folder's feature files are stored, where their shapes leave it open.

    Returns:
        The trained model.

    Example:
        >>> videos = np.random.default_rng(0).normal(size=(2, 12, 3))
        >>> config = uf.RetrievalConfig(steps=2, width=8, layers=0, code_size=8)
        >>> retriever = uf.train_retrieval((list(videos), ["rain", "snow"]), config)
        >>> retriever.score(list(videos), ["rain"]).shape
        (2, 1)
    """
    config = config or RetrievalConfig()
    if not isinstance(config, RetrievalConfig):
        raise InputError(f"config must be a RetrievalConfig, not {config!r}")
    settings = settings_of(dataset)
    if isinstance(dataset, str | Path):
        dataset = open_captions(dataset, ["train", "validation"], orientation=orientation)
    training, validation = training_and_validation(in_memory(dataset), config.seed)
    require_width({video.name: video.features for video in training + validation})
    if resume and out is not None and (begun := on_first_host(lambda: _settings_of(Path(out)))):
        config = with_defaults_of(begun, config)
    elif any(video.text_features for video in training):
        _refuse_tokenizer_settings(config)
    logger.info("Training on %d videos, validating on %d.", len(training), len(validation))

    task = RetrievalTask(training, validation, config)
    # A resumed run learns its tokenizer again, and must get the same one.
    about = {
        "origin": Origin.of(as_videos(training + validation, settings)).to_json(),
        "text_input": checksum(task.text_input.to_arrays()),
    }
    examples = [example for video in training + validation for example in _examples(video)]
    description = Description("retrieval", asdict(config), about, examples, upgrade)
    return Retriever.from_model(fit(task, description, out, resume=resume, overwrite=overwrite))


def _settings_of(run: Path) -> dict[str, Any] | None:
    if not (run / RECORD).exists() or (record := read_record(run))["kind"] != "retrieval":
        return None
    stored = Stored(record["settings"], record["about"])
    return up_to_date(stored, record["format_version"], upgrade).settings


def _refuse_tokenizer_settings(config: RetrievalConfig) -> None:
    for name in "vocabulary_size", "rare_word_count":
        if getattr(config, name) not in (0, getattr(RetrievalConfig, name)):
            raise InputError(f"`{name}` has no effect on text features: leave it out")


def _examples(video: CaptionedVideo) -> list[Example]:
    examples = [Example(video.name, video.features, [video.split, video.text])]
    if video.text_features:
        examples.append(Example(f"the text of {video.name}", video.text_features, None))
    return examples
