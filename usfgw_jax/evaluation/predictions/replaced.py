"""Whether predictions are still those of a dataset's recordings."""

import logging
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import get_args

from usfgw_jax.data.features.files import MatrixFeatures
from usfgw_jax.data.features.matrices import open_matrix
from usfgw_jax.data.features.video_sources import VideoSources, video_fingerprint
from usfgw_jax.data.origin import Source, has_fingerprint
from usfgw_jax.data.problems import some_of
from usfgw_jax.data.settings import Orientation
from usfgw_jax.errors import InputError

logger = logging.getLogger(__name__)


def require_current(
    sources: Mapping[str, Source], features: Mapping[str, Path], media: Mapping[str, Path]
) -> None:
    """Refuse predictions whose video or feature file has been replaced since."""
    notes = cache(VideoSources)
    replaced, elsewhere = {}, []
    for name, source in sources.items():
        file = features.get(name)
        if source.file is None:  # arrays, which the caller may have transformed at will
            continue
        if source.video and name in media and video_fingerprint(media[name]) != source.video:
            replaced[name] = media[name]
        elif file is None:
            continue
        elif source.video and notes(file.parent).fingerprint(name) not in (None, source.video):
            replaced[name] = file
        elif source.file == file.resolve() or not (source.video or source.file.exists()):
            if not _holds(file, source):
                replaced[name] = file
        elif not (source.video or _holds(file, source)):
            elsewhere.append(name)  # one recording may have features of several kinds
    if replaced:
        raise InputError(
            f"{next(iter(replaced.values()))}: this is not the recording that was labelled. "
            f"Run `usfgw align` again for {some_of(replaced)}."
        )
    if elsewhere:
        logger.warning(
            f"The predictions for {some_of(elsewhere)} are from other features than the dataset's, "
            f"such as {sources[elsewhere[0]].file}."
        )


def _holds(file: Path, source: Source) -> bool:
    matrix = open_matrix(file)
    ways: tuple[Orientation, ...] = (
        ("frames-first",) if matrix.frames_first else get_args(Orientation)
    )
    readings = (MatrixFeatures(str(file), matrix, way, source.fps) for way in ways)
    return any(has_fingerprint(features, source.features) for features in readings)
