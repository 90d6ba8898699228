"""Training a retrieval model."""

import logging
from dataclasses import asdict
from pathlib import Path

from usfgw_jax.data.origin import Origin
from usfgw_jax.data.settings import Orientation
from usfgw_jax.errors import InputError
from usfgw_jax.retrieval.captions import CaptionedVideo, in_memory, open_captions
from usfgw_jax.retrieval.config import RetrievalConfig
from usfgw_jax.retrieval.inputs import require_width
from usfgw_jax.retrieval.parts import training_and_validation
from usfgw_jax.retrieval.retriever import Collection, Retriever, as_videos, checksum, settings_of
from usfgw_jax.retrieval.task import RetrievalTask
from usfgw_jax.training.loop import fit
from usfgw_jax.training.model import Description
from usfgw_jax.training.run.fingerprint import Example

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
    """Train on the `train` videos and choose a model on the `validation` ones, never on `test`.

    With `out`, the run is checkpointed in that folder, and `load_retriever` opens it later.
    """
    config = config or RetrievalConfig()
    if not isinstance(config, RetrievalConfig):
        raise InputError(f"config must be a RetrievalConfig, not {config!r}")
    settings = settings_of(dataset)
    if isinstance(dataset, str | Path):
        dataset = open_captions(dataset, ["train", "validation"], orientation=orientation)
    training, validation = training_and_validation(in_memory(dataset), config.seed)
    require_width({video.name: video.features for video in training + validation})
    logger.info("Training on %d videos, validating on %d.", len(training), len(validation))

    task = RetrievalTask(training, validation, config)
    # A resumed run learns its tokenizer again, and must get the same one.
    about = {
        "origin": Origin.of(as_videos(training + validation, settings)).to_json(),
        "text_input": checksum(task.text_input.to_arrays()),
    }
    examples = [example for video in training + validation for example in _examples(video)]
    description = Description("retrieval", asdict(config), about, examples)
    return Retriever.from_model(fit(task, description, out, resume=resume, overwrite=overwrite))


def _examples(video: CaptionedVideo) -> list[Example]:
    examples = [Example(video.name, video.features, [video.split, video.text])]
    if video.text_features:
        examples.append(Example(f"the text of {video.name}", video.text_features, None))
    return examples
