"""Open a user's folder or file, with features that suit the model that will read them."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from usfgw_jax.alignment.aligner import Aligner
from usfgw_jax.alignment.config import Given
from usfgw_jax.data.dataset import Dataset, Features, Video
from usfgw_jax.data.features.files import array_features, open_features
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.folder.sets import split_actions
from usfgw_jax.data.names import name_of_file
from usfgw_jax.data.settings import read_settings, require_rate
from usfgw_jax.runtime.hosts import on_first_host
from usfgw_jax.video.extraction import is_video, prepare_features
from usfgw_jax.video.origin import Origin

logger = logging.getLogger(__name__)


def open_for_training(folder: Path, **options: Any) -> Dataset:
    on_first_host(lambda: prepare_features(folder, fps=options.get("fps")))
    return open_dataset(folder, part="train", **options)


def open_for(aligner: Aligner, folder: Path, *, given: Given, **options: Any) -> Dataset:
    if aligner.extractor:
        on_first_host(lambda: prepare_features(folder, model=aligner.extractor, fps=aligner.fps))
    dataset = open_dataset(folder, width=aligner.width, require_actions=given != "none", **options)
    videos = tuple(_rename(video, dataset.background, aligner) for video in dataset.videos)
    fps = _agreed_rate(aligner, folder, dataset.extractor, dataset.fps)
    return replace(dataset, videos=videos, fps=fps)


def open_file_for(
    aligner: Aligner, path: Path, actions: str | None, fps: float | None, orientation: Any
) -> Dataset:
    """A dataset of one feature file or video. `actions` are as typed: `a,b,c`."""
    names = None if actions is None else tuple(split_actions(actions, aligner.vocabulary))
    require_rate(fps)
    features: Features
    if not is_video(path):
        recorded = read_settings(path.parent)
        orientation = orientation or recorded.orientation
        features = open_features(path, orientation=orientation, width=aligner.width)
        fps = _agreed_rate(aligner, path, recorded.extractor, fps or recorded.fps)
    else:
        fps = _agreed_rate(aligner, path, aligner.extractor, fps)
        features = array_features(Origin(aligner.extractor, aligner.fps).extract(path), str(path))
    video = Video(name_of_file(path), features, names, names)
    return Dataset((video,), aligner.vocabulary, aligner.background, fps)


def _agreed_rate(
    aligner: Aligner, place: Path, extractor: str | None, fps: float | None
) -> float | None:
    """The rate of the features at `place`, if they are of the kind that the model knows."""
    Origin(aligner.extractor, aligner.fps).require_same(Origin(extractor, fps), place)
    if fps and aligner.fps and fps != aligner.fps:
        logger.warning(
            "Warning: %s: %g frames a second, but the run learnt from %g.", place, fps, aligner.fps
        )
    return fps or aligner.fps


def _rename(video: Video, background: str, aligner: Aligner) -> Video:
    """A dataset may call the background something else than training did."""
    if background in aligner.vocabulary:
        return video
    actions, transcript = (
        names and tuple(aligner.background if name == background else name for name in names)
        for names in (video.actions, video.transcript)
    )
    return replace(video, actions=actions, transcript=transcript)
