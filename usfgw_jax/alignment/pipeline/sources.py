"""Open a user's folder or file, with features that suit the model that will read them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from usfgw_jax.alignment.config import Given
from usfgw_jax.alignment.pipeline.aligner import Aligner
from usfgw_jax.data.dataset import Dataset, Video
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.folder.sets import split_actions
from usfgw_jax.data.folder.survey import survey
from usfgw_jax.data.settings import read_settings
from usfgw_jax.runtime.hosts import on_first_host
from usfgw_jax.video.extraction import prepare_features
from usfgw_jax.video.recordings import open_recording


def open_for_training(folder: Path, **options: Any) -> Dataset:
    on_first_host(lambda: prepare_features(folder, fps=options.get("fps")))
    return open_dataset(folder, part="train", **options)


def open_for(aligner: Aligner, folder: Path, *, given: Given, **options: Any) -> Dataset:
    origin, stated = aligner.origin, read_settings(folder, background=options.get("background"))
    if origin.extractor:
        fps = stated.fps or origin.fps
        on_first_host(lambda: prepare_features(folder, model=origin.extractor, fps=fps))
    if stated.background is None:
        found = survey(folder, options.get("split", 1), "all", stated, require_actions=False)
        if aligner.background != found.background and aligner.background in found.vocabulary:
            options["background"] = aligner.background
    dataset = open_dataset(folder, width=origin.width, require_actions=given != "none", **options)
    videos = tuple(_rename(video, dataset.background, aligner) for video in dataset.videos)
    return replace(dataset, videos=videos)


def open_file_for(
    aligner: Aligner, path: Path, actions: str | None, fps: float | None, orientation: Any
) -> Dataset:
    """A dataset of one feature file or video. `actions` are as typed: `a,b,c`."""
    names = None if actions is None else tuple(split_actions(actions, aligner.vocabulary))
    video = open_recording(path, aligner.origin, fps, orientation)
    video = replace(video, actions=names, transcript=names)
    return Dataset((video,), aligner.vocabulary, aligner.background, video.fps)


def _rename(video: Video, background: str, aligner: Aligner) -> Video:
    """A dataset may call the background something else than training did."""
    if background in aligner.vocabulary:
        return video
    actions, transcript = (
        names and tuple(aligner.background if name == background else name for name in names)
        for names in (video.actions, video.transcript)
    )
    return replace(video, actions=actions, transcript=transcript)
